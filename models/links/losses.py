"""The weighted cross-entropy between the logits x = ZZᵀ and the labels A + I.

With S the number of ones off the diagonal (Kipf and Welling, 2016):

    loss = Σ_ones softplus(−x) / 2S  +  Σ_zeros softplus(x) / 2(n² − S)

The sum over zeros is the sum over all pairs less the sum over ones. Only that sum over all pairs
differs between the dense and the sampled loss. Gradients are in closed form, so training never
computes the loss's value and keeps nothing of size n × n. With two sides, it covers only the
pairs across them.
"""

from copy import copy
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from edgenoise.models.ops.kernels import PLAIN, Kernels
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import EMPTY, pack, unpack
from edgenoise.noise.spaces import PairSpace

_NO_PAIR = -1  # where every slot is used, and so (0, 0) is a pair like any other


class WeightedPairs(NamedTuple):
    """The loss is Σ as_one · softplus(−x) + as_zero · softplus(x). All are (seeds, pairs)."""

    first: Tensor
    second: Tensor
    as_one: Tensor
    as_zero: Tensor


class ReconstructionLoss:
    def __init__(
        self,
        edges: Tensor,
        space: PairSpace,
        samples: int | None = None,
        dtype: torch.dtype = torch.float32,
        kernels: Kernels = PLAIN,
    ) -> None:
        """`edges` is (seeds, slots), packed. The sum over all pairs is exact, or else is estimated
        from `samples` uniform pairs, drawn with replacement.
        """
        self._edges, self._space = edges.contiguous(), space
        self._samples, self._kernels = samples, kernels
        loops = 0 if space.has_sides else space.nodes
        self._loops = torch.arange(loops, device=edges.device).mul_((1 << 32) + 1)
        entries, links = 2 * space.count + loops, 2 * (edges != EMPTY).sum(1).double()
        one, zero = 0.5 / links, 0.5 / (entries - links).clamp_(min=1)  # noise can link all
        # (seeds, 3, 2): for an edge, a loop and a drawn pair, the a and b of a·softplus(x) − b·x.
        on_loops = torch.stack([one - zero, one], 1)
        on_drawn = F.pad(zero[:, None] * (entries / samples if samples else 1), (0, 1))
        self._weights = torch.stack([2 * on_loops, on_loops, on_drawn], 1).to(dtype)

    def split(self, seeds: int) -> list["ReconstructionLoss"]:
        """Into losses of this many seeds, which have shared the calls that built them."""
        losses = []
        for part in zip(self._edges.split(seeds), self._weights.split(seeds), strict=True):
            losses.append(loss := copy(self))
            loss._edges, loss._weights = part
        return losses

    @torch.no_grad()
    def value(self, z: Tensor, draws: Draws) -> Tensor:
        """(seeds,) from z (seeds, nodes, k)."""
        total = z.new_zeros(len(z))
        for pairs, weights, unused in self._listed(draws):
            logits, (a, b) = self._kernels.inner_products(z, pairs), weights.split(1, 1)
            terms = b * F.softplus(-logits) + (a - b) * F.softplus(logits)
            total += (terms * (pairs != unused)).sum(1)
        if not self._samples:
            total += self._weights[:, 2, 0] * self._kernels.all_pairs_sum(z)
        return total

    def gradient(self, z: Tensor, draws: Draws) -> Tensor:
        """The gradient of each seed's loss, shaped like z."""
        z = z.detach()
        if self._samples:
            out = z.new_zeros(z.shape)
        else:
            out = self._kernels.all_pairs_gradient(z).mul_(self._weights[:, 2:, :1])
        for listed in self._listed(draws):
            self._kernels.add_pair_gradient(out, z, *listed)
        return out

    def weighted_pairs(self, draws: Draws) -> WeightedPairs:
        """The sampled loss, for any decoder that scores a pair alike either way round."""
        listed = self._listed(draws)
        a, b = torch.cat([w.T[:, :, None] * (pairs != unused) for pairs, w, unused in listed], 2)
        return WeightedPairs(*unpack(torch.cat([pairs for pairs, *_ in listed], 1)), b, a - b)

    def _listed(self, draws: Draws) -> list[tuple[Tensor, Tensor, int]]:
        """Each list of pairs, with its weights (seeds, 2) and what marks an unused slot."""
        on_edges, on_loops, on_drawn = self._weights.unbind(1)
        listed = [(self._edges, on_edges, EMPTY)]
        if not self._space.has_sides:
            listed.append((self._loops.expand(len(on_loops), -1), on_loops, _NO_PAIR))
        if self._samples:
            listed.append((self._drawn(draws, self._samples), on_drawn, _NO_PAIR))
        return listed

    def _drawn(self, draws: Draws, count: int) -> Tensor:
        if self._space.has_sides:
            first, second = self._space.pair(draws.below(self._space.count, count))
        else:
            first, second = draws.below(self._space.nodes, 2 * count).chunk(2, 1)
        pairs: Tensor = pack(first, second)
        return pairs
