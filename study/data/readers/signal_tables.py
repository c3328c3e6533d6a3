"""Readings on a graph's nodes: a row for each sample, and a column for each node."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.data.readers.arrays import ARRAY_SUFFIXES, as_array, as_floats, read_arrays
from edgenoise.study.data.readers.node_signals import ListedSignals
from edgenoise.study.data.readers.sources import chosen_part, suffix_of
from edgenoise.study.data.readers.tables import Table, read_table, with_index
from edgenoise.study.data.readers.values import (
    below_header,
    check_row_lengths,
    counts_rows,
    flattened,
    is_missing,
    is_number,
    is_saved_index,
    numbers_in,
    whole_ids,
)
from edgenoise.study.errors import InputError

_LABEL_NAME = re.compile(
    r"t|(date|time|datetime|timestamp|epoch|year|month|day|hour|minute|second|index|sample|step)"
    r"([\W_]\D*)?",  # a unit may follow, but `sample_1` is a node
    re.IGNORECASE,
)
_SUMMARY = r"(?i)((grand )?totals?|sum|mean|average):?"


def read_signals(
    source: Any, nodes: list[str], origin: str, part: str | None = None
) -> ListedSignals:
    """`source` is a path, a DataFrame or an array. The nodes help to recognise a header."""
    if isinstance(source, Path) and suffix_of(source) not in ARRAY_SUFFIXES:
        return _from_table(read_table(source, "signals", part), nodes)
    if isinstance(source, Path):
        tables = {name: a for name, a in read_arrays(source).items() if a.ndim in (2, 3)}
        return _from_array(chosen_part(tables, "signals", part, source), source.name)
    if not isinstance(source, pd.DataFrame):
        return _from_array(as_array(source), origin)
    return _from_table(Table.of(with_index(source), origin), nodes)


def _from_array(array: Any, origin: str) -> ListedSignals:
    dense = array.toarray() if hasattr(array, "toarray") else array
    values = np.asarray(as_floats(dense, origin), np.float32)
    if values.ndim not in (2, 3) or not values.size or np.isinf(values).any():
        raise InputError(f"{origin} needs finite numbers, as samples × nodes (× channels).")
    return ListedSignals(np.atleast_3d(values), None, pd.DataFrame(), origin)


def _from_table(table: Table, nodes: list[str]) -> ListedSignals:
    known, origin = set(nodes), table.origin
    if _comment_is_header(table, nodes):
        table = table.headed_by_comment()
    cells = table.cells
    top = _spelled_as_nodes(cells.iloc[0].astype(str), nodes)
    # Times and sample names are no numbers, or have a telling header.
    is_label = _is_text(cells.iloc[1:]) & ~top.isin(known).to_numpy()
    is_titled = np.array([name not in known and _is_label_name(name) for name in top])
    is_titled[1:] &= np.logical_and.accumulate(is_titled | is_label)[1:] | (top != "")[1:]
    readings = ~is_label & ~is_titled
    has_header = table.has_header or _is_header(top[readings], cells.loc[:, readings], known)
    rows = below_header(cells) if has_header else cells
    if rows.empty:
        raise InputError(f"{origin} has a header but no readings. Check that it is the right file.")
    if has_header:
        check_row_lengths(rows, top.tolist(), origin)
    is_label = is_label | (is_titled & (has_header or (top != "").to_numpy()))
    titles = [t if has_header and not is_saved_index(t) else "sample" for t in top[is_label]]
    titles = [f"{t}_{i + 1}" if t in titles[:i] else t for i, t in enumerate(titles)]
    labels = rows.loc[:, is_label].set_axis(titles, axis=1).reset_index(drop=True)
    if flattened(labels.tail(1)).str.fullmatch(_SUMMARY).any():
        raise InputError(f"{origin}, line {rows.index[-1]}: a summary is no sample. Remove it.")
    if (~is_label).sum() < len(nodes) and 2 * top.isin(known).sum() < len(nodes):
        _check_not_long(rows, known, origin)
    if is_label.all():
        raise InputError(f"{origin} has no column of numbers. Write them like -1234.5.")
    values = numbers_in(rows.loc[:, ~is_label], origin).astype(np.float32)[:, :, None]
    return ListedSignals(values, top[~is_label].tolist() if has_header else None, labels, origin)


def _check_not_long(rows: pd.DataFrame, nodes: set[str], origin: str) -> None:
    """Too few columns for the nodes may mean that one column lists them, again for each time."""
    for _, column in rows.items():
        listed = set(column.unique())
        is_repeated = 2 * len(listed) <= len(rows)
        if is_repeated and 2 * len(listed & nodes) > max(len(listed), len(nodes)):
            raise InputError(
                f"{origin} seems to have a row for each time and node. Give each node a column, "
                "as pandas does with table.pivot(index=TIME, columns=NODE, values=READING)."
            )


def _is_label_name(name: str) -> bool:
    return is_saved_index(name) or bool(_LABEL_NAME.fullmatch(name))


def _is_text(rows: pd.DataFrame) -> Array:
    """For each column, whether it starts with more words than numbers."""
    head = rows.head(200)
    flat = flattened(head)
    numeric, missing = (test(flat).reshape(head.shape) for test in (is_number, is_missing))
    return np.asarray((~numeric & ~missing).sum(0) > numeric.sum(0))


def _comment_is_header(table: Table, nodes: list[str]) -> bool:
    rows = (table.comment, table.cells.iloc[0].tolist())
    in_comment, in_top = (len(set(row) & set(nodes)) for row in rows)
    return 2 * in_comment > len(nodes) and in_comment > in_top


def _spelled_as_nodes(top: pd.Series, nodes: list[str]) -> pd.Series:
    """Undo what saving does to a header: a comment's mark, R's `X701`, `701.0`, or capitals."""
    by_case = {node.lower(): node for node in nodes}
    spellings = [
        top.str.replace(r"^[#%] ?", "", regex=True),
        top.str.replace(r"^X(\d+)$", r"\1", regex=True),
        whole_ids(top),
        top.map(lambda name: by_case.get(name.lower(), name)),
    ]

    def matches(names: pd.Series) -> int:
        return len(set(names) & set(nodes))

    best = max([top, *spellings], key=matches)
    return best if 2 * matches(best) > len(nodes) else top


def _is_header(top: pd.Series, cells: pd.DataFrame, nodes: set[str]) -> bool:
    """Sensor ids are often numbers. Then they differ from each other, and from the readings."""
    if 2 * (~is_number(top) & ~is_missing(top)).sum() >= len(top):
        return True
    if (
        top.is_unique
        and 2 * top.isin(nodes).sum() > len(top)
        and top.isin(nodes).sum() > len(nodes) / 2
    ):
        return True
    if not top.is_unique or not top.str.fullmatch("[0-9]+").all():
        return False
    below = flattened(cells.iloc[1:200])
    has_fractions = below.str.contains(r"[.,][0-9]*[1-9]").mean() > 0.25
    return bool(has_fractions or counts_rows(top) or not top.isin(below).any())
