"""Readings on a graph's nodes: a row for each sample, and a column for each node."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from edgenoise.study.data.arrays import ARRAY_SUFFIXES, as_array, read_arrays
from edgenoise.study.data.cells import flattened, is_missing, is_number, numbers_in
from edgenoise.study.data.dataset import Array, Dataset, Signals, counted_notes, numbered
from edgenoise.study.data.edge_lists import counts_rows
from edgenoise.study.data.sources import chosen_part, suffix_of
from edgenoise.study.data.tables import Table, read_table
from edgenoise.study.errors import InputError

LABEL_NAMES = ("", "date", "datetime", "index", "sample", "step", "t", "time", "timestamp")


class ListedSignals(NamedTuple):
    values: Array  # (samples, columns, channels) float32, with NaN where missing
    names: list[str] | None
    labels: pd.DataFrame  # the columns that say when, not what
    origin: str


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
    if not isinstance(source.index, pd.RangeIndex):
        source = source.reset_index(names=source.index.name or "sample", allow_duplicates=True)
    return _from_table(Table.of(source, origin), nodes)


def _from_array(array: Any, origin: str) -> ListedSignals:
    try:
        values = np.asarray(array.toarray() if hasattr(array, "toarray") else array, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"{origin} holds something other than numbers.") from None
    if values.ndim not in (2, 3) or not values.size or np.isinf(values).any():
        raise InputError(f"{origin} needs finite numbers, as samples × nodes (× channels).")
    return ListedSignals(np.atleast_3d(values), None, pd.DataFrame(), origin)


def _from_table(table: Table, nodes: list[str]) -> ListedSignals:
    cells, origin = table.cells, table.origin
    top, known = cells.iloc[0].astype(str), set(nodes)
    # Times and sample names lead a table, and have a telling header or are no numbers.
    leading = 0
    while leading < min(3, cells.shape[1] - 1) and top[leading] not in known:
        below = cells[leading].iloc[1:]
        is_text = 2 * (~is_number(below) & ~is_missing(below)).sum() > len(below)
        if not is_text and (top[leading].lower() not in LABEL_NAMES or is_missing(below).any()):
            break
        leading += 1
    has_header = table.has_header or _is_header(cells.iloc[:, leading:], known)
    rows = cells.iloc[1:] if has_header else cells
    if rows.empty:
        raise InputError(f"{origin} has a header but no readings. Check that it is the right file.")
    titles = [(has_header and top[column]) or "sample" for column in range(leading)]
    labels = rows.iloc[:, :leading].set_axis(titles, axis=1).reset_index(drop=True)
    values = numbers_in(rows.iloc[:, leading:], origin).astype(np.float32)[:, :, None]
    return ListedSignals(values, top[leading:].tolist() if has_header else None, labels, origin)


def _is_header(cells: pd.DataFrame, nodes: set[str]) -> bool:
    """Sensor ids are often numbers. Then they differ from each other, and from the readings."""
    top = cells.iloc[0].astype(str)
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


def in_node_order(signals: ListedSignals, nodes: list[str]) -> Array:
    """For a trained model's nodes. A node without a column is missing in every sample."""
    if signals.names is None or signals.names == numbered(len(nodes)) != nodes:
        if signals.values.shape[1] != len(nodes):
            raise _wrong_width(signals, len(nodes))
        return signals.values
    columns = _columns(signals).get_indexer(pd.Index(nodes))
    _check_most_match(columns, nodes, signals.origin)
    return np.where(columns[:, None] >= 0, signals.values[:, columns], np.float32("nan"))


def with_signals(graph: Dataset, signals: ListedSignals, *, graph_has_names: bool) -> Dataset:
    """By name where both have names. Else a node's number is its column's position."""
    width, names, notes = signals.values.shape[1], signals.names, list(graph.notes)
    first = 1 if "0" not in graph.ids and str(width) in graph.ids else 0
    positions = [str(column + first) for column in range(width)]
    if not graph_has_names and width != graph.nodes:
        raise _wrong_width(signals, graph.nodes)
    if not graph_has_names:
        columns, names = np.arange(width), names or graph.ids
    elif names and (set(names) & set(graph.ids) or not set(graph.ids) <= set(positions)):
        columns = _columns(signals).get_indexer(pd.Index(graph.ids))
        _check_most_match(columns, graph.ids, signals.origin)
    elif set(graph.ids) <= set(positions):
        columns, names = pd.Index(positions).get_indexer(pd.Index(graph.ids)), names or positions
        notes.append(f"signal columns matched to nodes by position, from {first}")
    else:
        raise InputError(
            f"{signals.origin} has {width:,} columns and no header, and the graph's nodes are not "
            "their positions. Put each node's id above its column."
        )
    _columns(signals)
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
    return replace(
        graph,
        ids=[names[column] for column in order],
        edges=(np.cumsum(columns >= 0) - 1)[graph.edges[:, is_kept]],
        weights=None if graph.weights is None else graph.weights[is_kept],
        signals=Signals(values),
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
