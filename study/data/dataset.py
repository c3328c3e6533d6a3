"""The parsed data that every trial of a cell shares."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Dataset:
    ids: list[str]  # each node's name, as the user typed it
    edges: Array  # (2, edges) int64: the higher node, then the lower; distinct and sorted
    features: csr_array | None = None  # (nodes, features) float32
    notes: tuple[str, ...] = field(default=())  # what loading dropped, merged or made up

    @property
    def nodes(self) -> int:
        return len(self.ids)

    @property
    def edge_count(self) -> int:
        return int(self.edges.shape[1])

    def without_samples(self) -> Self:
        return self

    def counts(self) -> dict[str, Any]:
        features = 0 if self.features is None else self.features.shape[1]
        sizes = {"nodes": self.nodes, "edges": self.edge_count, "features": features}
        return sizes | {"hash": self.digest, "notes": self.notes}

    def describe(self) -> str:
        features = "no" if self.features is None else f"{self.features.shape[1]:,}"
        return f"{self.nodes:,} nodes, {self.edge_count:,} edges, {features} features"

    @cached_property
    def digest(self) -> str:
        """A hash of the content, whatever file it came from."""
        sha = hashlib.sha256()
        for name, array in self._arrays().items():
            sha.update(f"{name}{array.shape}".encode())
            sha.update(np.ascontiguousarray(array).data)
        return sha.hexdigest()[:16]

    def save(self, file: BinaryIO) -> None:
        np.savez(file, allow_pickle=False, notes=np.array(self.notes, str), **self._arrays())

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            features = None
            if "feature_values" in saved:
                parts = (saved[f"feature_{part}"] for part in ("values", "columns", "offsets"))
                features = csr_array(tuple(parts), shape=tuple(saved["feature_shape"]))
            ids = saved["ids"].tobytes().decode().split("\0")
            return cls(ids, saved["edges"], features, tuple(saved["notes"].tolist()))

    def _arrays(self) -> dict[str, Array]:
        # One long id would set the width of every entry in an array of strings.
        arrays = {"ids": np.frombuffer("\0".join(self.ids).encode(), np.uint8), "edges": self.edges}
        if self.features is not None:
            arrays["feature_values"] = self.features.data
            arrays["feature_columns"] = self.features.indices.astype(np.int64)
            arrays["feature_offsets"] = self.features.indptr.astype(np.int64)
            arrays["feature_shape"] = np.array(self.features.shape)
        return arrays


def simple_edges(sources: Array, targets: Array) -> tuple[Array, tuple[str, ...]]:
    """Undirected, distinct edges without loops, and notes on what that left out."""
    high = np.maximum(sources, targets).astype(np.int64)
    low = np.minimum(sources, targets).astype(np.int64)
    pairs = np.sort((high << 32 | low)[high != low])
    distinct = pairs[np.diff(pairs, prepend=-1) != 0]
    counts = {
        "self-loops dropped": len(high) - len(pairs),
        "repeated or reversed edges merged": len(pairs) - len(distinct),
    }
    notes = tuple(f"{what}: {count:,}" for what, count in counts.items() if count)
    return np.stack([distinct >> 32, distinct & 0xFFFFFFFF]), notes


def feature_matrix(values: Any) -> csr_array:
    """Any dense or sparse matrix in the one form that is stored and hashed."""
    matrix = csr_array(values, dtype=np.float32, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def numbered(nodes: int) -> list[str]:
    return [str(node) for node in range(nodes)]
