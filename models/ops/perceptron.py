"""Dense layers with ReLU between them, for several seeds at once."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgenoise.noise.draws import Draws


class Perceptron(nn.Module):
    """Without layers it is the identity."""

    def __init__(self, weights: Iterable[Tensor], leak: float = 0.0) -> None:
        """Each weight is (seeds, inputs, outputs). Biases start at zero."""
        super().__init__()
        self._leak = leak
        self.weights = nn.ParameterList(weights)
        self.biases = nn.ParameterList(w.new_zeros(len(w), 1, w.size(2)) for w in self.weights)

    @classmethod
    def lecun(cls, widths: Sequence[int], draws: Draws, leak: float) -> Self:
        shapes = enumerate(pairwise(widths))
        return cls((draws.fork(i).uniform(*s) * math.sqrt(3 / s[0]) for i, s in shapes), leak)

    def forward(self, rows: Tensor, gain: float = 1.0) -> Tensor:
        """(seeds, rows, inputs), times `gain`, to (seeds, rows, outputs)."""
        return self.activations(rows, gain)[-1]

    def activations(self, rows: Tensor, gain: float = 1.0) -> list[Tensor]:
        """Each layer's input, and then the output."""
        found = [rows]
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            inputs = F.leaky_relu_(found[-1], self._leak) if layer else rows
            found.append(bias.baddbmm(inputs, weight, alpha=1.0 if layer else gain))
        return found


def through_relu(slope: Tensor, active: Tensor) -> Tensor:
    """The gradient before a ReLU, from that after it and its output. In place, in one pass."""
    torch.ops.aten.threshold_backward.grad_input(slope, active, 0, grad_input=slope)
    return slope
