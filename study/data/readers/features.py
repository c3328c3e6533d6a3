"""Node features from a table, a matrix or JSON, joined to a graph's nodes by id."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csr_array

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import LinkData, counted_notes, feature_matrix, numbered
from edgenoise.study.data.feature_transform import (
    NEGLIGIBLE,
    Categories,
    FeatureTransform,
    with_numbers_typed,
)
from edgenoise.study.data.readers.arrays import ARRAY_SUFFIXES, as_array, as_floats, read_arrays
from edgenoise.study.data.readers.sources import chosen_part, read_json, suffix_of
from edgenoise.study.data.readers.tables import (
    Table,
    has_any_name,
    is_saved_index,
    read_table,
    with_index,
)
from edgenoise.study.data.readers.values import (
    as_text,
    counts_rows,
    is_missing,
    is_number,
    numbered_like,
    off_by_one,
    whole_ids,
)
from edgenoise.study.errors import InputError

ID_NAMES = ("id", "node", "node_id", "nodeid", "name", "index")
SEARCHED_COLUMNS = 20  # the ids are looked for in this many


class ListedFeatures(NamedTuple):
    ids: list[str] | None  # None if the rows are in the order of the graph's numbered nodes
    matrix: Any
    notes: tuple[str, ...] = ()
    transform: FeatureTransform | None = None  # None for numbers that are used as they are


def features_from(
    source: Any, nodes: list[str], data: Data, transform: FeatureTransform | None = None
) -> ListedFeatures:
    """From a path or a Python object. Without a `transform`, one is fitted to the nodes' rows."""
    if isinstance(source, Mapping):
        source = pd.DataFrame(list(source.values()), pd.Index(list(source)))
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = with_index(pd.DataFrame(source))
        if frame.shape == pd.DataFrame(source).shape and not data.id:  # row numbers may be the ids
            frame = frame.reset_index(names="", allow_duplicates=True)
        return _from_table(Table.of(frame, "data.features"), nodes, data, transform)
    if not isinstance(source, Path):
        features = ListedFeatures(None, as_floats(as_array(source), "data.features"))
    elif suffix_of(source) == ".json":
        features = _from_json(source, transform)
    elif suffix_of(source) in ARRAY_SUFFIXES:
        tables = {name: a for name, a in read_arrays(source).items() if np.ndim(a) == 2}
        features = ListedFeatures(None, chosen_part(tables, "features", data.part, source))
    else:
        table = read_table(source, "features", data.part)
        if suffix_of(source) == ".content":  # LINQS ends each row with the node's class
            table = table._replace(cells=table.cells.iloc[:, :-1])
        features = _from_table(table, nodes, data, transform)
    if transform and features.transform != transform:
        raise InputError("data.features needs the form that the model was trained on.")
    return features


def feature_rows(graph: LinkData, features: ListedFeatures, origin: str) -> tuple[csr_array, Array]:
    """The matrix, and each node's row in it, or −1."""
    matrix = feature_matrix(features.matrix) if features.matrix.ndim == 2 else None
    if matrix is None or not np.isfinite(matrix.data).all():
        raise InputError(f"{origin} needs a row of finite numbers for each node.")
    if matrix.nnz:  # a model that scales each node's row to one length would divide by zero
        is_negligible = abs(matrix).max(1).toarray() < NEGLIGIBLE
        matrix.data[np.repeat(is_negligible, np.diff(matrix.indptr))] = 0
    return matrix, _rows_of(graph, features.ids, matrix.shape[0], origin)


def with_features(graph: LinkData, features: ListedFeatures, origin: str) -> LinkData:
    matrix, rows = feature_rows(graph, features, origin)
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
    notes = (*graph.notes, *features.notes, *notes)
    return replace(graph, features=joined, feature_transform=features.transform, notes=notes)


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


def _from_json(path: Path, transform: FeatureTransform | None) -> ListedFeatures:
    """As MUSAE has it: from each node's id to the features that it has, or else to a vector."""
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
    if transform is None and _are_vectors(list(lists.values())):
        return ListedFeatures(list(lists), np.array(list(lists.values()), float))
    listed = pd.Series([list(map(str, listed)) for listed in lists.values()]).explode().dropna()
    kind = Categories(columns=["features"], categories=sorted(listed.unique()))
    if transform and isinstance(fitted := transform.kinds[0], Categories):
        kind = Categories(columns=kind.columns, categories=fitted.categories)
    matrix = kind.indicators(listed, len(lists))
    return ListedFeatures(list(lists), matrix, transform=FeatureTransform(kinds=[kind]))


def _are_vectors(lists: list[list[Any]]) -> bool:
    """Lists of features' numbers differ in length, and have no fractions and few repeats."""
    kinds = {type(value) for listed in lists for value in listed}
    if len(set(map(len, lists))) > 1 or str in kinds:
        return False
    has_repeats = 2 * sum(len(set(listed)) < len(listed) for listed in lists) > len(lists)
    return float in kinds or has_repeats or set().union(*lists) == {0, 1}


def _from_table(
    table: Table, nodes: list[str], data: Data, transform: FeatureTransform | None
) -> ListedFeatures:
    telling = (*ID_NAMES, data.id or "id", *data.ignore)
    if has_any_name(table.comment, telling) and not has_any_name(table.top, telling):
        table = table.named(table.comment)
    key = table.headed().column(data.id, "data.id") if data.id else _id_column(table, nodes, data)
    if table.names or _starts_with_header(table.cells, key, nodes):
        table = table.headed()
        table.check_row_lengths()
    if table.cells.empty:
        raise InputError(
            f"{table.origin} has a header but no rows. Check that it is the right file."
        )
    ids, rows, joined = _of_nodes(table.cells, key, nodes, keeps_all=transform is not None)
    labels = _feature_columns(table, key, () if transform else data.ignore)
    cells = rows[list(labels.values())].set_axis(list(labels), axis=1)
    if transform is None:
        transform = FeatureTransform.fit(
            cells := with_numbers_typed(cells, table.origin), table.origin
        )
    matrix = transform.encode(cells, table.origin)
    return ListedFeatures(ids, matrix, (*table.notes, *transform.notes(cells), *joined), transform)


def _feature_columns(table: Table, key: int | None, ignore: tuple[str, ...]) -> dict[str, int]:
    """By distinct names: a repeated one gains its column's number."""
    left_out = {key, *(table.column(name, "data.ignore") for name in ignore)}
    columns: dict[str, int] = {}
    for column, name in enumerate(table.top):
        is_index = table.names and is_saved_index(name) and (name or not column)
        if column not in left_out and not is_index:
            label = table.label(column)
            columns[f"{label} (column {column + 1})" if label in columns else label] = column
    return columns


def _of_nodes(
    rows: pd.DataFrame, key: int | None, nodes: list[str], *, keeps_all: bool
) -> tuple[list[str] | None, pd.DataFrame, tuple[str, ...]]:
    """The ids and rows of the graph's nodes, so that a row of totals or units scales nothing."""
    if key is None:
        return None, rows, ()
    ids = _as_ids(rows[key], nodes)
    if off_by_one(ids.tolist(), nodes):
        note = "feature rows matched by position: they and the nodes count from 0 and 1"
        return None, rows, (note,)
    if not (is_node := ids.isin(nodes)).all():  # the two files may encode an accent differently
        unmatched = {normalize("NFC", node): node for node in set(nodes).difference(ids.tolist())}
        ids = ids.where(
            is_node, [unmatched.get(normalize("NFC", name), name) for name in ids.tolist()]
        )
        is_node = ids.isin(nodes)
    if keeps_all or 2 * is_node.sum() < len(nodes):  # of too few, joining says what is wrong
        return ids.tolist(), rows, ()
    notes = counted_notes({"feature rows of unknown nodes dropped": (~is_node).sum()})
    return ids[is_node].tolist(), rows[is_node], notes


def _as_ids(column: pd.Series, nodes: list[str]) -> pd.Series:
    whole = whole_ids(text := as_text(column))
    return text if whole is text or text.isin(nodes).sum() >= whole.isin(nodes).sum() else whole


def _id_column(table: Table, nodes: list[str], data: Data) -> int | None:
    """The column that names the most nodes. None if the rows hold only numbers and no ids."""
    cells, known, ignored = table.cells, pd.Index(nodes), set(map(str.lower, data.ignore))
    top = [name.lower() for name in table.top[:SEARCHED_COLUMNS]]
    columns = range(len(top))
    distinct = [cells[column].drop_duplicates() for column in columns]
    is_named = [name in ID_NAMES for name in top]
    # Zeros and ones that happen to be nodes' names do not make a column of ids.
    is_varied = [
        4 * len(v) >= 3 * len(cells) and not (v.dtype.kind == "f" and (v % 1).any())
        for v in distinct
    ]
    matches = [
        known.isin(_as_ids(distinct[c], nodes)).sum()
        if (is_varied[c] or is_named[c]) and not {top[c], str(c + 1)} & ignored
        else 0
        for c in columns
    ]
    rivals = [c for c in columns if matches[c] and matches[c] >= 0.9 * max(matches)]
    if len(rivals) > 1 and 2 * max(matches) >= len(nodes):
        return _likeliest(table, {column: matches[column] for column in rivals})
    best = max(columns, key=lambda column: (matches[column], is_named[column]))
    is_likely = is_named[best]
    if is_varied[best] and not is_likely:
        is_likely = not _as_ids(cells[best], nodes).str.contains(r"^[-+]?\d*[.,]\d").any()
    return best if is_likely or matches[best] == len(nodes) else None


def _likeliest(table: Table, matches: dict[int, int]) -> int:
    """Row numbers and ranks match numbered nodes about as well as their ids do."""
    top, rows = pd.Series(table.top, dtype=str), table.body
    ranked = sorted(matches, key=lambda column: -matches[column])
    for pattern in ("id|node(.?id)?", r"name|.*[\W_]id"):
        if named := [c for c in ranked if re.fullmatch(pattern, top[c], re.IGNORECASE)]:
            return named[0]
    first, second = ranked[:2]
    is_index = is_saved_index(top[first])
    if as_text(rows[first]).equals(as_text(rows[second])):
        return second if is_index else first
    has_no_header = is_number(top).all()  # then the ids come first
    are_row_numbers = is_index or counts_rows(rows[first])
    if matches[first] > matches[second] or has_no_header or not are_row_numbers:
        return first
    raise InputError(
        f"{table.origin}: the nodes may be the row numbers or column {top[second]!r}. "
        "Set data.id to that column if it holds them, or else put it in data.ignore."
    )


def _starts_with_header(cells: pd.DataFrame, key: int | None, nodes: list[str]) -> bool:
    top = cells.iloc[0].astype(str)
    # The names that pandas gives by default. A few of them could be a row, but for the rows' count.
    if counts_rows(top.iloc[1:]):
        return True
    if top.tolist() == numbered(len(top)) and len(cells) == len(nodes) + 1:
        return True
    if key is None:
        return not (is_number(top) | is_missing(top)).all()
    # If it is a row after all, its node is not in the graph, and so nothing is lost.
    ids = _as_ids(cells[key], nodes).tolist()
    return ids[0] not in set(nodes) and not off_by_one(ids, nodes)
