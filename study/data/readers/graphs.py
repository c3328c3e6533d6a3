"""A graph as a source lists it, and its reduction to a simple undirected one."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from edgenoise.models.ops.matrices import Array
from edgenoise.study.data.dataset import counted_notes, numbered, simple_edges
from edgenoise.study.data.readers.size_limits import check_count
from edgenoise.study.data.readers.values import as_text, whole_ids
from edgenoise.study.errors import InputError


@dataclass(frozen=True)
class SimpleGraph:
    """Undirected, without loops or repeats."""

    ids: list[str]
    edges: Array  # (2, edges): the higher node, then the lower; sorted
    weights: Array | None
    times: Array | None
    notes: tuple[str, ...]


@dataclass
class ListedGraph:
    """It may have loops, repeats and both directions."""

    ids: list[str]
    sources: Array  # positions in ids
    targets: Array
    weights: Array | None = None  # 0 marks a pair that is listed as no edge
    times: Array | None = None
    features: Any = None  # a matrix with a row for each id
    has_names: bool = True  # false where the ids are only a matrix's row numbers
    is_matrix: bool = False
    are_distances: bool | None = None  # what the weights are, if a header says so
    notes: list[str] = field(default_factory=list)
    marked_by: str = "weight"  # what messages call the column that marks pairs as no edge
    headers: tuple[str, str] | None = None  # an edge list's names for its ends, or two empty ones
    declares: Literal["two sides", "direction"] | None = None
    rows: int | None = None  # of a matrix whose columns are other things. Their ids come first.

    @classmethod
    def from_ids(cls, sources: pd.Series, targets: pd.Series) -> Self:
        """Nodes are sorted, by value if all are whole numbers, so the rows' order is immaterial."""
        if sources.dtype != targets.dtype or sources.dtype.kind not in "iu":
            sources, targets = as_text(sources), as_text(targets)
        codes, distinct = pd.factorize(pd.concat([sources, targets]))
        spelled = whole_ids(as_text(pd.Series(distinct)), np.bincount(codes))
        places, names = pd.factorize(spelled, sort=True)
        is_whole = np.asarray(names.str.fullmatch(r"-?[0-9]{1,18}"), bool)
        notes = [] if is_whole.all() else _doubtful_ids(names.tolist(), is_whole)
        if is_whole.all():
            order = names.astype("int64[pyarrow]").to_numpy(np.int64).argsort(kind="stable")
            places, names = order.argsort()[places], names[order]
        first, second = np.split(places[codes], 2)
        return cls(names.tolist(), first, second, notes=notes)

    @classmethod
    def from_neighbours(cls, neighbours: Mapping[str, Iterable[str]]) -> Self:
        """Nodes are sorted as an edge list's are, and those without neighbours stay."""
        pairs = [(node, other) for node, others in neighbours.items() for other in others]
        ends = pd.DataFrame(
            [*pairs, *zip(neighbours, neighbours, strict=True)], columns=[0, 1], dtype=str
        )
        graph = cls.from_ids(ends[0], ends[1])
        return replace(
            graph, sources=graph.sources[: len(pairs)], targets=graph.targets[: len(pairs)]
        )

    @classmethod
    def from_matrix(cls, matrix: Any, origin: str, ids: Sequence[str] | None = None) -> Self:
        """With two sides, `ids` are the rows' and then the columns'."""
        entries = sparse.coo_array(matrix)
        if entries.ndim != 2:
            raise InputError(f"{origin} has shape {entries.shape}. A matrix has rows and columns.")
        height, width = entries.shape
        check_count(max(height, width), "nodes", origin)
        if entries.dtype.kind not in "biuf" or not np.isfinite(entries.data).all():
            raise InputError(
                f"{origin} needs real, finite entries. Write 0 where there is no edge."
            )
        linked = entries.data != 0
        has_sides = height != width or (ids is not None and len(ids) > height)
        names = numbered(height) + numbered(width * has_sides) if ids is None else list(ids)
        ends = (entries.row[linked], entries.col[linked] + height * has_sides)
        return cls(
            names,
            *ends,
            entries.data[linked].astype(float),
            has_names=ids is not None,
            is_matrix=True,
            declares="two sides" if has_sides else None,
            rows=height if has_sides else None,
        )

    def pairs(self) -> tuple[Array, Array]:
        """(pairs, 2) ids as listed, and which pairs are edges."""
        pairs = np.array(self.ids, object)[np.stack([self.sources, self.targets], 1)]
        return pairs, np.ones(len(pairs), bool) if self.weights is None else self.weights != 0

    def simplified(self, *, weighted: bool, origin: str) -> SimpleGraph:
        """A repeated edge gets the mean of its weights and the earliest of its times."""
        if self.rows is not None:
            raise InputError(
                f"{origin} has other things in its columns than in its rows. An adjacency "
                "matrix is square."
            )
        if len(set(self.ids)) < len(self.ids):
            twice = pd.Index(self.ids)[pd.Index(self.ids).duplicated()][0]
            raise InputError(f"{origin} has two nodes called {twice!r}. Rename one.")
        is_edge = np.ones(len(self.sources), bool) if self.weights is None else self.weights != 0
        if len(is_edge) and not is_edge.any():
            raise InputError(
                f"{origin} has no edges: its {self.marked_by} is 0 or no in every row. If the rows "
                "are edges, remove that column, or set data.label=false if it is a label."
            )
        edges, places, merged = simple_edges(self.sources[is_edge], self.targets[is_edge])
        if self.is_matrix:  # it lists every undirected edge twice by nature
            one_way = (np.bincount(places[places >= 0]) == 1).sum()
            counts = {
                "self-loops dropped": (places < 0).sum(),
                "one-way entries made mutual": one_way,
            }
            merged = counted_notes(counts)
        notes = [
            *self.notes,
            *counted_notes({f"pairs of {self.marked_by} 0 dropped": (~is_edge).sum()}),
            *merged,
        ]
        kept, places = np.flatnonzero(is_edge)[places >= 0], places[places >= 0]
        weights = times = None
        if self.weights is not None and (self.weights[kept] != 1).any():
            if not weighted:
                notes.append("weights not used: link prediction asks only whether an edge exists")
                notes += counted_notes(
                    {"pairs of negative weight kept as edges": (self.weights[kept] < 0).sum()}
                )
            elif not (self.weights[kept] > 0).all():
                raise InputError(f"{origin} has negative or missing weights. Make all positive.")
            else:
                weights = np.bincount(places, self.weights[kept]) / np.bincount(places)
        if self.times is not None:
            times = np.full(edges.shape[1], np.inf)
            np.minimum.at(times, places, self.times[kept])
        return SimpleGraph(self.ids, edges, weights=weights, times=times, notes=tuple(notes))


def _doubtful_ids(names: list[str], is_whole: Array) -> list[str]:
    """Ids stay as typed, so what looks like a slip is told and not corrected."""
    notes = []
    if is_whole.mean() > 0.8:
        words = np.flatnonzero(~is_whole)
        notes.append(f"ids that are not numbers, such as {names[words[0]]!r}: {len(words):,}")
    plain = pd.Index([unicodedata.normalize("NFKC", name).casefold() for name in names])
    if len(alike := np.flatnonzero(plain.duplicated())):
        notes.append(
            f"ids kept apart that differ only in case or in how a character is encoded, "
            f"such as {names[alike[0]]!r}: {len(alike):,}"
        )
    return notes
