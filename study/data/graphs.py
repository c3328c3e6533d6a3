"""A graph as a source lists it, and its reduction to a simple undirected one."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from edgenoise.study.data.dataset import Array, Dataset, numbered, simple_edges
from edgenoise.study.errors import InputError


@dataclass
class ListedGraph:
    """It may have loops, repeats and both directions."""

    ids: list[str]
    sources: Array  # positions in ids
    targets: Array
    features: Any = None  # a matrix with a row for each id
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_ids(cls, sources: pd.Series, targets: pd.Series) -> Self:
        """Nodes are sorted, by value if all are whole numbers, so the rows' order is immaterial."""
        codes, names = pd.factorize(pd.concat([sources, targets]), sort=True)
        if names.str.fullmatch(r"-?[0-9]{1,18}").all():
            order = names.astype("int64").argsort(kind="stable")
            codes, names = order.argsort()[codes], names[order]
        return cls(names.tolist(), codes[: len(sources)], codes[len(sources) :])

    @classmethod
    def from_matrix(cls, matrix: Any, origin: str) -> Self:
        entries = sparse.coo_array(matrix)
        if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
            raise InputError(f"{origin} has shape {entries.shape}. An adjacency matrix is square.")
        if not np.isfinite(entries.data).all():
            raise InputError(f"{origin} has missing entries. Write 0 where there is no edge.")
        linked = entries.data != 0
        return cls(numbered(entries.shape[0]), entries.row[linked], entries.col[linked])

    def simplified(self) -> Dataset:
        edges, _, notes = simple_edges(self.sources, self.targets)
        return Dataset(self.ids, edges, notes=(*self.notes, *notes))
