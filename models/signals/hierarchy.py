"""A weighted graph at each of a Graph-CAE's levels, by algebraic multigrid. Free of PyTorch.

Each method gives a prolongation P (nodes, coarse nodes) whose rows are non-negative and sum to 1.
Unpooling is P, pooling is Pᵀ with its rows normalised, and the coarse graph is PᵀWP without its
diagonal. A node that nothing else covers, such as an isolated one, stays as a coarse node.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array


def aggregation(weights: csr_array, factor: float) -> csr_array:
    """In random order, a node becomes a seed if at most `factor` of its weight goes to seeds."""
    nodes = weights.shape[0]
    allowance, to_seeds = factor * weights.sum(1), np.zeros(nodes)
    is_seed = np.zeros(nodes, bool)
    for node in np.random.RandomState(0).permutation(nodes):  # a stream that NumPy has frozen
        if to_seeds[node] <= allowance[node]:
            is_seed[node] = True
            row = slice(weights.indptr[node], weights.indptr[node + 1])
            to_seeds[weights.indices[row]] += weights.data[row]
    pulls = _diagonal(~is_seed) @ weights + _diagonal(is_seed)
    return csr_array(pulls[:, is_seed])


def ruge_stuben(weights: csr_array, factor: float) -> csr_array:
    """`factor` is pyamg's θ: the share of a node's heaviest edge from which an edge is strong."""
    from pyamg.classical import interpolate, split
    from pyamg.strength import classical_strength_of_connection

    matrix = _for_pyamg(laplacian(weights))
    strong = classical_strength_of_connection(matrix, theta=factor)
    return csr_array(interpolate.direct_interpolation(matrix, strong, split.RS(strong)))


def smoothed_aggregation(weights: csr_array, factor: float) -> csr_array:
    """`factor` is pyamg's θ: an edge is strong from this share of its ends' mean degree."""
    from pyamg.aggregation import jacobi_prolongation_smoother, standard_aggregation
    from pyamg.strength import symmetric_strength_of_connection

    matrix = _for_pyamg(laplacian(weights))
    strong = symmetric_strength_of_connection(matrix, theta=factor)
    members = standard_aggregation(strong)[0].astype(float)
    # Local weighting needs no estimate of the spectral radius, which pyamg draws at random.
    return csr_array(jacobi_prolongation_smoother(matrix, members, strong, None, weighting="local"))


METHODS: dict[str, Callable[[csr_array, float], csr_array]] = {
    method.__name__: method for method in (aggregation, ruge_stuben, smoothed_aggregation)
}


def prolongation(weights: csr_array, method: str, factor: float) -> csr_array:
    """`weights` is symmetric and positive, with an empty diagonal."""
    nodes = weights.shape[0]
    shares = METHODS[method](weights, factor) if weights.nnz else csr_array((nodes, 0))
    shares.data = np.nan_to_num(shares.data, posinf=0).clip(min=0)
    shares.eliminate_zeros()
    uncovered = shares.sum(1) == 0
    parts = [shares[:, shares.sum(0) > 0], _diagonal(uncovered)[:, uncovered]]
    return rows_normalised(csr_array(sparse.hstack(parts)))


def coarse_graph(weights: csr_array, prolongation: csr_array) -> csr_array:
    product = csr_array(prolongation.T @ weights @ prolongation)
    return csr_array(sparse.triu(product, 1) + sparse.triu(product, 1).T)


def laplacian(weights: csr_array) -> csr_array:
    return csr_array(_diagonal(weights.sum(1)) - weights)


def rows_normalised(matrix: csr_array) -> csr_array:
    normalised = csr_array(_diagonal(1 / matrix.sum(1)) @ matrix)
    normalised.sort_indices()
    return normalised


def _diagonal(values: np.ndarray) -> csr_array:
    return csr_array(sparse.diags_array(values.astype(float)))


def _for_pyamg(matrix: csr_array) -> csr_array:
    places = (matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32))
    return csr_array((matrix.data.astype(float), *places), shape=matrix.shape)


Basis = tuple[np.ndarray, np.ndarray]  # a Laplacian's ascending eigenvalues, and U


@dataclass(frozen=True)
class Hierarchy:
    """Level 0 is the graph itself. Each level but the last has a convolution block and a pool."""

    graphs: list[csr_array]
    prolongations: list[csr_array] = field(default_factory=list)
    bases: list[Basis] = field(default_factory=list)  # empty for Chebyshev filters

    @property
    def sizes(self) -> list[int]:
        return [graph.shape[0] for graph in self.graphs]

    def coarsened(self, method: str, factor: float, levels: int) -> "Hierarchy":
        graphs, prolongations = self.graphs[:1], []
        for _ in range(levels):
            prolongations.append(prolongation(graphs[-1], method, factor))
            graphs.append(coarse_graph(graphs[-1], prolongations[-1]))
        return Hierarchy(graphs, prolongations, self.bases[:1])

    def diagonalised(self) -> "Hierarchy":
        """With a basis for each level that is filtered. Those it has are kept."""
        missing = self.graphs[len(self.bases) : max(len(self.prolongations), 1)]
        solved = (np.linalg.eigh(laplacian(graph).toarray()) for graph in missing)
        bases = [(values, vectors.astype(np.float32)) for values, vectors in solved]
        return Hierarchy(self.graphs, self.prolongations, self.bases + bases)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"level_sizes": np.array(self.sizes)}
        for level, matrix in enumerate(self.prolongations):
            arrays[f"prolongation{level}.values"] = matrix.data
            arrays[f"prolongation{level}.places"] = np.stack(matrix.tocoo().coords)
        for level, (values, vectors) in enumerate(self.bases):
            arrays |= {f"eigenvalues{level}": values, f"eigenvectors{level}": vectors}
        return arrays

    @classmethod
    def from_arrays(cls, graph: csr_array, arrays: Mapping[str, np.ndarray]) -> Self:
        graphs, prolongations, bases = [graph], [], []
        for level, coarse in enumerate(arrays["level_sizes"][1:]):
            values, places = (arrays[f"prolongation{level}.{p}"] for p in ("values", "places"))
            shape = (graphs[-1].shape[0], coarse)
            prolongations.append(csr_array((values, tuple(places)), shape=shape))
            graphs.append(coarse_graph(graphs[-1], prolongations[-1]))
            if f"eigenvalues{level}" in arrays:
                bases.append((arrays[f"eigenvalues{level}"], arrays[f"eigenvectors{level}"]))
        return cls(graphs, prolongations, bases)
