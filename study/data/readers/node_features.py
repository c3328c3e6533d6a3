"""Node features, joined to a graph's nodes by id."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from edgenoise.study.data.dataset import LinkData, counted_notes, feature_matrix
from edgenoise.study.data.readers.delimited import read_json
from edgenoise.study.data.readers.values import numbered_like
from edgenoise.study.errors import InputError


class ListedFeatures(NamedTuple):
    ids: list[str] | None  # None if the rows are in the order of the graph's numbered nodes
    matrix: Any
    notes: tuple[str, ...] = ()


def read_musae(path: Path) -> ListedFeatures:
    """A JSON object from each node's id to the numbers of the features that it has."""
    lists = read_json(path)
    is_musae = isinstance(lists, dict) and all(
        isinstance(listed, list) and all(isinstance(number, int | float | str) for number in listed)
        for listed in lists.values()
    )
    if not is_musae or not any(lists.values()):
        raise InputError(
            f"{path.name} should map each node to a list of the features that it has, "
            'as in {"a": [3, 17]}.'
        )
    if _are_vectors(list(lists.values())):
        return ListedFeatures(list(lists), np.array(list(lists.values()), float))
    distinct = [set(map(str, listed)) for listed in lists.values()]
    rows = np.repeat(np.arange(len(distinct)), list(map(len, distinct)))
    names, columns = np.unique([name for names in distinct for name in names], return_inverse=True)
    shape = (len(distinct), len(names))
    return ListedFeatures(
        list(lists), sparse.coo_array((np.ones(len(rows)), (rows, columns)), shape)
    )


def _are_vectors(lists: list[list[Any]]) -> bool:
    """Lists of features' numbers differ in length, and have no fractions and few repeats."""
    kinds = {type(value) for listed in lists for value in listed}
    if len(set(map(len, lists))) > 1 or str in kinds:
        return False
    has_repeats = 2 * sum(len(set(listed)) < len(listed) for listed in lists) > len(lists)
    return float in kinds or has_repeats or set().union(*lists) == {0, 1}


def with_features(graph: LinkData, features: ListedFeatures, origin: str) -> LinkData:
    matrix = feature_matrix(features.matrix) if features.matrix.ndim == 2 else None
    if matrix is None or not np.isfinite(matrix.data).all():
        raise InputError(f"{origin} needs a row of finite numbers for each node.")
    rows = _rows_of(graph, features.ids, matrix.shape[0], origin)
    found = rows >= 0
    if 2 * found.sum() < graph.nodes:
        raise InputError(
            f"{origin} describes {found.sum():,} of the graph's {graph.nodes:,} nodes. It has no "
            f"row for {graph.ids[found.argmin()]!r}, for one. Use the same ids in both files."
        )
    notes = counted_notes(
        {
            "nodes without features, given zeros": (~found).sum(),
            "feature rows of unknown nodes dropped": matrix.shape[0] - found.sum(),
        }
    )
    padded = sparse.vstack([matrix, sparse.csr_array((1, matrix.shape[1]))], format="csr")
    joined = feature_matrix(padded[rows])  # −1 picks the row of zeros
    return replace(graph, features=joined, notes=(*graph.notes, *features.notes, *notes))


def _rows_of(graph: LinkData, ids: list[str] | None, count: int, origin: str) -> np.ndarray:
    """Each node's row, or −1."""
    if ids is None:
        nodes, ids = set(graph.ids), numbered_like(graph.ids, count)
        if nodes <= set(ids[1:]) and ids[:1] == ["0"]:
            raise InputError(
                f"{origin} has {count:,} rows without ids, and the graph does not show whether "
                "they count from 0 or 1. Give each row its node's id."
            )
        if not nodes <= set(ids):
            raise InputError(
                f"{origin} has {count:,} rows without ids, and the graph has a node "
                f"{min(nodes - set(ids))!r}. Give each row its node's id."
            )
    index = pd.Index(ids)
    if index.has_duplicates:
        raise InputError(f"{origin} lists node {index[index.duplicated()][0]!r} twice. Remove one.")
    return index.get_indexer(pd.Index(graph.ids))
