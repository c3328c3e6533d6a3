"""A table with a row for each node, turned into numbers that a model can take."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import counted_notes, numbered
from edgenoise.study.data.readers.arrays import ARRAY_SUFFIXES, as_array, as_floats, read_arrays
from edgenoise.study.data.readers.node_features import ListedFeatures, read_musae
from edgenoise.study.data.readers.sources import chosen_part, suffix_of
from edgenoise.study.data.readers.tables import Table, read_table, with_index
from edgenoise.study.data.readers.values import (
    below_header,
    check_row_lengths,
    column_named,
    counts_rows,
    flattened,
    has_any_name,
    is_missing,
    is_number,
    is_saved_index,
    numbers_in,
    off_by_one,
    whole_ids,
)
from edgenoise.study.errors import InputError

ID_NAMES = ("id", "node", "node_id", "nodeid", "name", "index")
SEARCHED_COLUMNS = 20  # the ids are looked for in this many

# Money, percentages and thousands are numbers to be written plainly, not categories or free text.
_FORMATTED_NUMBER = (
    r"[-+]?(?:[$€£] ?[-0-9.,]+|[0-9][0-9.,]* ?[%$€£]"
    r"|[0-9]{1,3}(?:(?:[,' \xa0][0-9]{3})+(?:[.,][0-9]+)?|(?:\.[0-9]{3})+(?:,[0-9]+)?))"
)


def features_from_table(table: Table, nodes: list[str], data: Data) -> ListedFeatures:
    if _comment_is_header(table, data):
        table = table.headed_by_comment()
    cells, origin = table.cells, table.origin
    top = cells.iloc[0].tolist()
    key = (
        column_named(data.id, top, "data.id", origin) if data.id else _id_column(table, nodes, data)
    )
    if key is not None and key >= cells.shape[1]:
        raise InputError(f"data.id={key + 1}, but {origin} has {cells.shape[1]} columns.")
    names = top if table.has_header or _starts_with_header(cells, key, nodes) else None
    rows = below_header(cells) if names else cells
    if names:
        check_row_lengths(rows, names, origin)
    ignored = {column_named(name, names, "data.ignore", origin) for name in data.ignore}
    ignored |= {c for c, name in enumerate(names or ()) if is_saved_index(name) and (name or not c)}
    columns = [column for column in range(cells.shape[1]) if column not in {key, *ignored}]
    labels = [names[column] if names else f"column {column + 1}" for column in columns]
    ids, rows, joined = (None, rows, ()) if key is None else _of_nodes(rows, key, nodes)
    matrix, notes = _encoded(rows[columns], labels, origin)
    return ListedFeatures(ids, matrix, (*notes, *joined))


def _comment_is_header(table: Table, data: Data) -> bool:
    telling, top = (*ID_NAMES, data.id or "id", *data.ignore), table.cells.iloc[0].tolist()
    return has_any_name(table.comment, telling) and not has_any_name(top, telling)


def _of_nodes(
    rows: pd.DataFrame, key: int, nodes: list[str]
) -> tuple[list[str] | None, pd.DataFrame, tuple[str, ...]]:
    """The ids and rows of the graph's nodes, so that a row of totals or units scales nothing."""
    ids = _as_ids(rows[key], nodes)
    if off_by_one(ids.tolist(), nodes):
        return (
            None,
            rows,
            ("feature rows matched by position: they and the nodes count from 0 and 1",),
        )
    is_node = ids.isin(nodes)
    if 2 * is_node.sum() < len(nodes):  # joining them will say what is wrong
        return ids.tolist(), rows, ()
    notes = counted_notes({"feature rows of unknown nodes dropped": (~is_node).sum()})
    return ids[is_node].tolist(), rows[is_node], notes


def _as_ids(column: pd.Series, nodes: list[str]) -> pd.Series:
    whole = whole_ids(column)
    return (
        column if whole is column or column.isin(nodes).sum() >= whole.isin(nodes).sum() else whole
    )


def _id_column(table: Table, nodes: list[str], data: Data) -> int | None:
    """The column that names the most nodes. None if the rows hold only numbers and no ids."""
    cells, known, ignored = table.cells, pd.Index(nodes), set(map(str.lower, data.ignore))
    top = [str(name).lower() for name in cells.iloc[0, :SEARCHED_COLUMNS]]
    columns = range(len(top))
    distinct = [cells[column].drop_duplicates() for column in columns]
    is_named = [name in ID_NAMES for name in top]
    # Zeros and ones that happen to be nodes' names do not make a column of ids.
    is_varied = [4 * len(values) >= 3 * len(cells) for values in distinct]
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
    has_fractions = _as_ids(cells[best], nodes).str.contains(r"^[-+]?\d*[.,]\d").any()
    is_likely = is_named[best] or (is_varied[best] and not has_fractions)
    return best if is_likely or matches[best] == len(nodes) else None


def _likeliest(table: Table, matches: dict[int, int]) -> int:
    """Row numbers and ranks match numbered nodes about as well as their ids do."""
    top, rows = table.cells.iloc[0].astype(str), table.cells.iloc[1:]
    ranked = sorted(matches, key=lambda column: -matches[column])
    for pattern in ("id|node(.?id)?", r"name|.*[\W_]id"):
        if named := [c for c in ranked if re.fullmatch(pattern, top[c], re.IGNORECASE)]:
            return named[0]
    first, second = ranked[:2]
    is_index = is_saved_index(top[first])
    if rows[first].equals(rows[second]):
        return second if is_index else first
    has_no_header = is_number(top).all()  # then the ids come first
    if (
        matches[first] > matches[second]
        or has_no_header
        or not (is_index or counts_rows(rows[first]))
    ):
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


def _encoded(cells: pd.DataFrame, labels: list[str], origin: str) -> tuple[Any, tuple[str, ...]]:
    flat = flattened(cells)
    numeric, missing = (test(flat).reshape(cells.shape) for test in (is_number, is_missing))
    words = np.flatnonzero(~numeric & ~missing)
    numeric = numeric.copy()
    numeric.flat[words] = flat.iloc[words].str.fullmatch(_FORMATTED_NUMBER).to_numpy(bool)
    present = (~missing).sum(0)
    # A stray word among numbers is a mistake to point out, not a category.
    is_numeric = (numeric.sum(0) >= 0.8 * present) & (present > 0)
    values, rescaled = _rescaled(numbers_in(cells.loc[:, is_numeric], origin))
    blocks, categorical, unused = [sparse.csr_array(values)], [], []
    for position in np.flatnonzero(~is_numeric):
        known = ~missing[:, position]
        codes, categories = pd.factorize(
            flat[position :: cells.shape[1]][known].str.lower(), sort=True
        )
        if 2 * len(categories) > max(len(codes), 4) or not known.any():
            unused.append(labels[position])
        else:
            categorical.append(labels[position])
            entries = (np.ones(len(codes)), (np.flatnonzero(known), codes))
            blocks.append(sparse.csr_array(entries, shape=(len(cells), len(categories))))
    if not is_numeric.any() and not categorical:
        raise InputError(
            f"{origin} has no column of numbers or categories. Leave data.features out."
        )
    counts = {
        "feature columns rescaled": rescaled,
        "missing feature values given their column's mean": missing[:, is_numeric].sum(),
    }
    listed = {"one feature for each category of": categorical, "free text, not used": unused}
    notes = (*counted_notes(counts), *(f"{k}: {', '.join(v)}" for k, v in listed.items() if v))
    return sparse.hstack(blocks), notes


def _rescaled(values: Array) -> tuple[Array, int]:
    """Columns within ±1 stay. Of the others, sparse ones are shrunk, and the rest standardised."""
    if not values.size:
        return values, 0
    mean = np.nanmean(values, 0)
    values = np.where(np.isnan(values), mean, values)
    largest, deviation = abs(values).max(0), values.std(0)
    is_large, is_sparse = largest > 1, 2 * (values == 0).sum(0) >= len(values)
    scale = np.where(is_sparse | (deviation == 0), largest, deviation)
    shift = np.where(is_large & ~is_sparse, mean, 0)
    return (values - shift) / np.where(is_large, scale, 1), int(is_large.sum())


def features_from(source: Any, nodes: list[str], data: Data) -> ListedFeatures:
    if isinstance(source, Mapping):
        source = pd.DataFrame(list(source.values()), pd.Index(list(source)))
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = with_index(pd.DataFrame(source))
        if frame.shape == pd.DataFrame(source).shape and not data.id:  # row numbers may be the ids
            frame = frame.reset_index(names="", allow_duplicates=True)
        return features_from_table(Table.of(frame, "data.features"), nodes, data)
    if not isinstance(source, Path):
        return ListedFeatures(None, as_floats(as_array(source), "data.features"))
    if suffix_of(source) == ".json":
        return read_musae(source)
    if suffix_of(source) in ARRAY_SUFFIXES:
        tables = {name: a for name, a in read_arrays(source).items() if np.ndim(a) == 2}
        return ListedFeatures(None, chosen_part(tables, "features", data.part, source))
    table = read_table(source, "features", data.part)
    if suffix_of(source) == ".content":  # LINQS ends each row with the node's class
        table = table._replace(cells=table.cells.iloc[:, :-1])
    return features_from_table(table, nodes, data)
