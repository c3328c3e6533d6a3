"""What a pair's score can take straight from the graph and the features, beside its logit."""

from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, eye_array
from torch import Tensor

from edgenoise.models.features import Features, features_on
from edgenoise.models.sparse import SparseBlocks
from edgenoise.study.config.links import LinkModel
from edgenoise.study.data.dataset import Array, Dataset
from edgenoise.study.training.links.heuristics import chunks, cosines, neighbour_scores
from edgenoise.study.training.links.inputs import input_features, unit_rows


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

    count = 2

    def __init__(self, graph: csr_array, dataset: Dataset) -> None:
        scale = diags_array((np.diff(graph.indptr) + 1.0) ** -0.5)
        looped = graph + eye_array(graph.shape[0])
        self._smoothing = csr_array(scale @ looped @ scale, dtype=np.float32)
        self._features = input_features(dataset, tfidf=True)
        self._is_identity = dataset.features is None

    def at(self, pairs: Array) -> Array:
        smoothed = np.concatenate(list(map(self._smoothed_cosines, chunks(pairs))))
        return np.stack([cosines(self._features, pairs), smoothed], 1)

    def add_to(self, block: Array, rows: slice, weights: Array) -> None:
        if self._is_identity:  # only nodes within two steps of each other are alike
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
        smoothing = SparseBlocks.repeating(self._smoothing, 1, like=scales)
        return features_on("cpu", self._features, seeds=1), smoothing, scales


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


def _add_sparse(block: Array, values: csr_array) -> None:
    starts = np.arange(0, block.size, block.shape[1]).repeat(np.diff(values.indptr))
    np.add.at(block.reshape(-1), starts + values.indices, values.data.astype(block.dtype))


def term_kinds(model: LinkModel) -> tuple[type[Terms], ...]:
    """In the order of their weights."""
    wanted: dict[type[Terms], bool] = {
        Structure: model.structure,
        Similarity: model.similarity,
        Isolation: model.isolation,
    }
    return tuple(kind for kind, is_wanted in wanted.items() if is_wanted)
