"""The built-in encoders: Kipf and Welling's GCN, plain or variational, and Ahn and Kim's GNAE."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from edgenoise.models.links.features import Features
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.models.ops.perceptron import through_relu
from edgenoise.noise.draws import Draws

# From the gradient at an output, which it may overwrite, to those at the encoder's parameters.
Backward = Callable[[Tensor], list[Tensor]]


class Encoding(NamedTuple):
    z: Tensor  # (seeds, nodes, latent)
    penalty: Tensor | None  # (seeds,) a term that the encoder adds to the loss
    backward: Callable[[Tensor, float], list[Tensor]]  # also takes the penalty's weight


def glorot(draws: Draws, inputs: int, outputs: int) -> Tensor:
    return draws.uniform(inputs, outputs) * math.sqrt(6 / (inputs + outputs))


class Encoder(nn.Module, ABC):
    """Built-in gradients are in closed form: autograd takes a quarter of a small graph's step."""

    variational = False

    @abstractmethod
    def outputs(
        self, features: Features, graph: Adjacency, draws: Draws | None
    ) -> tuple[Tensor, Backward]:
        """(seeds, nodes, latent), or μ beside log σ. Without draws, no dropout and no noise."""

    def forward(self, features: Features, graph: Adjacency, draws: Draws) -> Encoding:
        """The training pass, with z sampled if variational. Call it under `no_grad`."""
        output, backward = self.outputs(features, graph, draws)
        if not self.variational:
            return Encoding(output, None, lambda at_z, _: backward(at_z))
        noise, kernels = draws.fork("z").normal(graph.nodes, output.size(2) // 2), graph.kernels
        return Encoding(
            *kernels.sample(output, noise),
            lambda at_z, weight: backward(kernels.sample_gradient(output, noise, at_z, weight)),
        )

    @torch.no_grad()
    def embed(self, features: Features, graph: Adjacency) -> Tensor:
        """The evaluation pass: nothing is random, and a variational encoder gives μ."""
        output, _ = self.outputs(features, graph, None)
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

    def outputs(
        self, features: Features, graph: Adjacency, draws: Draws | None
    ) -> tuple[Tensor, Backward]:
        first, *rest = self.weights.parameters()
        times, transposed_times = features.products(self.dropout, draws and draws.fork("features"))
        hidden, layers = graph.propagate(times(first)), []
        for layer, weight in enumerate(rest):
            active = inputs = hidden.relu_()
            mask, shape = None, hidden.shape[1:]
            if draws and self.hidden_noise:
                noise = draws.fork(f"noise{layer}").normal(*shape)
                inputs = torch.add(inputs, noise, alpha=self.hidden_noise, out=noise)
            if draws and self.dropout:
                mask = draws.fork(f"dropout{layer}").dropout_mask(self.dropout, *shape)
                inputs = inputs * mask
            hidden, through_convolution = _convolution(graph, inputs, weight)
            layers.append((active, mask, through_convolution))

        def backward(slope: Tensor) -> list[Tensor]:
            gradients = []
            for active, mask, through_convolution in reversed(layers):
                slope, at_weight = through_convolution(slope)
                slope = through_relu(slope if mask is None else slope.mul_(mask), active)
                gradients.append(at_weight)
            return [transposed_times(graph.propagate(slope)), *reversed(gradients)]

        return hidden, backward


def _convolution(
    graph: Adjacency, inputs: Tensor, weight: Tensor
) -> tuple[Tensor, Callable[[Tensor], tuple[Tensor, Tensor]]]:
    """Â · inputs · weight, and its backward pass. The narrower side is the one to propagate."""
    if weight.size(2) > weight.size(1):
        spread = graph.propagate(inputs)
        return spread.bmm(weight), lambda at: (
            graph.propagate(at.bmm(weight.mT)),
            spread.mT.bmm(at),
        )

    def backward(at: Tensor) -> tuple[Tensor, Tensor]:
        at = graph.propagate(at)
        return at.bmm(weight.mT), inputs.mT.bmm(at)

    return graph.propagate(inputs.bmm(weight)), backward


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

    def outputs(
        self, features: Features, graph: Adjacency, draws: Draws | None
    ) -> tuple[Tensor, Backward]:
        times, transposed_times = features.products(self._dropout, draws)
        rows = _Rescaled(times(self.weight), self._scale)
        hops = [z := graph.propagate(rows.values)]
        shares = () if self.hop_weights is None else self.hop_weights.unbind(1)
        if shares:
            z = z * shares[0]
            for share in shares[1:]:
                hops.append(graph.propagate(hops[-1]))
                z.addcmul_(hops[-1], share)
        sphere = None if self.radius is None else _Rescaled(z, self.radius)

        def backward(slope: Tensor) -> list[Tensor]:
            others = [sphere.pull_back(slope).sum(1, keepdim=True)] if sphere else []
            if shares:
                sums = [torch.linalg.vecdot(hop.flatten(1), slope.flatten(1)) for hop in hops]
                others.insert(0, torch.stack(sums, 1)[:, :, None, None])
                at_z, slope = slope, slope * shares[-1]
                for share in reversed(shares[:-1]):
                    slope = graph.propagate(slope).addcmul_(at_z, share)
            rows.pull_back(slope := graph.propagate(slope))
            return [transposed_times(slope), *others]

        return z, backward


class _Rescaled:
    """Gives rows one length, in place."""

    def __init__(self, rows: Tensor, length: float | Tensor) -> None:
        # The floor keeps the gradient finite for a node whose features are all absent or dropped.
        squares = torch.linalg.vector_norm(rows, dim=2, keepdim=True).square_().add_(1e-12)
        self._length, self._factors = length, squares.rsqrt_().mul_(length)
        self.values = rows.mul_(self._factors)

    def pull_back(self, slope: Tensor) -> Tensor:
        """Turns the gradient at the values into that at the rows. Returns that at each length."""
        along: Tensor = torch.linalg.vecdot(slope, self.values)[:, :, None].div_(self._length)
        slope.addcmul_(self.values, along / self._length, value=-1).mul_(self._factors)
        return along


class FixedEncoder(Encoder):
    """A saved embedding, in place of an encoder whose code may not be at hand."""

    def __init__(self, nodes: int, latent: int) -> None:
        super().__init__()
        self.embedding = nn.Buffer(torch.empty(1, nodes, latent))

    def outputs(
        self, features: Features, graph: Adjacency, draws: Draws | None
    ) -> tuple[Tensor, Backward]:
        return self.embedding, lambda _: []
