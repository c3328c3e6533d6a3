"""From the codes of two nodes to the logit of a link between them."""

import torch
from torch import Tensor, nn

from edgenoise.models.losses import PairSum, ReconstructionLoss, SampledPairs
from edgenoise.models.perceptron import Perceptron
from edgenoise.noise.draws import Draws

MLP_WIDTH = 32


class InnerProduct(nn.Module):
    """x = zᵢ · zⱼ."""

    def forward(self, z: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """(seeds, pairs) logits, from z (seeds, nodes, k) and each pair's two nodes."""
        starts = torch.arange(len(z), device=z.device)[:, None] * z.size(1)
        ends = (z.flatten(0, 1).index_select(0, (e + starts).flatten()) for e in (first, second))
        products = torch.mul(*ends).view(len(z), -1, z.size(2))
        return products.sum(2) + self.correction(products)

    def correction(self, products: Tensor) -> Tensor:
        """(seeds, pairs): what is added to the inner product, from zᵢ ⊙ zⱼ (seeds, pairs, k)."""
        return products.new_zeros(products.shape[:2])

    def loss(self, z: Tensor, loss: ReconstructionLoss, pairs: PairSum) -> Tensor:
        return loss.value(z, pairs)

    def objective(
        self, z: Tensor, loss: ReconstructionLoss, pairs: PairSum
    ) -> tuple[Tensor, Tensor | None]:
        """An output to descend from, and the loss's gradient there unless it is the loss."""
        return z, loss.gradient(z, pairs)


class MlpDecoder(InnerProduct):
    """x = zᵢ · zⱼ + MLP(√k · zᵢ ⊙ zⱼ), on sampled pairs.

    The inner product stays, so that it can shortlist the pairs of a graph too large to score whole.
    The factor keeps the MLP's input from fading as the code's size k grows.
    """

    def __init__(self, latent: int, draws: Draws) -> None:
        super().__init__()
        self.mlp = Perceptron.lecun([latent, MLP_WIDTH, 1], draws, leak=0.0)

    def correction(self, products: Tensor) -> Tensor:
        return self.mlp.forward(products, gain=products.size(2) ** 0.5)[:, :, 0]

    def loss(self, z: Tensor, loss: ReconstructionLoss, pairs: PairSum) -> Tensor:
        assert isinstance(pairs, SampledPairs)
        return loss.decoded(lambda first, second: self.forward(z, first, second), pairs)

    def objective(
        self, z: Tensor, loss: ReconstructionLoss, pairs: PairSum
    ) -> tuple[Tensor, Tensor | None]:
        return self.loss(z, loss, pairs).sum(), None
