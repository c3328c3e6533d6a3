"""The graph convolutional autoencoder of Kenning, Xie, Edwards and Deng, for signals on a graph.

Signals are (seeds, nodes, batch, channels), so that a transform over nodes is one matrix product.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgenoise.models.ops.perceptron import Perceptron
from edgenoise.models.signals.levels import Level
from edgenoise.noise.draws import Draws

CHARBONNIER_EPSILON = 1e-3


def charbonnier(errors: Tensor) -> Tensor:
    return (errors.square() + CHARBONNIER_EPSILON**2).sqrt()


class GraphCae(nn.Module):
    """A convolution block and a pool for each level, then the mirror image.

    Without `dense_widths` the code is the last pooled map, as in the paper. With them, dense layers
    narrow that map to `dense_widths[-1]` values and widen it again.
    """

    def __init__(
        self,
        channels: Sequence[int],
        draws: Draws,
        *,
        units: int,
        gains: Sequence[float],
        coarsest_nodes: int,
        leak: float = 0.0,
        dense_widths: Sequence[int] = (),
    ) -> None:
        """`channels` are the signal's, then each block's. `gains` scale the initial weights."""
        super().__init__()
        self._leak = leak
        scale = torch.tensor(gains, device=draws.keys.device)[:, None, None]

        def block(widths: list[int], draws: Draws) -> nn.ParameterList:
            return nn.ParameterList(
                draws.fork(unit).normal(len(gains), inputs, outputs) * (scale / inputs**0.5)
                for unit, (inputs, outputs) in enumerate(pairwise(widths))
            )

        blocks = list(enumerate([outer, *[inner] * units] for outer, inner in pairwise(channels)))
        self.encoder = nn.ModuleList(block(w, draws.fork(f"encoder{i}")) for i, w in blocks)
        self.decoder = nn.ModuleList(block(w[::-1], draws.fork(f"decoder{i}")) for i, w in blocks)
        self._map_shape = (coarsest_nodes, channels[-1])
        widths = [math.prod(self._map_shape), *dense_widths]
        self.narrow = Perceptron.lecun(widths, draws.fork("narrow"), leak)
        self.widen = Perceptron.lecun(widths[::-1], draws.fork("widen"), leak)

    def forward(
        self, signals: Tensor, levels: Sequence[Level], dropout: float, draws: Draws
    ) -> Tensor:
        return self.decode(self.encode(signals, levels, dropout, draws), levels)

    def encode(
        self,
        signals: Tensor,
        levels: Sequence[Level],
        dropout: float = 0,
        draws: Draws | None = None,
    ) -> Tensor:
        """(seeds, batch, code size). Dropout falls on the last pooled map."""
        for block, (filters, pooling) in zip(self.encoder, levels, strict=True):
            for theta in block.parameters():
                signals = F.leaky_relu(filters.convolve(signals, theta), self._leak)
            signals = pooling.pool(signals)
        if dropout and draws:
            signals = signals * draws.dropout_mask(dropout, *signals.shape[1:])
        return self.narrow.forward(signals.transpose(1, 2).flatten(2))

    def decode(self, codes: Tensor, levels: Sequence[Level]) -> Tensor:
        signals = torch.unflatten(self.widen.forward(codes), 2, self._map_shape).transpose(1, 2)
        is_first = not self.widen.weights  # the pooled map is rectified already
        for block, (filters, _) in zip(self.decoder[::-1], levels[::-1], strict=True):
            for unit, theta in enumerate(block.parameters()):
                convolve = filters.convolve if unit else filters.unpool_and_convolve
                signals = signals if is_first else F.leaky_relu(signals, self._leak)
                signals, is_first = convolve(signals, theta), False
        return signals
