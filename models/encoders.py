"""The graph convolutional encoder of Kipf and Welling, plain or variational."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from edgenoise.models.features import Features
from edgenoise.models.sparse import Adjacency
from edgenoise.noise.draws import Draws


class Encoding(NamedTuple):
    z: Tensor  # (seeds, nodes, latent)
    penalty: Tensor | None = None  # (seeds,) a term that the encoder adds to the loss


def glorot(draws: Draws, inputs: int, outputs: int) -> Tensor:
    return draws.uniform(inputs, outputs) * math.sqrt(6 / (inputs + outputs))


class _Sample(torch.autograd.Function):
    """z = μ + σ · noise, and the mean over nodes of the KL divergence from N(0, I), divided by n.

    The gradients in closed form take a third of the passes that autograd would make.
    """

    @staticmethod
    def forward(ctx: Any, heads: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_deviation = heads.unflatten(2, (2, -1)).movedim(2, 0).contiguous()
        deviation = log_deviation.exp()
        spread, excess = noise * deviation, deviation.square_().sub_(1)
        ctx.parts = mean, spread, excess
        doubled = excess.addcmul(mean, mean).sub_(log_deviation, alpha=2)
        return mean + spread, doubled.sum((1, 2)) / (2 * heads.size(1) ** 2)

    @staticmethod
    def backward(ctx: Any, at_z: Tensor, at_divergence: Tensor) -> tuple[Tensor, None]:
        mean, spread, excess = ctx.parts
        weight = at_divergence[:, None, None] / mean.size(1) ** 2
        heads = at_z.addcmul(mean, weight), (at_z * spread).addcmul_(excess, weight)
        return torch.cat(heads, 2), None


class Encoder(nn.Module, ABC):
    variational = False

    @abstractmethod
    def outputs(self, features: Features, graph: Adjacency, draws: Draws | None) -> Tensor:
        """(seeds, nodes, latent), or μ beside log σ. Without draws, no dropout and no noise."""

    def forward(self, features: Features, graph: Adjacency, draws: Draws) -> Encoding:
        """The training pass, with z sampled if variational."""
        output = self.outputs(features, graph, draws)
        if not self.variational:
            return Encoding(output)
        noise = draws.fork("z").normal(graph.nodes, output.size(2) // 2)
        return Encoding(*_Sample.apply(output, noise))  # type: ignore[no-untyped-call]

    @torch.no_grad()
    def embed(self, features: Features, graph: Adjacency) -> Tensor:
        """The evaluation pass: nothing is random, and a variational encoder gives μ."""
        output = self.outputs(features, graph, None)
        return output.chunk(2, 2)[0].contiguous() if self.variational else output


class GcnEncoder(Encoder):
    """H ← Â H W for each layer, with ReLU between layers and no bias.

    A variational encoder's last layer has two heads, μ and log σ, side by side in one matrix.
    `hidden_noise` is the deviation of the Gaussian noise that ARGE adds to its hidden layer.
    """

    def __init__(
        self,
        widths: Sequence[int],
        draws: Draws,
        *,
        variational: bool = False,
        dropout: float = 0.0,
        hidden_noise: float = 0.0,
    ) -> None:
        """`widths` runs from the number of features to the size of the code."""
        super().__init__()
        self.variational, self.dropout, self.hidden_noise = variational, dropout, hidden_noise
        weights = [glorot(draws.fork(i), *shape) for i, shape in enumerate(pairwise(widths))]
        if variational:
            weights[-1] = torch.cat([weights[-1], glorot(draws.fork("σ"), *widths[-2:])], 2)
        self.weights = nn.ParameterList(weights)

    def outputs(self, features: Features, graph: Adjacency, draws: Draws | None) -> Tensor:
        first, *rest = self.weights
        projected = features.project(first, self.dropout, draws and draws.fork("features"))
        hidden = graph.propagate(projected)
        for layer, weight in enumerate(rest):
            hidden, shape = hidden.relu(), hidden.shape[1:]
            if draws and self.hidden_noise:
                hidden = hidden + self.hidden_noise * draws.fork(f"noise{layer}").normal(*shape)
            if draws and self.dropout:
                hidden = hidden * draws.fork(f"dropout{layer}").dropout_mask(self.dropout, *shape)
            hidden = graph.propagate(hidden.bmm(weight))
        return hidden
