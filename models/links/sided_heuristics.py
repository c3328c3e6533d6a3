"""The untrained baselines of two-sided and directed graphs, and which a graph gets."""

from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.models.links.graph import Graph
from edgenoise.models.links.heuristics import (
    FEATURE_HEURISTICS,
    HEURISTICS,
    Heuristic,
    PageRank,
    as_blocks,
    as_columns,
    as_rows,
)
from edgenoise.models.ops.matrices import Array, unit_rows
from edgenoise.models.ops.sparse import SparseBlocks

_OF_ODD_PATHS = ("degree_product", "three_steps", "pagerank", "smoothed_cosine")


class Popularity(Heuristic):
    """How many edges the target has."""

    def block(self, rows: Array) -> Tensor:
        return torch.from_numpy(self.graph.degrees).float().repeat(len(rows), 1)

    def pairs(self, ends: Array) -> Array:
        return np.asarray(self.graph.degrees[ends.max(0)], np.float32)


class NeighboursVotes(Heuristic):
    """Collaborative filtering: the source's alike sources vote, each by its squared cosine."""

    def block(self, rows: Array) -> Tensor:
        alike = unit_rows(self.graph.matrix[rows]) @ self._unit_columns
        alike.data **= 2
        return as_rows(self._votes @ as_columns(alike))

    def pairs(self, ends: Array) -> Array | None:
        return super().pairs(np.sort(ends, 0))

    @cached_property
    def _unit_columns(self) -> csr_array:
        return csr_array(unit_rows(self.graph.matrix).T)

    @cached_property
    def _votes(self) -> SparseBlocks:
        return as_blocks(self.graph.matrix)


class ReverseEdge(Heuristic):
    def block(self, rows: Array) -> Tensor:
        into = self.graph.matrix[self.graph.space.twin(rows)].toarray()
        return torch.from_numpy(into).roll(self.graph.space.nodes, 1)

    def pairs(self, ends: Array) -> Array:
        return np.asarray(self.graph.matrix[tuple(self.graph.space.twin(ends))])


class Undirected(Heuristic):
    """For a directed graph, a heuristic on the same graph without its directions."""

    def __init__(self, graph: Graph, plain: Heuristic) -> None:
        super().__init__(graph)
        self._plain, self.row_values = plain, max(graph.nodes, plain.row_values)

    def block(self, rows: Array) -> Tensor:
        return self._plain.block(rows % self._plain.graph.nodes).repeat(1, 2)

    def pairs(self, ends: Array) -> Array | None:
        return self._plain.pairs(ends % self._plain.graph.nodes)


def heuristics_for(graph: Graph) -> dict[str, Heuristic]:
    """Those that can tell this kind of graph's pairs apart."""
    kinds = HEURISTICS | (FEATURE_HEURISTICS if graph.features.are_given else {})
    if not graph.space.has_sides:
        return {name: kind(graph) for name, kind in kinds.items()}
    across = {"popularity": Popularity, "neighbours_votes": NeighboursVotes}
    own = {name: kind(graph) for name, kind in across.items()}
    own |= {name: kinds[name](graph) for name in _OF_ODD_PATHS if name in kinds}
    if (undirected := graph.undirected) is None:
        return own
    either_way = {n: Undirected(graph, k(undirected)) for n, k in kinds.items() if n not in own}
    pagerank = Undirected(graph, PageRank(undirected))
    return own | either_way | {"undirected_pagerank": pagerank, "reverse_edge": ReverseEdge(graph)}
