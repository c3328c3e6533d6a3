"""The parsed data that every trial of a cell shares."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Array = NDArray[Any]

_OPTIONAL_ARRAYS = ("weights", "times", "roles", "positions")


class Signals(NamedTuple):
    values: Array  # (samples, nodes, channels); NaN where a reading is missing
    unit: float = 1.0  # what a stored 1 stands for, so that images can stay bytes
    own_test: int = 0  # this many samples at the end are the data's own test set
    standardise: bool = True
    by_position: bool = True  # whether the nodes are in the order of the source's columns


@dataclass(frozen=True, eq=False)
class Dataset:
    ids: list[str]  # each node's name, as the user typed it
    edges: Array  # (2, edges) int64: the higher node, then the lower; distinct and sorted
    features: csr_array | None = None  # (nodes, features) float32
    weights: Array | None = None  # (edges,) positive; read only with signals
    times: Array | None = None  # (edges,) if the latest edges are the ones held out
    roles: Array | None = None  # (edges,) if the user says which are held out
    signals: Signals | None = None
    positions: Array | None = None  # (nodes, 2), for drawing
    notes: tuple[str, ...] = ()  # what loading dropped, merged or made up
    # What is worked out from the data and reaches workers with it, such as eigenbases. Never saved.
    derived: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def nodes(self) -> int:
        return len(self.ids)

    @property
    def edge_count(self) -> int:
        return int(self.edges.shape[1])

    def adjacency(self) -> csr_array:
        """The symmetric matrix of weights."""
        weights = np.ones(self.edge_count) if self.weights is None else self.weights
        return adjacency_of(self.edges, self.nodes, weights)

    def without_samples(self) -> Self:
        if self.signals is None:
            return self
        return replace(self, signals=self.signals._replace(values=self.signals.values[:0]))

    def counts(self) -> dict[str, Any]:
        sizes = {"nodes": self.nodes, "edges": self.edge_count}
        if self.signals is not None:
            samples, _, channels = self.signals.values.shape
            sizes |= {"samples": samples, "channels": channels}
        else:
            sizes["features"] = 0 if self.features is None else self.features.shape[1]
        return sizes

    def describe(self) -> str:
        counted = (
            (count, what[:-1] if count == 1 else what) for what, count in self.counts().items()
        )
        return ", ".join(f"{count:,} {what}" if count else f"no {what}" for count, what in counted)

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
            fields: dict[str, Any] = {name: saved.get(name) for name in _OPTIONAL_ARRAYS}
            if "feature_values" in saved:
                parts = (saved[f"feature_{part}"] for part in ("values", "columns", "offsets"))
                fields["features"] = csr_array(tuple(parts), shape=tuple(saved["feature_shape"]))
            if "signal_values" in saved:
                details = (saved[f"signal_{name}"].item() for name in Signals._fields[1:])
                fields["signals"] = Signals(saved["signal_values"], *details)
            ids = saved["ids"].tobytes().decode().split("\0")
            return cls(ids, saved["edges"], notes=tuple(saved["notes"].tolist()), **fields)

    def _arrays(self) -> dict[str, Array]:
        # One long id would set the width of every entry in an array of strings.
        arrays = {"ids": np.frombuffer("\0".join(self.ids).encode(), np.uint8), "edges": self.edges}
        arrays |= {n: getattr(self, n) for n in _OPTIONAL_ARRAYS if getattr(self, n) is not None}
        if self.features is not None:
            arrays["feature_values"] = self.features.data
            arrays["feature_columns"] = self.features.indices.astype(np.int64)
            arrays["feature_offsets"] = self.features.indptr.astype(np.int64)
            arrays["feature_shape"] = np.array(self.features.shape)
        if self.signals is not None:
            arrays |= {f"signal_{k}": np.asarray(v) for k, v in self.signals._asdict().items()}
        return arrays


def adjacency_of(edges: Array, nodes: int, weights: Array | None = None) -> csr_array:
    """The symmetric matrix of (2, edges), with float32 ones unless weights are given."""
    values = np.ones(edges.shape[1], np.float32) if weights is None else weights
    places = tuple(np.concatenate([edges, edges[::-1]], 1))
    graph = csr_array((np.tile(values, 2), places), shape=(nodes, nodes))
    graph.sort_indices()
    return graph


def simple_edges(sources: Array, targets: Array) -> tuple[Array, Array, tuple[str, ...]]:
    """Undirected, distinct edges without loops; where each listed pair went, or −1; and notes."""
    high = np.maximum(sources, targets).astype(np.int64)
    low = np.minimum(sources, targets).astype(np.int64)
    is_edge = high != low
    distinct, merged_into = np.unique((high << 32 | low)[is_edge], return_inverse=True)
    places = np.full(len(high), -1)
    places[is_edge] = merged_into
    notes = counted_notes(
        {
            "self-loops dropped": len(high) - len(merged_into),
            "repeated or reversed edges merged": len(merged_into) - len(distinct),
        }
    )
    return np.stack([distinct >> 32, distinct & 0xFFFFFFFF]), places, notes


def counted_notes(counts: dict[str, Any]) -> tuple[str, ...]:
    return tuple(f"{what}: {count:,}" for what, count in counts.items() if count)


def feature_matrix(values: Any) -> csr_array:
    """Any dense or sparse matrix in the one form that is stored and hashed."""
    matrix = csr_array(values, dtype=np.float32, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def numbered(nodes: int) -> list[str]:
    return [str(node) for node in range(nodes)]
