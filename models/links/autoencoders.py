"""GAE and VGAE (Kipf and Welling, 2016), and ARGE and ARVGE (Pan et al., 2018).

Each holds its optimisers, because what one iteration does is part of the model's recipe.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgenoise.models.links.decoders import Gradients, InnerProduct
from edgenoise.models.links.encoders import Encoder, Encoding
from edgenoise.models.links.features import Features
from edgenoise.models.links.losses import ReconstructionLoss
from edgenoise.models.ops.adam import Adam
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.models.ops.perceptron import Perceptron
from edgenoise.noise.draws import Draws

DISCRIMINATOR_WIDTHS = (64, 32, 1)


class Batch(NamedTuple):
    """What one iteration trains on."""

    features: Features
    graph: Adjacency  # the encoder's input
    loss: ReconstructionLoss  # against the target graph


class Autoencoder(nn.Module):
    """GAE, or VGAE with a variational encoder."""

    def __init__(
        self, encoder: Encoder, decoder: InnerProduct, lr: float, weight_decay: float
    ) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder
        self.optimiser = Adam(self.parameters(), lr, weight_decay)

    def iterate(self, batch: Batch, draws: Draws) -> None:
        self._reconstruct(batch, draws)

    @torch.no_grad()
    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        """(seeds,): the reconstruction loss, plus the KL term if variational."""
        z, penalty = self._encode(batch, draws)
        value = self.decoder.loss(z, batch.loss, draws.fork("pairs"))
        return value if penalty is None else value + penalty

    def _encode(self, batch: Batch, draws: Draws) -> Encoding:
        return self.encoder.forward(batch.features, batch.graph, draws.fork("encoder"))

    def _gradients(self, z: Tensor, batch: Batch, draws: Draws, also: Tensor | None) -> Gradients:
        """The reconstruction loss's gradients, and a further term of the loss."""
        at, gradients = self.decoder.gradients(z, batch.loss, draws.fork("pairs"))
        return (
            Gradients(at, gradients)
            if also is None
            else Gradients([*at, also.sum()], [*gradients, None])
        )

    def _reconstruct(self, batch: Batch, draws: Draws) -> None:
        z, penalty = self._encode(batch, draws)
        self.optimiser.descend(*self._gradients(z, batch, draws, penalty))


class Discriminator(Perceptron):
    """Tells draws from the prior (logit above 0) from codes."""

    def __init__(self, latent: int, draws: Draws) -> None:
        shapes = enumerate(pairwise((latent, *DISCRIMINATOR_WIDTHS)))
        super().__init__(0.01 * draws.fork(i).normal(*shape) for i, shape in shapes)

    def cross_entropy(self, z: Tensor, *, real: bool) -> Tensor:
        """The mean over nodes, summed over seeds."""
        logits = self.forward(z)
        return F.softplus(-logits if real else logits).sum() / z.size(1)


class AdversarialAutoencoder(Autoencoder):
    """ARGE, or ARVGE with a variational encoder."""

    def __init__(
        self,
        encoder: Encoder,
        decoder: InnerProduct,
        discriminator: Discriminator,
        *,
        lr: float,
        weight_decay: float,
        reconstruction_steps: int,
        discriminator_lr: float,
        generator_lr: float,
    ) -> None:
        super().__init__(encoder, decoder, lr, weight_decay)
        self.discriminator = discriminator
        self.reconstruction_steps = reconstruction_steps
        self.discriminator_optimiser = Adam(discriminator.parameters(), discriminator_lr)
        self.generator_optimiser = Adam(encoder.parameters(), generator_lr)

    def iterate(self, batch: Batch, draws: Draws) -> None:
        for step in range(self.reconstruction_steps):
            self._reconstruct(batch, draws.fork(step))
        # The discriminator's step leaves the encoder alone, so one encoding serves both players.
        z = self._encode(batch, draws).z
        self._discriminate(z.detach(), draws.fork("prior").normal(*z.shape[1:]))
        fooling = self.discriminator.cross_entropy(z, real=True)
        if self.encoder.variational:
            self.generator_optimiser.descend([fooling], [None])
        else:
            self.generator_optimiser.descend(*self._gradients(z, batch, draws, fooling))

    def _discriminate(self, codes: Tensor, prior: Tensor) -> None:
        judge = self.discriminator.cross_entropy
        loss = judge(prior, real=True) + judge(codes, real=False)
        self.discriminator_optimiser.descend([loss], [None])
