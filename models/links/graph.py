"""A known graph and its nodes' features, in the forms that scores are computed from."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array
from torch import Tensor

from edgenoise.models.ops.matrices import Array, adjacency_of, unit_rows
from edgenoise.models.ops.sparse import Adjacency
from edgenoise.noise.pairs import unpack


class NodeFeatures:
    """Without a matrix each node is its own feature, so a first layer is an embedding table."""

    def __init__(self, matrix: csr_array | None, nodes: int, idf: Array | None = None) -> None:
        """`idf` is a trained model's. Without it, it is fitted to the matrix."""
        self.are_given = matrix is not None
        self.plain = eye_array(nodes, dtype=np.float32, format="csr") if matrix is None else matrix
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
    def adjacency(self) -> Adjacency:
        return Adjacency(self.edges[None], self.nodes)

    @cached_property
    def normalised(self) -> csr_array:
        """The encoders' Â."""
        blocks = self.adjacency.normalised
        parts = (blocks.values[0].numpy(), blocks.columns.numpy(), blocks.offsets.numpy())
        return csr_array(parts, shape=self.matrix.shape)
