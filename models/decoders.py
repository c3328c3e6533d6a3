"""From the codes of two nodes to the logit of a link between them."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgenoise.models.losses import PairSum, ReconstructionLoss, SampledPairs, WeightedPairs
from edgenoise.models.perceptron import Perceptron
from edgenoise.noise.draws import Draws

MLP_WIDTH = 32
CPU_VALUES = 1 << 18  # of zᵢ ⊙ zⱼ at once: more leave the cache, and take twice as long
GPU_VALUES = 1 << 26


class Slopes(NamedTuple):
    """The loss's gradient at some tensors."""

    at: list[Tensor]
    slopes: list[Tensor | None]


class InnerProduct(nn.Module):
    """x = zᵢ · zⱼ."""

    def forward(self, z: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """(seeds, pairs) logits, from z (seeds, nodes, k) and each pair's two nodes."""
        chunks = _chunks(z, _places(z, first), _places(z, second))
        return torch.cat([self._logits(_rows(z, a) * _rows(z, b)) for a, b in chunks], 1)

    def loss(self, z: Tensor, loss: ReconstructionLoss, pairs: PairSum) -> Tensor:
        return loss.value(z, pairs)

    def slopes(self, z: Tensor, loss: ReconstructionLoss, pairs: PairSum) -> Slopes:
        """At z, and at the decoder's own weights."""
        return Slopes([z], [loss.gradient(z, pairs)])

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

    def correction(self, products: Tensor) -> Tensor:
        """(seeds, pairs): what is added to the inner product, from zᵢ ⊙ zⱼ (seeds, pairs, k)."""
        return self.mlp.forward(products, gain=products.size(2) ** 0.5).squeeze(2)

    def loss(self, z: Tensor, loss: ReconstructionLoss, pairs: PairSum) -> Tensor:
        first, second, as_one, as_zero = _weighted(loss, pairs)
        logits = self.forward(z, first, second)
        return (as_one * F.softplus(-logits) + as_zero * F.softplus(logits)).sum(1)

    def slopes(self, z: Tensor, loss: ReconstructionLoss, pairs: PairSum) -> Slopes:
        """Chunk by chunk, so that nothing of the size of pairs × k outlives its use."""
        first, second, *weights = _weighted(loss, pairs)
        codes, own = z.detach(), list(self.parameters())
        at_z, *at_own = totals = [torch.zeros_like(each) for each in (codes, *own)]
        for a, b, as_one, as_zero in _chunks(z, _places(z, first), _places(z, second), *weights):
            left, right = _rows(codes, a), _rows(codes, b)
            products = (left * right).requires_grad_()
            added = self.correction(products)
            logits = added.detach() + products.detach().sum(2)
            slope = logits.sigmoid_().mul_(as_one + as_zero).sub_(as_one)
            at_products, *parts = torch.autograd.grad(added, [products, *own], slope)
            at_products += slope[:, :, None]
            for places, other in ((a, right), (b, left)):
                at_z.flatten(0, 1).index_add_(
                    0, places.flatten(), other.mul_(at_products).flatten(0, 1)
                )
            for total, part in zip(at_own, parts, strict=True):
                total += part
        return Slopes([z, *own], [*totals])

    def _logits(self, products: Tensor) -> Tensor:
        return products.sum(2) + self.correction(products)


def _weighted(loss: ReconstructionLoss, pairs: PairSum) -> WeightedPairs:
    assert isinstance(pairs, SampledPairs)
    return loss.weighted_pairs(pairs)


def _places(z: Tensor, nodes: Tensor) -> Tensor:
    """Each seed's nodes, counted through all seeds."""
    return nodes.add(torch.arange(len(z), device=z.device)[:, None], alpha=z.size(1))


def _rows(z: Tensor, places: Tensor) -> Tensor:
    return z.flatten(0, 1).index_select(0, places.flatten()).view(*places.shape, z.size(2))


def _chunks(z: Tensor, *by_pair: Tensor) -> Iterator[tuple[Tensor, ...]]:
    pairs = max((CPU_VALUES if z.is_cpu else GPU_VALUES) // (len(z) * z.size(2)), 1)
    return zip(*(each.split(pairs, 1) for each in by_pair), strict=True)
