"""The sum over all pairs that the reconstruction loss needs: exact, or from a sample."""

from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from edgenoise.models.ops.dense import product
from edgenoise.models.ops.sparse import SparseBlocks, by_row
from edgenoise.noise.draws import Draws
from edgenoise.noise.spaces import PairSpace

CPU_BLOCK_ROWS = 256  # fewer rows cost more calls, and more rows leave the cache


GPU_BLOCK_VALUES = 1 << 26  # launches cost more than memory traffic, so blocks are large


class PairSum(Protocol):
    """Σ softplus(zᵢ · zⱼ) over all n² ordered pairs, or an unbiased estimate of it."""

    def value(self, z: Tensor) -> Tensor:
        """(seeds,) from z (seeds, nodes, k)."""

    def gradient(self, z: Tensor) -> Tensor:
        """Shaped like z."""


class AllPairs:
    """The exact sum, in row blocks over the upper triangle."""

    def value(self, z: Tensor) -> Tensor:
        total = z.new_zeros(len(z))
        for seeds, start, stop in _blocks(z):
            terms = F.softplus(z[seeds, start:stop] @ z[seeds, start:].mT)
            total[seeds] += 2 * terms.sum((1, 2)) - terms[:, :, : stop - start].sum((1, 2))
        return total

    def gradient(self, z: Tensor) -> Tensor:
        """2 · sigmoid(ZZᵀ) Z."""
        half = torch.zeros_like(z)
        for seeds, start, stop in _blocks(z):
            rows, columns = z[seeds, start:stop], z[seeds, start:]
            probabilities = product(columns, rows.mT, then_sigmoid=True)
            half[seeds, start:stop] += product(columns.mT, probabilities).mT
            half[seeds, stop:] += product(probabilities[:, stop - start :], rows)
        return half.mul_(2)


def seed_groups(z: Tensor) -> list[slice]:
    """On the CPU one seed at a time, which stays in the cache. On a GPU all at once."""
    return [slice(seed, seed + 1) for seed in range(len(z))] if z.is_cpu else [slice(None)]


def _blocks(z: Tensor) -> Iterator[tuple[slice, int, int]]:
    """The seeds, first row and end row of each block."""
    seeds, nodes, _ = z.shape
    height = CPU_BLOCK_ROWS if z.is_cpu else max(1, GPU_BLOCK_VALUES // (seeds * nodes))
    for group in seed_groups(z):
        for start in range(0, nodes, height):
            yield group, start, min(start + height, nodes)


def matrix_entries(space: PairSpace) -> int:
    """How many the loss covers: each pair both ways, and without sides the diagonal too."""
    return 2 * space.count + space.nodes * (not space.has_sides)


class SampledPairs:
    """The estimate from `count` uniform pairs, drawn with replacement."""

    def __init__(self, draws: Draws, space: PairSpace, count: int) -> None:
        self.pairs_per_draw, self._nodes = matrix_entries(space) / count, space.vertices
        if space.has_sides:
            self.ends: tuple[Tensor, ...] = space.pair(draws.below(space.count, count))
        else:
            self.ends = draws.below(space.nodes, 2 * count).chunk(2, 1)

    @cached_property
    def _both_ways(self) -> SparseBlocks:
        first, second = self.ends
        entries, rows, columns = by_row([(first, second), (second, first)], self._nodes)
        return SparseBlocks.of(rows, columns, entries, (self._nodes, self._nodes))

    def value(self, z: Tensor) -> Tensor:
        return F.softplus(self._both_ways.inner_products(z)).sum(1) * (self.pairs_per_draw / 2)

    def gradient(self, z: Tensor) -> Tensor:
        gradients = self._both_ways.inner_products(z).sigmoid_().mul_(self.pairs_per_draw)
        return self._both_ways.with_values(gradients) @ z
