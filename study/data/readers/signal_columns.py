"""Matching the columns of readings to a graph's nodes, by name or by position."""

from dataclasses import replace

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.data.dataset import SignalData, Signals, counted_notes, numbered, simple_edges
from edgenoise.study.data.readers.graphs import SimpleGraph
from edgenoise.study.data.readers.signals import ListedSignals
from edgenoise.study.data.readers.values import numbered_like, off_by_one
from edgenoise.study.errors import InputError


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
    if signals.is_shuffled:
        notes.append(
            "the rows are not in time order, and are split as they come: sort them by time"
        )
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
        times=signals.times,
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
