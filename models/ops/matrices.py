"""Graphs and features as SciPy matrices. Free of PyTorch."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Array = NDArray[Any]


def adjacency_of(edges: Array, nodes: int, weights: Array | None = None) -> csr_array:
    """The symmetric matrix of (2, edges), with float32 ones unless weights are given."""
    values = np.ones(edges.shape[1], np.float32) if weights is None else weights
    places = tuple(np.concatenate([edges, edges[::-1]], 1))
    graph = csr_array((np.tile(values, 2), places), shape=(nodes, nodes))
    graph.sort_indices()
    return graph


def unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.multiply(matrix).sum(1)).clip(1e-30)
    values = matrix.data / np.repeat(lengths, np.diff(matrix.indptr))
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def named_under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def packed_arrays(arrays: dict[str, Array]) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()
