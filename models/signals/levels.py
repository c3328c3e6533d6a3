"""A hierarchy on a device: the filters and the pooling of each level, clean or under noise."""

from typing import NamedTuple

import torch
from torch import Tensor

from edgenoise.models.signals.filters import ChebyshevFilters, Filters, SpectralFilters
from edgenoise.models.signals.hierarchy import Hierarchy
from edgenoise.models.signals.pooling import Pooling, block_diagonal, sparse_matrix
from edgenoise.noise.pairs import EMPTY, unpack


class Level(NamedTuple):
    filters: Filters
    pooling: Pooling


class GraphLevels:
    def __init__(self, hierarchy: Hierarchy, seeds: int, like: Tensor) -> None:
        """`like` gives the device and the precision."""
        self._nodes, self._seeds = hierarchy.sizes[0], seeds
        self._poolings = [Pooling(matrix, seeds, like) for matrix in hierarchy.prolongations]
        self._is_spectral = bool(hierarchy.bases)
        if self._is_spectral:
            bases = ([like.new_tensor(array)[None] for array in basis] for basis in hierarchy.bases)
            self.clean = [
                Level(SpectralFilters(eigenvalues, basis, pooling), pooling)
                for (eigenvalues, basis), pooling in zip(bases, self._poolings, strict=True)
            ]
        else:
            self.clean = self._levels_from(block_diagonal(hierarchy.graphs[0], seeds, like))

    def perturbed(self, edges: Tensor, weights: Tensor) -> list[Level]:
        """The levels under other finest graphs: (seeds, slots) packed edges and their weights.

        Pooling stays that of the clean graph, so that the code keeps its meaning.
        """
        first_node = self._nodes * torch.arange(self._seeds, device=edges.device)[:, None]
        high, low = ((end + first_node).flatten() for end in unpack(edges))
        values = (weights * (edges != EMPTY)).flatten().repeat(2)
        shape = (self._seeds * self._nodes,) * 2
        return self._levels_from(
            sparse_matrix(torch.cat([high, low]), torch.cat([low, high]), values, shape)
        )

    def _levels_from(self, graph: Tensor) -> list[Level]:
        filters_on = SpectralFilters.of if self._is_spectral else ChebyshevFilters
        levels: list[Level] = []
        for pooling in self._poolings:
            graph = levels[-1].pooling.coarse_graph(graph) if levels else graph
            levels.append(Level(filters_on(graph, self._seeds, pooling), pooling))
        return levels
