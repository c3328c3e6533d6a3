"""The weighted cross-entropy between the logits x = ZZᵀ and the labels A + I.

With S the number of ones off the diagonal (Kipf and Welling, 2016):

    loss = Σ_ones softplus(−x) / 2S  +  Σ_zeros softplus(x) / 2(n² − S)

The sum over zeros is the sum over all pairs less the sum over ones. Only that sum over all pairs
differs between the dense and the sampled loss. Gradients are in closed form, so training never
computes the loss's value and keeps nothing of size n × n.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from edgenoise.models.dense import product
from edgenoise.models.sparse import Adjacency, SparseBlocks, by_row
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import EMPTY, unpack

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


class SampledPairs:
    """The estimate from `count` uniform pairs, drawn with replacement."""

    def __init__(self, draws: Draws, nodes: int, count: int) -> None:
        self.ends = draws.below(nodes, 2 * count).chunk(2, 1)
        self.pairs_per_draw, self._nodes = nodes * nodes / count, nodes

    @cached_property
    def _both_ways(self) -> SparseBlocks:
        first, second = self.ends
        entries, rows, columns = by_row([(first, second), (second, first)], self._nodes)
        return SparseBlocks.of(rows, columns, entries, (self._nodes, self._nodes))

    def value(self, z: Tensor) -> Tensor:
        return F.softplus(self._both_ways.inner_products(z)).sum(1) * (self.pairs_per_draw / 2)

    def gradient(self, z: Tensor) -> Tensor:
        slopes = self._both_ways.inner_products(z).sigmoid_().mul_(self.pairs_per_draw)
        return self._both_ways.with_values(slopes) @ z


class WeightedPairs(NamedTuple):
    """The loss is Σ as_one · softplus(−x) + as_zero · softplus(x). All are (seeds, pairs)."""

    first: Tensor
    second: Tensor
    as_one: Tensor
    as_zero: Tensor


class ReconstructionLoss:
    def __init__(self, target: Adjacency) -> None:
        self._target, self._ones = target, target.ones
        links = self._ones.values.sum(1, keepdim=True, dtype=torch.float64) - target.nodes  # S
        self._one_weight = (0.5 / links).to(self._ones.values)
        self._zero_weight = (0.5 / (target.nodes**2 - links)).to(self._ones.values)

    @torch.no_grad()
    def value(self, z: Tensor, pairs: PairSum) -> Tensor:
        """(seeds,) from z (seeds, nodes, k)."""
        logits = self._ones.inner_products(z)
        on_ones = self._one_weight * F.softplus(-logits) - self._zero_weight * F.softplus(logits)
        return (on_ones * self._ones.values).sum(1) + self._zero_weight[:, 0] * pairs.value(z)

    def weighted_pairs(self, pairs: SampledPairs) -> WeightedPairs:
        """The same loss, for any decoder that scores a pair alike either way round."""
        edges = self._target.edges
        diagonal = torch.arange(self._target.nodes, device=edges.device).expand(len(edges), -1)
        ends = zip(unpack(edges), pairs.ends, strict=True)
        first, second = (torch.cat([edge, diagonal, drawn], 1) for edge, drawn in ends)
        ones = torch.cat([2 * (edges != EMPTY), torch.ones_like(diagonal)], 1).to(self._one_weight)
        drawn = (0, pairs.ends[0].size(1))
        zeros = F.pad(-ones, drawn, value=pairs.pairs_per_draw)
        return WeightedPairs(
            first, second, self._one_weight * F.pad(ones, drawn), self._zero_weight * zeros
        )

    @torch.inference_mode()
    def gradient(self, z: Tensor, pairs: PairSum) -> Tensor:
        """The gradient of each seed's loss, shaped like z."""
        slopes = self._ones.inner_products(z).sigmoid_()
        slopes.mul_(self._one_weight - self._zero_weight).sub_(self._one_weight)
        on_ones = self._ones.with_values(slopes.mul_(self._ones.values).mul_(2)) @ z
        return on_ones.add_(pairs.gradient(z).mul_(self._zero_weight[:, :, None]))
