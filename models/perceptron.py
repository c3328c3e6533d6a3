"""Dense layers with ReLU between them, for several seeds at once."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Self

from torch import Tensor, nn

from edgenoise.noise.draws import Draws


class Perceptron(nn.Module):
    """Without layers it is the identity."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        """Each weight is (seeds, inputs, outputs). Biases start at zero."""
        super().__init__()
        self.weights = nn.ParameterList(weights)
        self.biases = nn.ParameterList(w.new_zeros(len(w), 1, w.size(2)) for w in self.weights)

    @classmethod
    def lecun(cls, widths: Sequence[int], draws: Draws) -> Self:
        shapes = enumerate(pairwise(widths))
        return cls(draws.fork(i).uniform(*shape) * math.sqrt(3 / shape[0]) for i, shape in shapes)

    def forward(self, rows: Tensor) -> Tensor:
        """(seeds, rows, inputs) to (seeds, rows, outputs)."""
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            rows = bias.baddbmm(rows.relu() if layer else rows, weight)
        return rows
