"""GAE and VGAE (Kipf and Welling, 2016), and ARGE and ARVGE (Pan et al., 2018).

Each holds its optimisers, because what one iteration does is part of the model's recipe.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from edgenoise.models.links.decoders import InnerProduct
from edgenoise.models.links.encoders import Encoder, Encoding
from edgenoise.models.links.features import Features
from edgenoise.models.links.losses import ReconstructionLoss
from edgenoise.models.ops.adam import Adam
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.models.ops.perceptron import Perceptron, through_relu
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

    @torch.no_grad()
    def iterate(self, batch: Batch, draws: Draws) -> None:
        self._reconstruct(batch, draws)

    @torch.no_grad()
    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        """(seeds,): the reconstruction loss, plus the KL term if variational."""
        z, penalty, _ = self._encode(batch, draws)
        value = self.decoder.loss(z, batch.loss, draws.fork("pairs"))
        return value if penalty is None else value + penalty

    def _encode(self, batch: Batch, draws: Draws) -> Encoding:
        return self.encoder.forward(batch.features, batch.graph, draws.fork("encoder"))

    def _reconstruct(self, batch: Batch, draws: Draws) -> None:
        z, _, backward = self._encode(batch, draws)
        at_z, *at_decoder = self.decoder.gradients(z, batch.loss, draws.fork("pairs"))
        self.optimiser.step(backward(at_z, 1.0) + at_decoder)


class Discriminator(Perceptron):
    """Tells draws from the prior (logit above 0) from codes, by their mean cross-entropy."""

    def __init__(self, latent: int, draws: Draws) -> None:
        shapes = enumerate(pairwise((latent, *DISCRIMINATOR_WIDTHS)))
        super().__init__(0.01 * draws.fork(i).normal(*shape) for i, shape in shapes)

    def gradients(self, z: Tensor, *, real: bool) -> list[Tensor]:
        """At the weights, and then at the biases."""
        inputs, slopes = self._slopes(z, real)
        at_weights = [rows.mT.bmm(slope) for rows, slope in zip(inputs, slopes, strict=True)]
        return at_weights + [slope.sum(1, keepdim=True) for slope in slopes]

    def fooling_gradient(self, z: Tensor) -> Tensor:
        """At codes that are to pass for draws from the prior."""
        return self._slopes(z, True)[1][0].bmm(self.weights[0].mT)

    def _slopes(self, z: Tensor, real: bool) -> tuple[list[Tensor], list[Tensor]]:
        """Each layer's input, and the gradient at its output."""
        *inputs, logits = self.activations(z)
        sign = -1 if real else 1
        slopes = [logits.mul_(sign).sigmoid_().mul_(sign / z.size(1))]
        for weight, active in zip([*self.weights][:0:-1], inputs[:0:-1], strict=True):
            slope = slopes[0] * weight.mT if len(slopes) == 1 else slopes[0].bmm(weight.mT)
            slopes.insert(0, through_relu(slope, active))
        return inputs, slopes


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

    @torch.no_grad()
    def iterate(self, batch: Batch, draws: Draws) -> None:
        for step in range(self.reconstruction_steps):
            self._reconstruct(batch, draws.fork(step))
        # The discriminator's step leaves the encoder alone, so one encoding serves both players.
        z, _, backward = self._encode(batch, draws)
        self._discriminate(z, draws.fork("prior").normal(*z.shape[1:]))
        at_z = self.discriminator.fooling_gradient(z)
        if not self.encoder.variational:
            at_z += self.decoder.gradients(z, batch.loss, draws.fork("pairs"))[0]
        self.generator_optimiser.step(backward(at_z, 0.0))

    def _discriminate(self, codes: Tensor, prior: Tensor) -> None:
        judge = self.discriminator.gradients
        both = zip(judge(prior, real=True), judge(codes, real=False), strict=True)
        self.discriminator_optimiser.step([real + fake for real, fake in both])
