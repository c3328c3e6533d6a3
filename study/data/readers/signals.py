"""Readings with a row for each sample, matched to a graph's nodes by name or by position."""

import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.data.dataset import SignalData, Signals, counted_notes, numbered, simple_edges
from edgenoise.study.data.readers import signal_rows
from edgenoise.study.data.readers.arrays import ARRAY_SUFFIXES, as_array, as_floats, read_arrays
from edgenoise.study.data.readers.graphs import SimpleGraph
from edgenoise.study.data.readers.size_limits import check_count
from edgenoise.study.data.readers.sources import chosen_part, suffix_of
from edgenoise.study.data.readers.tables import Table, is_saved_index, read_table, with_index
from edgenoise.study.data.readers.values import (
    as_text,
    counts_rows,
    flattened,
    is_missing,
    is_number,
    numbered_like,
    numbers_in,
    off_by_one,
    whole_ids,
)
from edgenoise.study.errors import InputError

FEWEST_STEPS = 1000  # of float32, between a node's lowest and highest reading
_SUMMARY = r"(?i)((grand )?totals?|sum|mean|average):?"


class ListedSignals(NamedTuple):
    values: (
        Array  # (samples, columns, channels), NaN where missing; float32 unless that is too coarse
    )
    names: list[str] | None
    labels: pd.DataFrame  # the columns that say when, not what
    origin: str
    newest_first: bool = False  # `values` and `labels` keep the source's order
    notes: tuple[str, ...] = ()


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
    values = _narrowed(np.asarray(as_floats(dense, origin)))
    if values.ndim not in (2, 3) or not values.size or np.isinf(values).any():
        raise InputError(f"{origin} needs finite numbers, as samples × nodes (× channels).")
    return ListedSignals(np.atleast_3d(values), None, pd.DataFrame(), origin)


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
    known, origin = set(nodes), table.origin
    if _comment_is_header(table, nodes):
        table = table.named(table.comment)
    top = _spelled_as_nodes(pd.Series(table.top, dtype=str), nodes)
    table = signal_rows.without_unit_rows(table)
    # Where the nodes have no column each, one column may list them.
    may_be_readings = ~signal_rows.holds_words(table.body) & ~top.map(signal_rows.is_label_name)
    is_narrow = may_be_readings.sum() < len(nodes) and 2 * top.isin(known).sum() < len(nodes)
    if is_narrow and (key := signal_rows.node_column(table, known)) is not None:
        table = signal_rows.pivoted(table, key, known)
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
    values = _narrowed(numbers_in(rows.loc[:, ~is_label], origin, as_written=False))[:, :, None]
    names, notes = top[~is_label].tolist() if has_header else None, table.notes
    moments = signal_rows.moments_of(rows.loc[:, is_label], titles)
    newest_first = moments is not None and signal_rows.is_newest_first(moments)
    if moments is not None and not newest_first and 3 * (np.diff(moments) < 0).sum() > len(rows):
        notes += ("the rows are not in time order, and are split as they come: sort them by time",)
    return ListedSignals(values, names, labels, origin, newest_first, notes)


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


def in_node_order(signals: ListedSignals, nodes: list[str], *, by_position: bool) -> Array:
    """For a trained model's nodes. A node without a column is missing in every sample."""
    names = signals.names
    if names is None or off_by_one(names, nodes) or _are_default(names, nodes):
        if signals.values.shape[1] != len(nodes):
            raise _wrong_width(signals, len(nodes))
        positions = numbered_like(nodes, len(nodes))
        if set(positions) != set(nodes) and by_position:
            return signals.values
        if set(positions) != set(nodes):
            raise InputError(
                f"{signals.origin} has no header. Put each node's id above its column."
            )
        signals = signals._replace(names=positions)
    columns = _columns(signals).get_indexer(pd.Index(nodes))
    _check_most_match(columns, nodes, signals.origin)
    return np.where(columns[:, None] >= 0, signals.values[:, columns], np.float32("nan"))


def _are_default(names: list[str], nodes: list[str]) -> bool:
    return names == numbered(len(nodes)) and set(names) != set(nodes)


def _in_column_order(graph: SimpleGraph, positions: list[str]) -> SimpleGraph:
    """So that later readings without names can be taken column by column too."""
    columns = pd.Index(positions).get_indexer(pd.Index(graph.ids))
    edges, places, _ = simple_edges(*columns[graph.edges])
    weights = None if graph.weights is None else graph.weights[places.argsort()]
    notes = (
        *graph.notes,
        f"signal columns matched to nodes by position, from {positions[0]}",
        *counted_notes(
            {"columns without edges kept as isolated nodes": len(positions) - len(graph.ids)}
        ),
    )
    return replace(graph, ids=positions, edges=edges, weights=weights, notes=notes)


def with_signals(
    graph: SimpleGraph, signals: ListedSignals, *, graph_has_names: bool
) -> SignalData:
    """By name where both have names. Else a node's number is its column's position."""
    width, names = signals.values.shape[1], signals.names
    positions, header = numbered_like(graph.ids, width), _columns(signals)
    if not graph_has_names and width != len(graph.ids):
        raise _wrong_width(signals, len(graph.ids))
    if graph_has_names and names and off_by_one(names, graph.ids):
        names = None
    by_position = True
    if not graph_has_names and set(names or ()) != set(graph.ids):
        columns, names = np.arange(width), names or graph.ids
    elif names and (set(names) & set(graph.ids) or not set(graph.ids) <= set(positions)):
        columns = header.get_indexer(pd.Index(graph.ids))
        _check_most_match(columns, graph.ids, signals.origin)
        by_position = False
    elif set(graph.ids) <= set(positions):
        graph = _in_column_order(graph, positions)
        columns, names = np.arange(width), names or positions
    else:
        raise InputError(
            f"{signals.origin} has {width:,} columns and no header, and the graph's nodes are not "
            "their positions. Put each node's id above its column."
        )
    notes = [*graph.notes, *signals.notes]
    if signals.newest_first:
        signals = signals._replace(values=signals.values[::-1])
        notes.append("rows listed newest first, put in time order")
    isolated = sorted(set(range(width)) - set(columns.tolist()), key=names.__getitem__)
    order = np.concatenate([columns[columns >= 0], isolated]).astype(int)
    values, is_kept = signals.values[:, order], (columns[graph.edges] >= 0).all(0)
    if np.isnan(values).all():
        raise InputError(f"{signals.origin} holds no readings. Check that it is the right file.")
    counts = {
        "nodes without a column of readings dropped": (columns < 0).sum(),
        "columns without edges kept as isolated nodes": len(isolated),
        "missing readings left out of every error": np.isnan(values).sum(),
    }
    if len(signals.labels.columns):
        notes.append(f"not readings: {', '.join(signals.labels.columns)}")
    return SignalData(
        ids=[names[column] for column in order],
        edges=(np.cumsum(columns >= 0) - 1)[graph.edges[:, is_kept]],
        weights=None if graph.weights is None else graph.weights[is_kept],
        signals=Signals(values, by_position=by_position),
        notes=(*notes, *counted_notes(counts)),
    )


def _columns(signals: ListedSignals) -> pd.Index:
    index = pd.Index(signals.names or [])
    if index.has_duplicates:
        twice = index[index.duplicated()][0]
        raise InputError(
            f"{signals.origin} has two columns called {twice!r}. Remove or rename one."
        )
    return index


def _check_most_match(columns: Array, nodes: list[str], origin: str) -> None:
    if 2 * (found := (columns >= 0).sum()) < len(nodes):
        raise InputError(
            f"{origin} has columns for {found:,} of the graph's {len(nodes):,} nodes. It has none "
            f"for {nodes[columns.argmin()]!r}, for one. Put each node's id above its column."
        )


def _wrong_width(signals: ListedSignals, nodes: int) -> InputError:
    samples, width, _ = signals.values.shape
    fix = (
        "Transpose it: rows are samples." if nodes - samples in (0, 1) else "Give each one column."
    )
    return InputError(f"{signals.origin} has {width:,} columns for {nodes:,} nodes. {fix}")
