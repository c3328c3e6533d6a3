"""Edge noise (Wang, Xu, Kwak and Zeng, 2020): remove edges, add non-edges, or both."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from edgenoise.noise.draws import Draws, count_up_to, sort_rows
from edgenoise.noise.pairs import EMPTY, pack, unpack
from edgenoise.noise.rates import Kind, share_of
from edgenoise.noise.spaces import PairSpace


class Perturbation(NamedTuple):
    """One noisy graph for each seed. Pairs are packed, and unused slots hold `EMPTY`."""

    edges: Tensor  # (seeds, slots) the noisy graph
    removed: Tensor  # (seeds, capacity) the clean edges that it lacks
    origins: Tensor  # (seeds, slots) the clean edge in each slot; a random one for an added edge


class EdgeNoise:
    """Perturbs the same clean graphs afresh on each call, so noise never accumulates.

    A pair stands for both directions, which keeps every graph symmetric.
    """

    def __init__(self, edges: Tensor, space: PairSpace, kind: Kind = "swap") -> None:
        """`edges` is (seeds, edges), packed and distinct."""
        self.clean = edges
        self.kind = kind
        self._non_edges = NonEdges(edges, space)

    def __call__(self, draws: Draws, counts: Tensor, capacity: int) -> Perturbation:
        """Remove and add exactly `counts` (seeds, 1) edges, as the kind asks, uniformly.

        `capacity`, at least the largest count, fixes every shape and changes no graph. No value
        is read back from the device.
        """
        total = self.clean.size(1)
        origins = draws.fork("remove").permutation(total)
        shuffled = self.clean.gather(1, origins)
        idle = torch.arange(total, device=counts.device) >= counts
        removed = shuffled[:, :capacity].masked_fill(idle[:, :capacity], EMPTY)
        if self.kind == "drop":
            return Perturbation(torch.where(idle, shuffled, EMPTY), removed, origins)
        added = self._non_edges.sample(draws.fork("add"), capacity)
        if self.kind == "swap":
            edges = torch.where(idle, shuffled, F.pad(added, (0, total - capacity)))
            return Perturbation(edges, removed, origins)
        edges = torch.cat([shuffled, added.masked_fill_(idle[:, :capacity], EMPTY)], 1)
        origins = torch.cat([origins, origins[:, :capacity]], 1)
        return Perturbation(edges, torch.full_like(removed, EMPTY), origins)


def edge_counts(edges: Tensor, rates: NDArray[np.float64]) -> tuple[Tensor, int]:
    """The `counts` (*rates.shape, 1) that perturb `edges` at these rates, and their capacity."""
    counts = [share_of(edges.size(1), rate) for rate in rates.flat]
    return edges.new_tensor(counts).view(*rates.shape, 1), max(counts)


class NonEdges:
    """The pairs that a graph does not link, without listing them.

    The non-edge of rank r is pair number r plus the edges that come before it, so a draw is never
    rejected however dense the graph.
    """

    def __init__(self, edges: Tensor, space: PairSpace) -> None:
        """`edges` is (seeds, edges), packed and distinct."""
        self._space, self._edges = space, edges.size(1)
        self._non_edges_before = space.number(*unpack(sort_rows(edges))) - torch.arange(
            self._edges
        ).to(edges)
        self.total = space.count - self._edges

    def sample(self, draws: Draws, count: int) -> Tensor:
        """(seeds, count) distinct non-edges, uniformly. `count` is at most the number of edges."""
        if count > min(self.total, self._edges):
            raise ValueError(f"count={count} exceeds {self._edges} edges or {self.total} non-edges")
        # The method follows from the graph alone, so that a smaller count gives a prefix.
        if self.total <= 4 * self._edges:
            ranks = draws.permutation(self.total)[:, :count]
        else:
            ranks = draws.distinct(self.total, count)
        numbers = ranks + count_up_to(self._non_edges_before, ranks)
        high, low = self._space.pair(numbers)
        pairs: Tensor = pack(high, low)
        return pairs
