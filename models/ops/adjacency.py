"""Each seed's graph, as a link model propagates over it."""

from copy import copy

import torch
from torch import Tensor

from edgenoise.models.ops.kernels import PLAIN, Kernels


class Adjacency:
    """Â = D^-½ (A + I) D^-½ for each seed's undirected graph."""

    def __init__(
        self,
        edges: Tensor,
        nodes: int,
        dtype: torch.dtype = torch.float32,
        kernels: Kernels = PLAIN,
    ) -> None:
        """`edges` is (seeds, slots), packed and distinct, with `EMPTY` in unused slots."""
        self.edges, self.nodes, self.kernels = edges.contiguous(), nodes, kernels
        self._scales = kernels.degrees(self.edges, nodes).to(dtype).add_(1).rsqrt_()[:, :, None]

    def split(self, seeds: int) -> list["Adjacency"]:
        """Into graphs of this many seeds, which have shared the calls that built them."""
        graphs = []
        for part in zip(self.edges.split(seeds), self._scales.split(seeds), strict=True):
            graphs.append(graph := copy(self))
            graph.edges, graph._scales = part
        return graphs

    def propagate(self, features: Tensor) -> Tensor:
        """Â · features. Â is symmetric, so this is also its own backward pass."""
        return self.kernels.propagate(self.edges, self._scales, features)
