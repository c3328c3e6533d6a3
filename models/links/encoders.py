"""The built-in encoders: Kipf and Welling's GCN, plain or variational, and Ahn and Kim's GNAE."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from edgenoise.models.links.features import Features
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.models.ops.kernels import Kernels
from edgenoise.noise.draws import Draws


class Encoding(NamedTuple):
    z: Tensor  # (seeds, nodes, latent)
    penalty: Tensor | None = None  # (seeds,) a term that the encoder adds to the loss


def glorot(draws: Draws, inputs: int, outputs: int) -> Tensor:
    return draws.uniform(inputs, outputs) * math.sqrt(6 / (inputs + outputs))


class _Sample(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, heads: Tensor, noise: Tensor, kernels: Kernels) -> tuple[Tensor, Tensor]:
        ctx.given, ctx.kernels = (heads.detach(), noise), kernels
        return kernels.sample(*ctx.given)

    @staticmethod
    def backward(ctx: Any, at_z: Tensor, at_divergence: Tensor) -> tuple[Tensor, None, None]:
        return ctx.kernels.sample_gradient(*ctx.given, at_z, at_divergence), None, None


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
        return Encoding(*_Sample.apply(output, noise, graph.kernels))  # type: ignore[no-untyped-call]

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
            hidden, shape = hidden.relu_(), hidden.shape[1:]
            if draws and self.hidden_noise:
                hidden = hidden.add(
                    draws.fork(f"noise{layer}").normal(*shape), alpha=self.hidden_noise
                )
            if draws and self.dropout:
                hidden = hidden * draws.fork(f"dropout{layer}").dropout_mask(self.dropout, *shape)
            if weight.size(2) > weight.size(1):  # the narrower side is the cheaper to propagate
                hidden = graph.propagate(hidden).bmm(weight)
            else:
                hidden = graph.propagate(hidden.bmm(weight))
        return hidden


class NormalisedEncoder(Encoder):
    """Z = Σ_k α_k Â^k H for k from 1, where H is X · W with rows of length `scale`.

    Without the normalisation, the codes of nodes with few edges shrink towards zero. With one hop
    α is 1. With more it is learned, from equal shares. `spherical` gives all codes one learned
    length, so that their inner product is a scaled cosine.
    """

    def __init__(
        self,
        inputs: int,
        latent: int,
        draws: Draws,
        *,
        hops: int,
        scale: float,
        dropout: float,
        spherical: bool = False,
    ) -> None:
        super().__init__()
        self._scale, self._dropout = scale, dropout
        self.weight = nn.Parameter(glorot(draws, inputs, latent))
        shares = self.weight.new_full((len(self.weight), hops, 1, 1), 1 / hops)
        self.hop_weights = nn.Parameter(shares) if hops > 1 else None
        self.radius = nn.Parameter(torch.full_like(shares[:, 0], scale)) if spherical else None

    def outputs(self, features: Features, graph: Adjacency, draws: Draws | None) -> Tensor:
        projected = features.project(self.weight, self._dropout, draws)
        z = hop = graph.propagate(_with_length(projected, self._scale))
        if self.hop_weights is not None:
            z = self.hop_weights[:, 0] * hop
            for weight in self.hop_weights.unbind(1)[1:]:
                hop = graph.propagate(hop)
                z = z.addcmul(weight, hop)
        return z if self.radius is None else _with_length(z, self.radius)


def _with_length(rows: Tensor, length: float | Tensor) -> Tensor:
    # The floor keeps the gradient finite for a node whose features are all absent or dropped.
    squares: Tensor = torch.linalg.vecdot(rows, rows)[:, :, None] + 1e-12
    return rows * (length * squares.rsqrt())


class FixedEncoder(Encoder):
    """A saved embedding, in place of an encoder whose code may not be at hand."""

    def __init__(self, nodes: int, latent: int) -> None:
        super().__init__()
        self.embedding = nn.Buffer(torch.empty(1, nodes, latent))

    def outputs(self, features: Features, graph: Adjacency, draws: Draws | None) -> Tensor:
        return self.embedding
