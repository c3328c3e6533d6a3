"""A known graph and its nodes' features, in the forms that scores are computed from."""

from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.sparse import csr_array, eye_array
from torch import Tensor

from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.models.ops.matrices import Array, adjacency_of, unit_rows
from edgenoise.noise.pairs import pack_unordered, unpack
from edgenoise.noise.spaces import PairSpace

SMOOTHED_ROWS = 1 << 14


class NodeFeatures:
    """A row for each vertex. Without a matrix each node is its own feature, so that a first layer
    is an embedding table. A node's two vertices get columns of their own, and so other weights.
    """

    def __init__(
        self,
        matrix: csr_array | None,
        space: PairSpace,
        idf: Array | None = None,
        identities: csr_array | None = None,
    ) -> None:
        """`idf` is a trained model's, or else is fitted. So are `identities`, where a new node's
        row is empty: it gets its code from its neighbours.
        """
        self.space, self.are_given = space, matrix is not None
        if idf is None and matrix is not None:
            holders = np.bincount(matrix.indices, minlength=matrix.shape[1])
            idf = 1 + np.log((1 + space.nodes) / (1 + holders))
        if identities is None:
            identities = eye_array(space.nodes, dtype=np.float32, format="csr")
        self.matrix, self.idf = matrix, idf
        self._of_nodes = identities if matrix is None else matrix
        self.plain = self._by_vertex(self._of_nodes)

    @cached_property
    def tfidf(self) -> csr_array:
        """With rows of length 1."""
        if self.idf is None:
            return self.plain
        weighted = self._of_nodes.copy()
        weighted.data *= self.idf[weighted.indices]
        return self._by_vertex(unit_rows(weighted))

    @cached_property
    def of_nodes(self) -> "NodeFeatures":
        return NodeFeatures(self.matrix, PairSpace(self.space.nodes), self.idf)

    def _by_vertex(self, matrix: csr_array) -> csr_array:
        copies = self.space.vertices // self.space.nodes
        return matrix if copies == 1 else csr_array(sparse.block_diag([matrix] * copies, "csr"))


class Graph:
    """Over the vertices of its `PairSpace`, which `nodes` counts."""

    def __init__(self, edges: Tensor, features: NodeFeatures) -> None:
        """`edges` is (edges,), packed and distinct."""
        self.edges, self.features, self.nodes = edges, features, features.space.vertices
        self.space = features.space

    @cached_property
    def matrix(self) -> csr_array:
        return adjacency_of(np.stack(unpack(self.edges.numpy())), self.nodes)

    @cached_property
    def degrees(self) -> Array:
        return np.diff(self.matrix.indptr)

    @cached_property
    def is_linked(self) -> Array:
        """Whether each vertex's node has an edge."""
        return np.asarray(self.degrees + self.degrees[self.space.twin(np.arange(self.nodes))] > 0)

    @cached_property
    def undirected(self) -> "Graph | None":
        """A directed graph without its directions."""
        if self.nodes == self.space.nodes:
            return None
        ends = np.stack(unpack(self.edges.numpy())) % self.space.nodes
        edges = np.unique(pack_unordered(*ends))
        return Graph(torch.from_numpy(edges), self.features.of_nodes)

    @cached_property
    def adjacency(self) -> Adjacency:
        return Adjacency(self.edges[None], self.nodes)

    @cached_property
    def normalised(self) -> csr_array:
        """The encoders' Â."""
        scales = (self.degrees + 1).astype(np.float32) ** -0.5
        matrix = csr_array(self.matrix + eye_array(self.nodes, dtype=np.float32))
        matrix.data *= np.repeat(scales, self.degrees + 1) * scales[matrix.indices]
        return matrix

    @cached_property
    def smoothed_lengths(self) -> Array:
        """The length of each row of Â · X for TF-IDF features X, which is never made whole."""
        blocks = range(0, self.nodes, SMOOTHED_ROWS)
        parts = (self.normalised[i : i + SMOOTHED_ROWS] @ self.features.tfidf for i in blocks)
        squares = np.concatenate([part.multiply(part).sum(1) for part in parts])
        return np.asarray(np.sqrt(squares.clip(1e-30)), np.float32)

    def links(self, first: Array, second: Array) -> Array:
        """Whether each pair is an edge. For a few pairs, SciPy would scan a hub's whole row."""
        pairs, edges = pack_unordered(first.astype(np.int64), second), self._sorted_edges
        return np.asarray(edges.take(edges.searchsorted(pairs), mode="clip") == pairs)

    @cached_property
    def _sorted_edges(self) -> Array:
        return np.sort(self.edges.numpy())
