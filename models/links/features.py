"""Node features as the first layer sees them: X · W, with dropout on X."""

from functools import partial
from typing import Protocol

import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.models.ops.kernels import PLAIN, Kernels
from edgenoise.models.ops.sparse import Product, SparseBlocks
from edgenoise.noise.draws import Draws

DENSE_FROM = 0.25  # the share of non-zeros from which a dense product is the faster one


class Features(Protocol):
    width: int

    def products(self, dropout: float, draws: Draws | None) -> tuple[Product, Product]:
        """X · and Xᵀ ·, for (seeds, width, k) and (seeds, nodes, k). Without draws, X is whole."""

    def dense(self) -> Tensor:
        """(nodes, width), for an encoder that takes nothing else."""


def is_dense(matrix: csr_array) -> bool:
    return matrix.nnz >= DENSE_FROM * matrix.shape[0] * matrix.shape[1]


def features_on(
    device: torch.device | str, matrix: csr_array, seeds: int, kernels: Kernels = PLAIN
) -> Features:
    if is_dense(matrix):
        return DenseFeatures(torch.as_tensor(matrix.toarray(), device=device))
    return SparseFeatures(matrix, seeds, device, kernels)


class DenseFeatures:
    def __init__(self, matrix: Tensor) -> None:
        self.width = matrix.size(1)
        self._matrix = matrix

    def products(self, dropout: float, draws: Draws | None) -> tuple[Product, Product]:
        matrix = self._matrix
        if dropout and draws:
            matrix = matrix * draws.dropout_mask(dropout, *matrix.shape)
        return partial(_times, matrix), partial(_times, matrix.mT)

    def dense(self) -> Tensor:
        return self._matrix


def _times(matrix: Tensor, by_seed: Tensor) -> Tensor:
    return matrix.expand(len(by_seed), -1, -1).bmm(by_seed)


class SparseFeatures:
    def __init__(
        self, matrix: csr_array, seeds: int, device: torch.device | str, kernels: Kernels = PLAIN
    ) -> None:
        self.width, self._source, self._product = matrix.shape[1], matrix, kernels.sparse_product
        self._dense: Tensor | None = None
        like = torch.tensor(matrix.data[:0], device=device)
        self._matrix = SparseBlocks.repeating(matrix, seeds, like)
        self._transpose = SparseBlocks.repeating(csr_array(matrix.T), seeds, like)
        self._by_column = torch.tensor(matrix.indices.argsort(kind="stable"), device=device)

    def products(self, dropout: float, draws: Draws | None) -> tuple[Product, Product]:
        matrix, transpose = self._matrix, self._transpose
        if dropout and draws:
            values = matrix.values * draws.dropout_mask(dropout, matrix.values.size(1))
            matrix = matrix.with_values(values)
            transpose = transpose.with_values(values.index_select(1, self._by_column))
        return partial(self._product, matrix), partial(self._product, transpose)

    def dense(self) -> Tensor:
        if self._dense is None:
            self._dense = torch.as_tensor(self._source.toarray(), device=self._by_column.device)
        return self._dense
