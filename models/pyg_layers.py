"""A stack of any of PyG's convolutions."""

import inspect
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import MLP, conv

CONVOLUTIONS: dict[str, type[nn.Module]] = {name: getattr(conv, name) for name in conv.__all__}


class ConvolutionStack(nn.Module):
    """ReLU, Gaussian noise and dropout stand between the layers, as in the built-in encoder."""

    def __init__(
        self,
        name: str,
        options: Mapping[str, Any],
        widths: Sequence[int],
        *,
        dropout: float,
        hidden_noise: float,
    ) -> None:
        super().__init__()
        self._dropout, self._hidden_noise = dropout, hidden_noise
        layers = (_Layer(CONVOLUTIONS[name], options, *shape) for shape in pairwise(widths))
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for depth, layer in enumerate(self.layers):
            if depth:
                x = x.relu()
                if self.training and self._hidden_noise:
                    x = x + self._hidden_noise * torch.randn_like(x)
                x = F.dropout(x, self._dropout, self.training)
            x = layer(x, edge_index)
        return x


class _Layer(nn.Module):
    """Gives the three families of constructor one form."""

    def __init__(
        self, kind: type[nn.Module], options: Mapping[str, Any], inputs: int, outputs: int
    ) -> None:
        super().__init__()
        takes = inspect.signature(kind).parameters
        offered = {"in_channels": inputs, "out_channels": outputs, "concat": False}
        changes_width = "out_channels" in takes or "nn" in takes
        if not changes_width:  # such as APPNP, which only propagates
            offered = {"in_channels": outputs, "channels": outputs, "concat": False}
        arguments: dict[str, Any] = {key: value for key, value in offered.items() if key in takes}
        if "nn" in takes:  # such as GINConv. EdgeConv's input is wider, so the width is left lazy.
            arguments["nn"] = MLP([-1, outputs, outputs], norm=None)
        self.before = nn.Identity() if changes_width else nn.Linear(inputs, outputs)
        self.convolution = kind(**arguments | dict(options))
        self._takes_start = "x_0" in inspect.signature(kind.forward).parameters

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = self.before(x)
        output: Tensor = self.convolution(*[x] * (1 + self._takes_start), edge_index)
        return output
