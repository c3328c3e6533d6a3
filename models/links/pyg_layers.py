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
        needs_network = "nn" in takes and takes["nn"].default is inspect.Parameter.empty
        changes_width = "out_channels" in takes or needs_network
        if not changes_width:  # such as APPNP, which only propagates
            offered = {"in_channels": outputs, "channels": outputs, "concat": False}
        arguments: dict[str, Any] = {key: value for key, value in offered.items() if key in takes}
        if needs_network:  # such as GINConv. EdgeConv's input is wider, so the width is left lazy.
            arguments["nn"] = MLP([-1, outputs, outputs], norm=None)
        arguments |= {key: value for key, value in options.items() if key != "cached"}
        self._copies = 1 + ("x_0" in inspect.signature(kind.forward).parameters)
        self.before = nn.Identity() if changes_width else nn.Linear(inputs, outputs)
        self.convolution = kind(**arguments)
        self.after: nn.Module = nn.Identity()
        width = self.eval().forward(torch.zeros(2, inputs), torch.tensor([[0, 1], [1, 0]])).size(1)
        if width != outputs:  # such as MixHopConv, which sets its hops side by side
            self.after = nn.Linear(width, outputs)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        output: Tensor = self.after(self.convolution(*[self.before(x)] * self._copies, edge_index))
        return output
