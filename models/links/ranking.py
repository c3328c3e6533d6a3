"""The best-scoring unlinked pairs, in row blocks that never add up to an n × n matrix."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.links.model import Scorer

BLOCK_VALUES = 1 << 22
MLP_PAIRS = 25_000_000  # what an MLP scores in some seconds: all pairs of 5,000 nodes
LEAST_SHORTLIST = 200
GROUP_COLUMNS = 32

Ranked = tuple[Tensor, Tensor, Tensor]  # sources, targets and scores


def shortlist_size(scorer: Scorer, per_node: int) -> int:
    """How many partners of each node are scored in full, where that many are wanted of it."""
    nodes = len(scorer.z)
    affordable = max(MLP_PAIRS // nodes, LEAST_SHORTLIST, 4 * per_node)
    return min(affordable, nodes) if scorer.has_mlp else nodes


def best_per_node(scorer: Scorer, count: int, shortlist: int) -> Ranked:
    # Filled in place: small results that outlive each block would fragment the heap.
    shape = (len(scorer.z), min(count, len(scorer.z)))
    best, targets = torch.empty(shape), torch.empty(shape, dtype=torch.int64)
    for rows, scores in _unlinked(scorer, shortlist, each_once=False):
        best[rows], targets[rows] = _largest(scores, shape[1], in_order=True)
    is_pair = best > -torch.inf
    return is_pair.nonzero()[:, 0], targets[is_pair], best[is_pair]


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


def _largest(scores: Tensor, count: int, *, in_order: bool) -> tuple[Tensor, Tensor]:
    """Each row's `topk`. Only the groups of columns with the largest maxima can hold it."""
    groups = scores.size(1) // GROUP_COLUMNS
    if 2 * count > groups:
        return scores.topk(count, sorted=in_order)
    # A group takes every n-th column, so that its maximum is over whole vectors.
    grouped = scores[:, : groups * GROUP_COLUMNS].unflatten(1, (GROUP_COLUMNS, groups))
    chosen = grouped.amax(1).topk(count, sorted=False).indices
    members = (chosen[:, None] + groups * torch.arange(GROUP_COLUMNS)[:, None]).flatten(1)
    rest = torch.arange(groups * GROUP_COLUMNS, scores.size(1)).expand(len(scores), -1)
    columns = torch.cat([members, rest], 1)
    best, places = scores.gather(1, columns).topk(count, sorted=in_order)
    return best, columns.gather(1, places)


def _unlinked(scorer: Scorer, shortlist: int, *, each_once: bool) -> Iterator[tuple[slice, Tensor]]:
    """Known edges, the diagonal and the pairs that miss the shortlist score −∞."""
    nodes = len(scorer.z)
    height = max(BLOCK_VALUES // scorer.row_values, 1)
    for start in range(0, nodes, height):
        rows = slice(start, min(start + height, nodes))
        scores = scorer.block(rows)
        scores[
            tuple(torch.from_numpy(np.stack(scorer.graph.matrix[rows].tocoo().coords)))
        ] = -torch.inf
        scores.diagonal(start).fill_(-torch.inf)
        if each_once:
            scores[:, :start] = -torch.inf
            square = scores[:, rows]
            square.masked_fill_(torch.ones_like(square, dtype=torch.bool).tril_(), -torch.inf)
        if scorer.has_mlp:
            best, columns = _largest(scores, shortlist, in_order=False)
            scores.fill_(-torch.inf).scatter_(1, columns, best + scorer.mlp_part(rows, columns))
        yield rows, scores
