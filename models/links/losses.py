"""The weighted cross-entropy between the logits x = ZZᵀ and the labels A + I.

With S the number of ones off the diagonal (Kipf and Welling, 2016):

    loss = Σ_ones softplus(−x) / 2S  +  Σ_zeros softplus(x) / 2(n² − S)

The sum over zeros is the sum over all pairs less the sum over ones. Only that sum over all pairs
differs between the dense and the sampled loss. Gradients are in closed form, so training never
computes the loss's value and keeps nothing of size n × n. With two sides, it covers only the
pairs across them.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from edgenoise.models.ops.pair_sums import PairSum, SampledPairs, matrix_entries
from edgenoise.models.ops.sparse import Adjacency
from edgenoise.noise.pairs import EMPTY, unpack
from edgenoise.noise.spaces import PairSpace


class WeightedPairs(NamedTuple):
    """The loss is Σ as_one · softplus(−x) + as_zero · softplus(x). All are (seeds, pairs)."""

    first: Tensor
    second: Tensor
    as_one: Tensor
    as_zero: Tensor


class ReconstructionLoss:
    def __init__(self, target: Adjacency, space: PairSpace) -> None:
        ones, self._target, self._loops = target.ones, target, int(not space.has_sides)
        links = ones.values.sum(1, keepdim=True, dtype=torch.float64) - target.nodes  # S
        if space.has_sides:
            ones = ones.with_values(ones.values * (ones.rows != ones.columns).view_as(ones.values))
        self._ones, self._one_weight = ones, (0.5 / links).to(ones.values)
        self._zero_weight = (0.5 / (matrix_entries(space) - links)).to(self._ones.values)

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
        ones = torch.cat([2 * (edges != EMPTY), torch.full_like(diagonal, self._loops)], 1).to(
            self._one_weight
        )
        drawn = (0, pairs.ends[0].size(1))
        zeros = F.pad(-ones, drawn, value=pairs.pairs_per_draw)
        return WeightedPairs(
            first, second, self._one_weight * F.pad(ones, drawn), self._zero_weight * zeros
        )

    @torch.inference_mode()
    def gradient(self, z: Tensor, pairs: PairSum) -> Tensor:
        """The gradient of each seed's loss, shaped like z."""
        gradients = self._ones.inner_products(z).sigmoid_()
        gradients.mul_(self._one_weight - self._zero_weight).sub_(self._one_weight)
        on_ones = self._ones.with_values(gradients.mul_(self._ones.values).mul_(2)) @ z
        return on_ones.add_(pairs.gradient(z).mul_(self._zero_weight[:, :, None]))
