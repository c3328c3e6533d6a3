"""Unordered node pairs packed into one int64 each, and uniform sampling of non-edges.

A pair is `high << 32 | low` with low < high, so a list of edges sorts and gathers as one tensor.
"""

import torch
from torch import Tensor

from edgenoise.noise.draws import Draws, sort_rows

EMPTY = 0  # the pair (0, 0), which is never an edge, marks an unused slot in a fixed-size list


def pack(high: Tensor, low: Tensor) -> Tensor:
    return (high << 32).bitwise_or_(low)


def unpack(pairs: Tensor) -> tuple[Tensor, Tensor]:
    """The high and the low node of each pair."""
    return pairs >> 32, pairs & 0xFFFFFFFF


class NonEdges:
    """The pairs of different nodes that a graph does not link, without listing them.

    Pairs are numbered along the lower triangle. The non-edge of rank r is pair number r plus the
    edges that come before it, so a draw is never rejected however dense the graph.
    """

    def __init__(self, edges: Tensor, nodes: int) -> None:
        """`edges` is (seeds, edges), packed and distinct."""
        high, low = unpack(sort_rows(edges))
        self._edges = edges.size(1)
        self._non_edges_before = _triangle(high) + low - torch.arange(self._edges).to(edges)
        self.total = nodes * (nodes - 1) // 2 - self._edges

    def sample(self, draws: Draws, count: int) -> Tensor:
        """(seeds, count) distinct non-edges, uniformly. `count` is at most the number of edges."""
        if count > min(self.total, self._edges):
            raise ValueError(f"count={count} exceeds {self._edges} edges or {self.total} non-edges")
        # The method follows from the graph alone, so that a smaller count gives a prefix.
        if self.total <= 4 * self._edges:
            ranks = draws.permutation(self.total)[:, :count]
        else:
            ranks = draws.distinct(self.total, count)
        numbers = ranks + torch.searchsorted(self._non_edges_before, ranks.contiguous(), right=True)
        high = numbers.double().mul_(2).add_(0.25).sqrt_().add_(0.5).long()  # inverts _triangle
        return pack(high, numbers - _triangle(high))


def _triangle(high: Tensor) -> Tensor:
    """How many pairs have both nodes below `high`."""
    return (high * (high - 1)) >> 1
