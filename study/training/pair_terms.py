"""What a pair's score can take straight from the graph and the features, beside its logit."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from edgenoise.models.features import is_dense
from edgenoise.study.config.links import LinkModel
from edgenoise.study.data.dataset import Array, Dataset
from edgenoise.study.training.heuristics import chunks, cosines, neighbour_scores
from edgenoise.study.training.link_inputs import input_features, unit_rows


class Terms(Protocol):
    count: int

    def __init__(self, graph: csr_array, dataset: Dataset) -> None: ...

    def at(self, pairs: Array) -> Array:
        """(pairs, count) from (2, pairs)."""

    def add_to(self, block: Array, rows: slice, weights: Array) -> None:
        """Add the weighted terms of these nodes against all nodes."""


class Structure:
    """Common neighbours, resource allocation and degree, each compressed."""

    count = 3

    def __init__(self, graph: csr_array, dataset: Dataset) -> None:
        self._graph, self._degrees = graph, np.diff(graph.indptr)

    def at(self, pairs: Array) -> Array:
        scores = neighbour_scores(self._graph, pairs)
        shared = np.log1p(scores["common_neighbours"]), np.sqrt(scores["resource_allocation"])
        return np.stack([*shared, np.log1p(self._degrees[pairs]).sum(0)], 1)

    def add_to(self, block: Array, rows: slice, weights: Array) -> None:
        graph = self._graph
        common = graph[rows] @ graph
        allocated = graph[rows] @ diags_array(1 / self._degrees.clip(1)) @ graph
        shared = (weights[0] * common.log1p() + weights[1] * allocated.sqrt()).tocoo()
        sizes = (weights[2] * np.log1p(self._degrees)).astype(np.float32)
        block[shared.coords] += shared.data
        block += sizes[rows, None]
        block += sizes


class Similarity:
    """The cosine of two nodes' features X, and that of their neighbourhoods' features Â · X."""

    count = 2

    def __init__(self, graph: csr_array, dataset: Dataset) -> None:
        scale = diags_array((np.diff(graph.indptr) + 1.0) ** -0.5)
        looped = graph + eye_array(graph.shape[0])
        self._smoothing = csr_array(scale @ looped @ scale, dtype=np.float32)
        self._features = input_features(dataset, tfidf=True)

    def at(self, pairs: Array) -> Array:
        smoothed = np.concatenate(list(map(self._smoothed_cosines, chunks(pairs))))
        return np.stack([cosines(self._features, pairs), smoothed], 1)

    def add_to(self, block: Array, rows: slice, weights: Array) -> None:
        for matrix, weight in zip(self._unit_rows, weights, strict=True):
            products = np.float32(weight) * matrix[rows] @ matrix.T
            block += products if isinstance(products, np.ndarray) else products.toarray()

    def _smoothed_cosines(self, pairs: Array) -> Array:
        """Smooths only these pairs' nodes: all of Â · X can be far larger than X."""
        nodes, places = np.unique(pairs, return_inverse=True)
        return cosines(self._smoothing[nodes] @ self._features, places)

    @cached_property
    def _unit_rows(self) -> list[Any]:
        both = map(unit_rows, (self._features, self._smoothing @ self._features))
        return [matrix.toarray() if is_dense(matrix) else matrix for matrix in both]


class Isolation:
    """How many of the two nodes have no known edge."""

    count = 1

    def __init__(self, graph: csr_array, dataset: Dataset) -> None:
        self._is_alone = (np.diff(graph.indptr) == 0).astype(np.float32)

    def at(self, pairs: Array) -> Array:
        return np.asarray(self._is_alone[pairs].sum(0)[:, None])

    def add_to(self, block: Array, rows: slice, weights: Array) -> None:
        added = np.float32(weights[0]) * self._is_alone
        block += added[rows, None]
        block += added


def term_kinds(model: LinkModel) -> tuple[type[Terms], ...]:
    """In the order of their weights."""
    wanted: dict[type[Terms], bool] = {
        Structure: model.structure,
        Similarity: model.similarity,
        Isolation: model.isolation,
    }
    return tuple(kind for kind, is_wanted in wanted.items() if is_wanted)
