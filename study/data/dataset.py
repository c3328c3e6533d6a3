"""The parsed data that every trial of a cell shares: a graph, with features or with signals."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from edgenoise.models.ops.matrices import Array, adjacency_of
from edgenoise.noise.pairs import pack, unpack
from edgenoise.noise.spaces import Ordered, PairSpace, TwoSided
from edgenoise.study.data.feature_transform import FeatureTransform

POOL, VAL, TEST = 0, 1, 2  # an edge's role; what is not fixed is drawn from the pool
_LINK_ARRAYS = ("times", "roles", "val_negatives", "test_negatives")


class Signals(NamedTuple):
    values: Array  # (samples, nodes, channels); NaN where a reading is missing
    unit: float = 1.0  # what a stored 1 stands for, so that images can stay bytes
    own_test: int = 0  # this many samples at the end are the data's own test set
    standardise: bool = True
    by_position: bool = True  # whether the nodes are in the order of the source's columns


@dataclass(frozen=True, eq=False)
class Dataset(ABC):
    ids: list[str]  # each node's name, as the user typed it
    edges: Array  # (2, edges) int64: the higher node, then the lower; distinct and sorted
    notes: tuple[str, ...] = field(default=(), kw_only=True)  # what loading dropped or merged

    @property
    def nodes(self) -> int:
        return len(self.ids)

    @property
    def edge_count(self) -> int:
        return int(self.edges.shape[1])

    @property
    def space(self) -> PairSpace:
        return PairSpace(self.nodes)

    def counts(self) -> dict[str, int]:
        return {"nodes": self.nodes, "edges": self.edge_count}

    def for_saved_model(self) -> Self:
        """The part that a model needs in order to be used."""
        return self

    @cached_property
    def digest(self) -> str:
        """A hash of the content, whatever file it came from."""
        sha = hashlib.sha256()
        for name, array in self._content().items():
            sha.update(f"{name}{array.shape}".encode())
            sha.update(np.ascontiguousarray(array).data)
        return sha.hexdigest()[:16]

    def save(self, file: BinaryIO) -> None:
        np.savez(file, allow_pickle=False, **self._descriptions(), **self._content())

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            ids, notes = saved["ids"].tobytes().decode().split("\0"), tuple(saved["notes"].tolist())
            return cls(ids, saved["edges"], notes=notes, **cls._fields_from(saved))

    def _descriptions(self) -> dict[str, Array]:
        """What is saved but is no part of the digest."""
        return {"notes": np.array(self.notes, str)}

    def _content(self) -> dict[str, Array]:
        # One long id would set the width of every entry in an array of strings.
        ids = np.frombuffer("\0".join(self.ids).encode(), np.uint8)
        own = {name: array for name, array in self._arrays().items() if array is not None}
        return {"ids": ids, "edges": self.edges} | own

    @abstractmethod
    def _arrays(self) -> Mapping[str, Array | None]: ...

    @staticmethod
    @abstractmethod
    def _fields_from(saved: Mapping[str, Array]) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class LinkData(Dataset):
    features: csr_array | None = None  # (nodes, features) float32
    times: Array | None = None  # (edges,) if the latest edges are the ones held out
    roles: Array | None = None  # (edges,) if the user says which are held out
    # Non-edges that the user gives: (k, 2) for all held-out edges, or (edges, k, 2) for each.
    val_negatives: Array | None = None
    test_negatives: Array | None = None
    first_target: int | None = None  # in a two-sided graph, whose sources come first
    directed: bool = False  # then `edges` join vertices, of which each node has two
    feature_transform: FeatureTransform | None = None  # how a table became `features`

    def counts(self) -> dict[str, int]:
        width = 0 if self.features is None else self.features.shape[1]
        kinds = {"sources": self.first_target or 0, "directed": int(self.directed)}
        return super().counts() | {"features": width} | {k: n for k, n in kinds.items() if n}

    @property
    def space(self) -> PairSpace:
        if self.directed:
            return Ordered(self.nodes)
        return TwoSided(self.nodes, self.first_target) if self.first_target else super().space

    def ids_of(self, side: range) -> pd.Index:
        """Of `space.sources` or `space.targets`. Two sides may use the same ids."""
        start = side.start % self.nodes
        return pd.Index(self.ids[start : start + len(side)], dtype=str)

    @property
    def known_edges(self) -> Array:
        """All but the test edges that the user gave, which a saved model never sees."""
        return self.edges if self.roles is None else self.edges[:, self.roles != TEST]

    def for_saved_model(self) -> Self:
        unset: dict[str, Any] = dict.fromkeys(_LINK_ARRAYS)
        return replace(self, edges=self.known_edges, **unset)

    def _descriptions(self) -> dict[str, Array]:
        text = self.feature_transform.model_dump_json() if self.feature_transform else ""
        return super()._descriptions() | {
            "feature_transform": np.frombuffer(text.encode(), np.uint8)
        }

    def _arrays(self) -> dict[str, Array | None]:
        arrays = {name: getattr(self, name) for name in _LINK_ARRAYS}
        if self.first_target or self.directed:
            arrays["kind"] = np.array([self.first_target or 0, self.directed])
        if self.features is not None:
            arrays["feature_values"] = self.features.data
            arrays["feature_columns"] = self.features.indices.astype(np.int64)
            arrays["feature_offsets"] = self.features.indptr.astype(np.int64)
            arrays["feature_shape"] = np.array(self.features.shape)
        return arrays

    @staticmethod
    def _fields_from(saved: Mapping[str, Array]) -> dict[str, Any]:
        fields: dict[str, Any] = {name: saved.get(name) for name in _LINK_ARRAYS}
        if "kind" in saved:
            first_target, directed = saved["kind"].tolist()
            fields |= {"first_target": first_target or None, "directed": bool(directed)}
        if text := bytes(saved.get("feature_transform", b"")):
            fields["feature_transform"] = FeatureTransform.model_validate_json(text)
        if "feature_values" in saved:
            parts = (saved[f"feature_{part}"] for part in ("values", "columns", "offsets"))
            fields["features"] = csr_array(tuple(parts), shape=tuple(saved["feature_shape"]))
        return fields


@dataclass(frozen=True, eq=False)
class SignalData(Dataset):
    signals: Signals
    weights: Array | None = None  # (edges,) positive
    positions: Array | None = None  # (nodes, 2), for drawing
    times: Array | None = None  # (samples,) ascending; dates are microseconds since 1970

    @property
    def channels(self) -> int:
        return int(self.signals.values.shape[2])

    def counts(self) -> dict[str, int]:
        return super().counts() | {"samples": len(self.signals.values), "channels": self.channels}

    def adjacency(self) -> csr_array:
        """The symmetric matrix of weights."""
        weights = np.ones(self.edge_count) if self.weights is None else self.weights
        return adjacency_of(self.edges, self.nodes, weights)

    def for_saved_model(self) -> Self:
        signals = self.signals._replace(values=self.signals.values[:0])
        return replace(self, signals=signals, times=None)

    def _arrays(self) -> dict[str, Array | None]:
        signals = {f"signal_{k}": np.asarray(v) for k, v in self.signals._asdict().items()}
        return {"weights": self.weights, "positions": self.positions, "times": self.times} | signals

    @staticmethod
    def _fields_from(saved: Mapping[str, Array]) -> dict[str, Any]:
        details = (saved[f"signal_{name}"].item() for name in Signals._fields[1:])
        fields = {name: saved.get(name) for name in ("weights", "positions", "times")}
        return fields | {"signals": Signals(saved["signal_values"], *details)}


def simple_edges(sources: Array, targets: Array) -> tuple[Array, Array, tuple[str, ...]]:
    """Undirected, distinct edges without loops; where each listed pair went, or −1; and notes."""
    high = np.maximum(sources, targets).astype(np.int64)
    low = np.minimum(sources, targets).astype(np.int64)
    is_edge = high != low
    distinct, merged_into = np.unique(pack(high, low)[is_edge], return_inverse=True)
    places = np.full(len(high), -1)
    places[is_edge] = merged_into
    notes = counted_notes(
        {
            "self-loops dropped": len(high) - len(merged_into),
            "repeated or reversed edges merged": len(merged_into) - len(distinct),
        }
    )
    return np.stack(unpack(distinct)), places, notes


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
