"""Readings with a row for each sample, from a table or an array."""

import math
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.series import clock_of
from edgenoise.study.data.readers import signal_rows
from edgenoise.study.data.readers.arrays import ARRAY_SUFFIXES, as_array, as_floats, read_arrays
from edgenoise.study.data.readers.signal_layout import Layout
from edgenoise.study.data.readers.size_limits import check_count
from edgenoise.study.data.readers.sources import chosen_part, suffix_of
from edgenoise.study.data.readers.tables import Table, is_saved_index, read_table, with_index
from edgenoise.study.data.readers.values import (
    as_text,
    counts_rows,
    flattened,
    is_missing,
    is_number,
    numbers_in,
    whole_ids,
)
from edgenoise.study.errors import InputError

FEWEST_STEPS = 1000  # of float32, between a node's lowest and highest reading
LARGEST = np.finfo(np.float32).max
_SUMMARY = r"(?i)((grand )?totals?|sum|mean|average):?"


class ListedSignals(NamedTuple):
    """All is in the source's order of rows."""

    values: Array  # (samples, columns, channels), NaN where missing
    names: list[str] | None
    labels: pd.DataFrame  # the columns that say when, not what
    origin: str
    layout: Layout
    newest_first: bool = False
    is_shuffled: bool = False  # it has times, and they go back and forth
    times: Array | None = None  # (samples,) if the labels tell the rows' times apart
    notes: tuple[str, ...] = ()

    @property
    def time_order(self) -> Array:
        rows = np.arange(len(self.values))[:: -1 if self.newest_first else 1]
        return rows if self.times is None else rows[self.times[rows].argsort(kind="stable")]

    def narrowed(self) -> "ListedSignals":
        return self._replace(values=_narrowed(self.values))

    def in_time(self) -> "ListedSignals":
        """With its values and times in time order."""
        order, notes = self.time_order, list(self.notes)
        times = None if self.times is None else self.times[order]
        if times is None:
            notes.append("no column tells each row's time, so rows count as evenly spaced")
        elif uneven := (abs(np.diff(clock_of(times, len(times))) - 1) > 0.25).sum():
            notes.append(f"uneven steps in time, which count by their length: {uneven:,}")
        if (np.diff(order) < 0).any():
            notes.append("rows put in time order")
        ordered = self._replace(values=self.values[order], times=times, notes=tuple(notes))
        return ordered._replace(newest_first=False, is_shuffled=self.is_shuffled and times is None)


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
    check_count(math.prod(array.shape), "cells", origin)
    dense = array.toarray() if hasattr(array, "toarray") else array
    values = np.asarray(as_floats(dense, origin))
    values = values.astype(np.promote_types(values.dtype, np.float32), copy=False)
    if values.ndim not in (2, 3) or not values.size or (abs(values) > LARGEST).any():
        raise InputError(f"{origin} needs finite numbers, as samples × nodes (× channels).")
    return ListedSignals(
        np.atleast_3d(values), None, pd.DataFrame(), origin, Layout(pd.DataFrame(), None)
    )


def _narrowed(values: Array) -> Array:
    """As float32, unless its rounding would drown how large readings vary."""
    with warnings.catch_warnings(action="ignore"):  # about overflow, and columns without readings
        narrow = values.astype(np.float32, copy=False)
        if narrow is values or values.ndim < 2 or not values.size:
            return narrow
        lowest, highest = (ufunc.reduce(values, 0).astype(float) for ufunc in (np.fmin, np.fmax))
        steps = np.spacing(np.maximum(-lowest, highest).astype(np.float32))
        is_coarse = (highest > lowest) & (highest - lowest < FEWEST_STEPS * steps)
        varies = (highest > lowest).sum()
    return values.astype(float) if 2 * is_coarse.sum() > varies else narrow


def _from_table(table: Table, nodes: list[str]) -> ListedSignals:
    nodes = nodes or signal_rows.listed_nodes(table)
    known, origin, layout = set(nodes), table.origin, None
    if _comment_is_header(table, nodes):
        table = table.named(table.comment)
    top = _spelled_as_nodes(pd.Series(table.top, dtype=str), nodes)
    table = signal_rows.without_unit_rows(table)
    # Where the nodes have no column each, one column may list them.
    may_be_readings = ~signal_rows.holds_words(table.body) & ~top.map(signal_rows.is_label_name)
    is_narrow = may_be_readings.sum() < len(nodes) and 2 * top.isin(known).sum() < len(nodes)
    if is_narrow and (key := signal_rows.node_column(table, known)) is not None:
        table, layout = signal_rows.pivoted(table, key, known)
        top = pd.Series(table.top, dtype=str)
    cells = table.cells
    # Times and sample names are no numbers, or have a telling header.
    is_label = signal_rows.holds_words(table.body) & ~top.isin(known).to_numpy()
    is_titled = np.array([name not in known and signal_rows.is_label_name(name) for name in top])
    is_titled[1:] &= np.logical_and.accumulate(is_titled | is_label)[1:] | (top != "")[1:]
    readings = ~is_label & ~is_titled
    has_header = bool(table.names) or _is_header(top[readings], cells.loc[:, readings], known)
    rows = table.headed().cells if has_header else cells
    if rows.empty:
        raise InputError(f"{origin} has a header but no readings. Check that it is the right file.")
    if has_header:
        Table(rows, origin, top.tolist()).check_row_lengths()
    is_label = is_label | (is_titled & (has_header or (top != "").to_numpy()))
    titles = [t if has_header and not is_saved_index(t) else "sample" for t in top[is_label]]
    titles = [f"{t}_{i + 1}" if t in titles[:i] else t for i, t in enumerate(titles)]
    labels = rows.loc[:, is_label].apply(as_text).set_axis(titles, axis=1).reset_index(drop=True)
    if flattened(labels.tail(1)).str.fullmatch(_SUMMARY).any():
        raise InputError(f"{origin}, line {rows.index[-1]}: a summary is no sample. Remove it.")
    if is_label.all():
        raise InputError(f"{origin} has no column of numbers. Write them like -1234.5.")
    values = numbers_in(rows.loc[:, ~is_label], origin, as_written=False)[:, :, None]
    names = top[~is_label].tolist() if has_header else None
    others = rows.loc[:, is_label]
    layout = layout or Layout(others, table.top if has_header else None)
    timing = signal_rows.timing_of(others, titles)
    return ListedSignals(values, names, labels, origin, layout, *timing, table.notes)


def _comment_is_header(table: Table, nodes: list[str]) -> bool:
    rows = (table.comment, table.top)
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
