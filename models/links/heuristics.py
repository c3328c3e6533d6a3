"""Link predictors that need no training. A block's rows are sources; pairs run either way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor

from edgenoise.models.links.features import features_on
from edgenoise.models.links.graph import Graph
from edgenoise.models.links.ranking import Askers, Candidates, all_candidates, row_blocks
from edgenoise.models.ops.matrices import Array, unit_rows
from edgenoise.models.ops.sparse import Product, SparseBlocks

PAIRS_AT_ONCE = 1 << 14  # bounds the memory of the gathered neighbour and feature rows
MOST_WALK_ENTRIES = 3e8  # for scoring pairs by their rows: about a second
PAGERANK_DECAY, PAGERANK_STEPS = 0.8, 8


class Heuristic(ABC):
    def __init__(self, graph: Graph) -> None:
        self.graph, self.row_values = graph, graph.nodes

    @abstractmethod
    def block(self, rows: Array) -> Tensor:
        """(rows, nodes): these nodes against all nodes."""

    def pairs(self, ends: Array) -> Array | None:
        """From (2, pairs). None if that would take too long."""
        rows, places = np.unique(ends[0], return_inverse=True)
        if len(rows) * (self.graph.matrix.nnz + self.graph.nodes) > MOST_WALK_ENTRIES:
            return None
        scores, start = np.empty(len(places), np.float32), 0
        for some in row_blocks(rows, self.row_values):
            own = np.flatnonzero((places >= start) & (places < start + len(some)))
            scores[own] = self.block(some).numpy()[places[own] - start, ends[1, own]]
            start += len(some)
        return scores

    def candidates(self, askers: Askers, count: int) -> Iterator[Candidates]:
        return all_candidates(askers, self.block, self.row_values)


class SharedNeighbours(Heuristic):
    """A sum over common neighbours, of a function of each one's degree."""

    def __init__(self, graph: Graph, weight: Callable[[Array], Array]) -> None:
        super().__init__(graph)
        # Equal sums in another order differ in float64's last bits, and tie again in float32.
        self._weights = weight(graph.degrees.clip(1).astype(float))

    def block(self, rows: Array) -> Tensor:
        weighted = self.graph.matrix[rows]
        weighted.data = self._weights[weighted.indices]
        paths = weighted @ self.graph.matrix
        paths.data = paths.data.astype(np.float32)
        return torch.from_numpy(paths.toarray())

    def pairs(self, ends: Array) -> Array:
        return _by_chunk(self._sums, ends)

    def _sums(self, ends: Array) -> Array:
        pair, neighbour = common_neighbours(self.graph, ends)
        return np.bincount(pair, self._weights[neighbour], ends.shape[1])


class DegreeProduct(Heuristic):
    def block(self, rows: Array) -> Tensor:
        degrees = torch.from_numpy(self.graph.degrees).float()
        return degrees[rows, None] * degrees

    def pairs(self, ends: Array) -> Array:
        return np.asarray(self.graph.degrees[ends].prod(0, dtype=np.float32))


class ThreeSteps(Heuristic):
    """A · D^-½ A D^-½ · A (Kovács et al., 2019)."""

    def block(self, rows: Array) -> Tensor:
        return as_rows(self._step @ (self._step @ as_columns(self.graph.matrix[rows])))

    @cached_property
    def _step(self) -> SparseBlocks:
        return as_blocks(self.graph.matrix @ diags_array(self.graph.degrees.clip(1) ** -0.5))


class PageRank(Heuristic):
    """Personalised PageRank from a node times its degree, which makes it symmetric."""

    def block(self, rows: Array) -> Tensor:
        total = walks = as_columns(self.graph.matrix[rows])
        for _ in range(PAGERANK_STEPS - 1):
            walks = self._step @ walks
            total += walks
        return as_rows(total)

    @cached_property
    def _step(self) -> SparseBlocks:
        shares = diags_array(PAGERANK_DECAY / self.graph.degrees.clip(1))
        return as_blocks(self.graph.matrix @ shares)


class Cosine(Heuristic):
    def __init__(self, graph: Graph, features: csr_array) -> None:
        """The rows of `features` have length 1, or 0."""
        super().__init__(graph)
        self._rows, self.row_values = features, max(features.shape)

    def block(self, rows: Array) -> Tensor:
        return as_rows(self._products(self._rows[rows]))

    def pairs(self, ends: Array) -> Array:
        return _by_chunk(partial(_inner_products, self._rows), ends)

    def _products(self, vectors: csr_array) -> Tensor:
        return self._times_features(as_columns(vectors))

    @cached_property
    def _times_features(self) -> Product:
        return features_on("cpu", self._rows, seeds=1).products(0, None)[0]


class SmoothedCosine(Cosine):
    """Of rows of Â · X, for TF-IDF features X. All of that can be far larger than X and Â."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, graph.features.tfidf)

    def block(self, rows: Array) -> Tensor:
        smoothed = self._smoothing @ self._products(self._smoothed(rows))
        return as_rows(smoothed.div_(torch.from_numpy(self.graph.smoothed_lengths)[:, None]))

    def pairs(self, ends: Array) -> Array:
        def cosines(some: Array) -> Array:
            nodes, places = np.unique(some, return_inverse=True)
            return _inner_products(self._smoothed(nodes), places)

        return _by_chunk(cosines, ends)

    @cached_property
    def _smoothing(self) -> SparseBlocks:
        return as_blocks(self.graph.normalised)

    def _smoothed(self, nodes: Array) -> csr_array:
        return unit_rows(self.graph.normalised[nodes] @ self._rows)


HEURISTICS: dict[str, Callable[[Graph], Heuristic]] = {
    "common_neighbours": partial(SharedNeighbours, weight=np.ones_like),
    # A common neighbour has one edge only where a node is paired with itself.
    "adamic_adar": partial(SharedNeighbours, weight=lambda degree: 1 / np.log(degree.clip(2))),
    "resource_allocation": partial(SharedNeighbours, weight=np.reciprocal),
    "degree_product": DegreeProduct,
    "three_steps": ThreeSteps,
    "pagerank": PageRank,
}
FEATURE_HEURISTICS: dict[str, Callable[[Graph], Heuristic]] = {
    "feature_cosine": lambda graph: Cosine(graph, unit_rows(graph.features.plain)),
    "smoothed_cosine": SmoothedCosine,
}


def common_neighbours(graph: Graph, ends: Array, *, as_twins: bool = False) -> tuple[Array, Array]:
    """Each one's pair, and itself. Only the smaller end's edges are read, so hubs cost nothing.

    With `as_twins`, one end links a node's source and the other its target: a path a → x → b.
    """
    small, large = np.where(graph.degrees[ends[0]] <= graph.degrees[ends[1]], ends, ends[::-1])
    pair, neighbour = graph.matrix[small].tocoo().coords
    other = graph.space.twin(neighbour) if as_twins else neighbour
    is_shared = graph.links(large[pair], other)
    return pair[is_shared], neighbour[is_shared]


def _by_chunk(score: Callable[[Array], Array], ends: Array) -> Array:
    chunks = np.array_split(ends, 1 + ends.shape[1] // PAIRS_AT_ONCE, axis=1)
    return np.concatenate(list(map(score, chunks))).astype(np.float32)


def _inner_products(matrix: csr_array, ends: Array) -> Array:
    return np.asarray(matrix[ends[0]].multiply(matrix[ends[1]]).sum(1, dtype=float))


def as_blocks(matrix: Any) -> SparseBlocks:
    return SparseBlocks.repeating(csr_array(matrix), 1, like=torch.zeros(()))


def as_columns(rows: Any) -> Tensor:
    """(1, columns, rows), dense: a sparse product is quickest along many right-hand sides."""
    return torch.from_numpy(rows.T.astype(np.float32).toarray("C"))[None]


def as_rows(columns: Tensor) -> Tensor:
    return columns[0].T.contiguous()
