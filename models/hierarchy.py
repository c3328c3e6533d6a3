"""A graph at each of a Graph-CAE's levels, as plain arrays. Free of PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from edgenoise.models.coarsening import coarse_graph, laplacian, prolongation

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
