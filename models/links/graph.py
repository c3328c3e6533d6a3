"""A known graph and its nodes' features, in the forms that scores are computed from."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array
from torch import Tensor

from edgenoise.models.ops.matrices import Array, adjacency_of, unit_rows
from edgenoise.models.ops.sparse import Adjacency
from edgenoise.noise.pairs import unpack

SMOOTHED_ROWS = 1 << 14


class NodeFeatures:
    """Without a matrix each node is its own feature, so a first layer is an embedding table."""

    def __init__(
        self,
        matrix: csr_array | None,
        nodes: int,
        idf: Array | None = None,
        trained_nodes: int | None = None,
    ) -> None:
        """`idf` is a trained model's, or else is fitted. A node past `trained_nodes` has no row
        in an embedding table, and gets its code from its neighbours.
        """
        self.are_given = matrix is not None
        self.plain = (
            eye_array(nodes, trained_nodes or nodes, dtype=np.float32, format="csr")
            if matrix is None
            else matrix
        )
        if idf is None and matrix is not None:
            holders = np.bincount(matrix.indices, minlength=matrix.shape[1])
            idf = 1 + np.log((1 + nodes) / (1 + holders))
        self.idf = idf

    @cached_property
    def tfidf(self) -> csr_array:
        """With rows of length 1."""
        if self.idf is None:
            return self.plain
        weighted = self.plain.copy()
        weighted.data *= self.idf[weighted.indices]
        return unit_rows(weighted)


class Graph:
    def __init__(self, edges: Tensor, features: NodeFeatures) -> None:
        """`edges` is (edges,), packed and distinct."""
        self.edges, self.features, self.nodes = edges, features, features.plain.shape[0]

    @cached_property
    def matrix(self) -> csr_array:
        return adjacency_of(np.stack(unpack(self.edges.numpy())), self.nodes)

    @cached_property
    def degrees(self) -> Array:
        return np.diff(self.matrix.indptr)

    @cached_property
    def rows(self) -> tuple[Array, Array]:
        """Where each node's neighbours start, and the neighbours, as the kernels take them."""
        return self.matrix.indptr.astype(np.int64), self.matrix.indices.astype(np.int32)

    @cached_property
    def adjacency(self) -> Adjacency:
        return Adjacency(self.edges[None], self.nodes)

    @cached_property
    def normalised(self) -> csr_array:
        """The encoders' Â."""
        blocks = self.adjacency.normalised
        parts = (blocks.values[0].numpy(), blocks.columns.numpy(), blocks.offsets.numpy())
        return csr_array(parts, shape=self.matrix.shape)

    @cached_property
    def smoothed_lengths(self) -> Array:
        """The length of each row of Â · X for TF-IDF features X, which is never made whole."""
        blocks = range(0, self.nodes, SMOOTHED_ROWS)
        parts = (self.normalised[i : i + SMOOTHED_ROWS] @ self.features.tfidf for i in blocks)
        squares = np.concatenate([part.multiply(part).sum(1) for part in parts])
        return np.asarray(np.sqrt(squares.clip(1e-30)), np.float32)
