"""The best-scoring unlinked pairs, exactly, in row blocks that never add up to an n × n matrix."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

BLOCK_VALUES = 1 << 22

BlockScores = Callable[[slice], Tensor]  # some nodes' rows of scores against all nodes
Ranked = tuple[Tensor, Tensor, Tensor]  # sources, targets and scores


def best_per_node(scores_of: BlockScores, known: csr_array, count: int) -> Ranked:
    parts = []
    for rows, scores in _unlinked(scores_of, known):
        best, targets = scores.topk(min(count, scores.size(1)))
        sources = torch.arange(rows.start, rows.stop)[:, None].expand_as(targets)
        parts.append([part[best > -torch.inf] for part in (sources, targets, best)])
    sources, targets, best = map(torch.cat, zip(*parts, strict=True))
    return sources, targets, best


def best_overall(scores_of: BlockScores, known: csr_array, count: int) -> Ranked:
    """Each pair once, with the earlier node first."""
    nodes = known.shape[0]
    pairs, best = torch.zeros(0, dtype=torch.int64), torch.zeros(0)
    for rows, scores in _unlinked(scores_of, known):
        floor = best[-1] if len(best) == count else -torch.inf
        sources, targets = (scores > floor).triu_(rows.start + 1).nonzero(as_tuple=True)
        pairs = torch.cat([pairs, (sources + rows.start) * nodes + targets])
        best = torch.cat([best, scores[sources, targets]])
        best, order = best.topk(min(count, len(best)))
        pairs = pairs[order]
    return pairs // nodes, pairs % nodes, best


def _unlinked(scores_of: BlockScores, known: csr_array) -> Iterator[tuple[slice, Tensor]]:
    """Known edges and the diagonal score −∞."""
    nodes = known.shape[0]
    height = max(BLOCK_VALUES // nodes, 1)
    for start in range(0, nodes, height):
        rows = slice(start, min(start + height, nodes))
        scores = scores_of(rows)
        scores[tuple(torch.from_numpy(np.stack(known[rows].tocoo().coords)))] = -torch.inf
        scores.diagonal(start).fill_(-torch.inf)
        yield rows, scores
