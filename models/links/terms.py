"""What a pair's score can take straight from the graph and the features, beside its logit."""

from functools import cache, cached_property
from typing import ClassVar, Protocol

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.models.links.features import Features, features_on
from edgenoise.models.links.graph import Graph
from edgenoise.models.ops.matrices import Array, unit_rows
from edgenoise.models.ops.sparse import SparseBlocks


class Terms(Protocol):
    NAMES: ClassVar[tuple[str, ...]]

    def __init__(self, graph: Graph) -> None: ...

    def at(self, pairs: Array) -> Array:
        """(pairs, terms) from (2, pairs)."""

    def add_to(self, block: Array, rows: slice, weights: Array) -> None:
        """Add the weighted terms of these nodes against all nodes."""


class Structure:
    """Common neighbours, resource allocation and degree, each compressed."""

    NAMES: ClassVar[tuple[str, ...]] = ("common_neighbours", "resource_allocation", "degrees")

    def __init__(self, graph: Graph) -> None:
        self._graph, self._degrees = graph.matrix, graph.degrees

    def at(self, pairs: Array) -> Array:
        scores = neighbour_scores(self._graph, pairs)
        shared = np.log1p(scores["common_neighbours"]), np.sqrt(scores["resource_allocation"])
        return np.stack([*shared, np.log1p(self._degrees[pairs]).sum(0)], 1)

    def add_to(self, block: Array, rows: slice, weights: Array) -> None:
        graph, shares = self._graph, self._graph[rows]
        common = shares @ graph
        shares.data = shares.data / self._degrees[shares.indices].astype(np.float32)
        allocated = shares @ graph
        # On the values alone: a sparse matrix's own functions would first sort its entries.
        common.data = np.float32(weights[0]) * np.log1p(common.data)
        allocated.data = np.float32(weights[1]) * np.sqrt(allocated.data)
        _add_sparse(block, common)
        _add_sparse(block, allocated)
        sizes = (weights[2] * np.log1p(self._degrees)).astype(np.float32)
        block += sizes[rows, None]
        block += sizes


class Similarity:
    """The cosine of two nodes' features X, and that of their neighbourhoods' features Â · X."""

    NAMES: ClassVar[tuple[str, ...]] = ("cosine", "smoothed_cosine")

    def __init__(self, graph: Graph) -> None:
        self._graph, self._features = graph, graph.features.tfidf
        self._smoothing = graph.normalised

    def at(self, pairs: Array) -> Array:
        smoothed = np.concatenate(list(map(self._smoothed_cosines, chunks(pairs))))
        return np.stack([cosines(self._features, pairs), smoothed], 1)

    def add_to(self, block: Array, rows: slice, weights: Array) -> None:
        if (
            not self._graph.features.are_given
        ):  # only nodes within two steps of each other are alike
            _add_sparse(block, self._features[rows] * weights[0])
            around, all_around = self._neighbourhoods
            _add_sparse(block, (around[rows] * weights[1]) @ all_around)
            return
        # As Â · (X · …): each row then costs the entries of X and Â, not the far more of Â · X.
        features, smoothing, scales = self._factors
        own, around = self._features[rows], self._smoothing[rows] @ self._features
        columns = (torch.from_numpy(x.T.toarray("C"))[None] for x in (own, unit_rows(around)))
        near, far = (
            features.project(each.mul_(weight), 0, None)
            for each, weight in zip(columns, weights, strict=True)
        )
        torch.from_numpy(block).add_(near.addcmul_(smoothing @ far, scales)[0].T)

    def _smoothed_cosines(self, pairs: Array) -> Array:
        """Smooths only these pairs' nodes: all of Â · X can be far larger than X."""
        nodes, places = np.unique(pairs, return_inverse=True)
        return cosines(self._smoothing[nodes] @ self._features, places)

    @cached_property
    def _neighbourhoods(self) -> tuple[csr_array, csr_array]:
        """Â with rows of length 1, and its transpose."""
        around = unit_rows(self._smoothing)
        return around, csr_array(around.T)

    @cached_property
    def _factors(self) -> tuple[Features, SparseBlocks, Tensor]:
        """X, whose rows have length 1, Â, and 1 over the length of each row of Â · X."""
        nodes = np.arange(self._features.shape[0])[None]
        parts = (self._smoothing[some[0]] @ self._features for some in chunks(nodes))
        squares = np.concatenate([part.multiply(part).sum(1) for part in parts])
        scales = torch.from_numpy(squares).clamp(min=1e-30).rsqrt()[:, None]
        return features_on("cpu", self._features, seeds=1), self._graph.adjacency.normalised, scales


class Isolation:
    """How many of the two nodes have no known edge."""

    NAMES: ClassVar[tuple[str, ...]] = ("isolation",)

    def __init__(self, graph: Graph) -> None:
        self._is_alone = (graph.degrees == 0).astype(np.float32)

    def at(self, pairs: Array) -> Array:
        return np.asarray(self._is_alone[pairs].sum(0)[:, None])

    def add_to(self, block: Array, rows: slice, weights: Array) -> None:
        added = np.float32(weights[0]) * self._is_alone
        block += added[rows, None]
        block += added


TERMS: dict[str, type[Terms]] = {  # by their keys in a model's settings
    "structure": Structure,
    "similarity": Similarity,
    "isolation": Isolation,
}


class Pairs:
    """Node pairs on a graph. Their terms are kept, since training scores the same pairs often."""

    def __init__(self, graph: Graph, ends: Array) -> None:
        """`ends` is (2, pairs)."""
        self.ends = ends
        self.terms = cache(lambda kind: kind(graph).at(ends))


def _add_sparse(block: Array, values: csr_array) -> None:
    starts = np.arange(0, block.size, block.shape[1]).repeat(np.diff(values.indptr))
    np.add.at(block.reshape(-1), starts + values.indices, values.data.astype(block.dtype))


PAIRS_AT_ONCE = 1 << 14  # bounds the memory of the gathered neighbour and feature rows


def cosines(features: csr_array, pairs: Array) -> Array:
    precise = features.astype(np.float64)
    norms = np.sqrt(precise.multiply(precise).sum(1))
    dots = np.concatenate([precise[a].multiply(precise[b]).sum(1) for a, b in chunks(pairs)])
    return np.asarray(dots / np.maximum(norms[pairs].prod(0), np.finfo(float).tiny))


def neighbour_scores(graph: csr_array, pairs: Array) -> dict[str, Array]:
    parts = [_shared_neighbours(graph, chunk) for chunk in chunks(pairs)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def chunks(pairs: Array) -> list[Array]:
    return np.array_split(pairs, -(-pairs.shape[1] // PAIRS_AT_ONCE), axis=1)


def _shared_neighbours(graph: csr_array, pairs: Array) -> dict[str, Array]:
    """Walks the neighbours of each pair's smaller end, so that a hub costs nothing."""
    degrees = np.diff(graph.indptr)
    small, large = np.where(degrees[pairs[0]] <= degrees[pairs[1]], pairs, pairs[::-1])
    pair, neighbour = graph[small].tocoo().coords
    shared = graph[large[pair], neighbour] != 0 if len(pair) else np.zeros(0, bool)
    pair, degree = pair[shared], degrees[neighbour[shared]]
    weights = {
        "common_neighbours": None,
        "adamic_adar": 1 / np.log(degree.clip(2)),  # less only where a node is paired with itself
        "resource_allocation": 1 / degree,
    }
    return {name: np.bincount(pair, weight, len(small)) for name, weight in weights.items()}
