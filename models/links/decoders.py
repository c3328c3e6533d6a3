"""From the codes of two nodes to the logit of a link between them."""

import copy
import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgenoise.models.links.losses import ReconstructionLoss
from edgenoise.models.ops.kernels import seed_groups
from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.perceptron import Perceptron
from edgenoise.noise.draws import Draws

MLP_WIDTH = 32
CPU_VALUES = 1 << 18  # of zᵢ ⊙ zⱼ at once: more leave the cache, and take twice as long
GPU_VALUES = 1 << 26


class InnerProduct(nn.Module):
    """x = zᵢ · zⱼ."""

    def forward(self, z: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """(seeds, pairs) logits, from z (seeds, nodes, k) and each pair's two nodes."""
        chunks = _chunks(z, _places(z, first), _places(z, second))
        return torch.cat([self._logits(_rows(z, a) * _rows(z, b)) for a, b in chunks], 1)

    def loss(self, z: Tensor, loss: ReconstructionLoss, draws: Draws) -> Tensor:
        return loss.value(z, draws)

    def gradients(self, z: Tensor, loss: ReconstructionLoss, draws: Draws) -> list[Tensor]:
        """With respect to z and to the decoder's own weights."""
        return [loss.gradient(z, draws)]

    def of_seed(self, index: int) -> "InnerProduct":
        """One seed's decoder on the CPU, without gradients."""
        return self

    def _logits(self, products: Tensor) -> Tensor:
        return products.sum(2)


class MlpDecoder(InnerProduct):
    """x = zᵢ · zⱼ + MLP(√k · zᵢ ⊙ zⱼ), on sampled pairs.

    The inner product stays, so that it can shortlist the pairs of a graph too large to score whole.
    The factor keeps the MLP's input from fading as the code's size k grows.
    """

    def __init__(self, latent: int, draws: Draws) -> None:
        super().__init__()
        self.mlp = Perceptron.lecun([latent, MLP_WIDTH, 1], draws, leak=0.0)

    def of_seed(self, index: int) -> "MlpDecoder":
        own = copy.deepcopy(self).requires_grad_(False)
        for parameter in own.parameters():
            parameter.data = parameter[index : index + 1].cpu()
        return own

    def corrections(self, z: Tensor, rows: Array, columns: Tensor) -> Tensor:
        """For each of these nodes of z (nodes, k), against its row of `columns`."""
        step = max(CPU_VALUES // (columns.size(1) * z.size(1)), 1)
        parts = zip(z[rows].split(step), columns.split(step), strict=True)
        products = (
            z.index_select(0, c.flatten()).view(*c.shape, -1) * own[:, None] for own, c in parts
        )
        added = [self.correction(each.flatten(0, 1)[None]) for each in products]
        return torch.cat(added, 1).view(columns.shape)

    def correction(self, products: Tensor) -> Tensor:
        """(seeds, pairs): what is added to the inner product, from zᵢ ⊙ zⱼ (seeds, pairs, k)."""
        return self.mlp.forward(products, gain=_gain(products)).squeeze(2)

    def loss(self, z: Tensor, loss: ReconstructionLoss, draws: Draws) -> Tensor:
        first, second, as_one, as_zero = loss.weighted_pairs(draws)
        logits = self.forward(z, first, second)
        return (as_one * F.softplus(-logits) + as_zero * F.softplus(logits)).sum(1)

    @torch.no_grad()
    def gradients(self, z: Tensor, loss: ReconstructionLoss, draws: Draws) -> list[Tensor]:
        at = [z, *self.parameters()]
        totals = [torch.zeros_like(each, memory_format=torch.contiguous_format) for each in at]
        weighted = loss.weighted_pairs(draws)
        for seeds in seed_groups(z):
            _add_mlp_gradients(*([each[seeds] for each in part] for part in (totals, at, weighted)))
        return totals

    def _logits(self, products: Tensor) -> Tensor:
        return products.sum(2) + self.correction(products)


def _add_mlp_gradients(totals: list[Tensor], at: list[Tensor], pairs: list[Tensor]) -> None:
    """In closed form, which takes half of autograd's time, and keeps no pairs × k values."""
    z, inner, outer, inner_bias, outer_bias = at
    at_z, at_inner, at_outer, at_inner_bias, at_outer_bias = totals
    first, second, *weights = pairs
    gain, outer = _gain(z), outer.mT  # (seeds, 1, hidden)
    inner = gain * inner
    backward = (inner * outer).mT.contiguous()
    for a, b, as_one, as_zero in _chunks(z, _places(z, first), _places(z, second), *weights):
        left, right = _rows(z, a), _rows(z, b)
        products = left * right
        hidden = inner_bias.baddbmm(products, inner).relu_()
        logits = outer_bias.baddbmm(outer, hidden.mT)[:, 0].add_(products.sum(2))
        slope = logits.sigmoid_().mul_(as_one + as_zero).sub_(as_one)[:, :, None]
        at_outer += slope.mT.bmm(hidden).mT
        at_outer_bias += slope.sum(1, keepdim=True)
        gated = hidden.sign_().mul_(slope)  # the slope at each hidden input, over its outer weight
        at_inner.addcmul_(products.mT.bmm(gated), outer, value=gain)
        at_inner_bias.addcmul_(gated.sum(1, keepdim=True), outer)
        at_products = slope.baddbmm(gated, backward)
        for places, other in ((a, right), (b, left)):
            shares = other.mul_(at_products).flatten(0, 1)
            at_z.flatten(0, 1).index_add_(0, places.flatten(), shares)


def _gain(codes: Tensor) -> float:
    return math.sqrt(codes.size(2))


def _places(z: Tensor, nodes: Tensor) -> Tensor:
    """Each seed's nodes, counted through all seeds."""
    return nodes.add(torch.arange(len(z), device=z.device)[:, None], alpha=z.size(1))


def _rows(z: Tensor, places: Tensor) -> Tensor:
    return z.flatten(0, 1).index_select(0, places.flatten()).view(*places.shape, z.size(2))


def _chunks(z: Tensor, *by_pair: Tensor) -> Iterator[tuple[Tensor, ...]]:
    pairs = max((CPU_VALUES if z.is_cpu else GPU_VALUES) // (len(z) * z.size(2)), 1)
    return zip(*(each.split(pairs, 1) for each in by_pair), strict=True)
