"""The best-scoring unlinked pairs, in row blocks that never add up to an n × n matrix."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from edgenoise.study.prediction.scoring import Scorer

BLOCK_VALUES = 1 << 22
MLP_PAIRS = 25_000_000  # what an MLP scores in some seconds: all pairs of 5,000 nodes
LEAST_SHORTLIST = 200

Ranked = tuple[Tensor, Tensor, Tensor]  # sources, targets and scores


def shortlist_size(scorer: Scorer, per_node: int) -> int:
    """How many partners of each node are scored in full, where that many are wanted of it."""
    nodes = len(scorer.z)
    affordable = max(MLP_PAIRS // nodes, LEAST_SHORTLIST, 4 * per_node)
    return min(affordable, nodes) if scorer.has_mlp else nodes


def best_per_node(scorer: Scorer, count: int, shortlist: int) -> Ranked:
    parts = []
    for rows, scores in _unlinked(scorer, shortlist, each_once=False):
        best, targets = scores.topk(min(count, scores.size(1)))
        sources = torch.arange(rows.start, rows.stop)[:, None].expand_as(targets)
        parts.append([part[best > -torch.inf] for part in (sources, targets, best)])
    sources, targets, best = map(torch.cat, zip(*parts, strict=True))
    return sources, targets, best


def best_overall(scorer: Scorer, count: int, shortlist: int) -> Ranked:
    """Each pair once, with the earlier node first."""
    nodes = len(scorer.z)
    pairs, best = torch.zeros(0, dtype=torch.int64), torch.zeros(0)
    for rows, scores in _unlinked(scorer, shortlist, each_once=True):
        floor = best[-1] if len(best) == count else -torch.inf
        (rising,) = (scores.amax(1) > floor).nonzero(as_tuple=True)
        row, targets = (scores[rising] > floor).nonzero(as_tuple=True)
        pairs = torch.cat([pairs, (rising[row] + rows.start) * nodes + targets])
        best = torch.cat([best, scores[rising[row], targets]])
        best, order = best.topk(min(count, len(best)))
        pairs = pairs[order]
    return pairs // nodes, pairs % nodes, best


def _unlinked(scorer: Scorer, shortlist: int, *, each_once: bool) -> Iterator[tuple[slice, Tensor]]:
    """Known edges, the diagonal and the pairs that miss the shortlist score −∞."""
    nodes = len(scorer.z)
    height = max(BLOCK_VALUES // nodes, 1)
    for start in range(0, nodes, height):
        rows = slice(start, min(start + height, nodes))
        scores = scorer.block(rows)
        scores[tuple(torch.from_numpy(np.stack(scorer.graph[rows].tocoo().coords)))] = -torch.inf
        scores.diagonal(start).fill_(-torch.inf)
        if each_once:
            scores[:, :start] = -torch.inf
            square = scores[:, rows]
            square.masked_fill_(torch.ones_like(square, dtype=torch.bool).tril_(), -torch.inf)
        if scorer.has_mlp:
            best, columns = scores.topk(shortlist, sorted=False)
            scores.fill_(-torch.inf).scatter_(1, columns, best + scorer.mlp_part(rows, columns))
        yield rows, scores
