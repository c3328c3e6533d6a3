"""A table with one edge in each row."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.arrays import as_array
from edgenoise.study.data.readers.delimited import SPACES
from edgenoise.study.data.readers.edge_ends import SAMPLE_COLUMNS, edge_ends, named_ends
from edgenoise.study.data.readers.edge_headers import edge_rows, pair_rows
from edgenoise.study.data.readers.edge_weights import read_weights
from edgenoise.study.data.readers.graphs import ListedGraph
from edgenoise.study.data.readers.tables import TOP_ROWS, Table, has_any_name, read_table
from edgenoise.study.data.readers.values import (
    as_text,
    is_empty,
    is_number,
    is_text,
    times_in,
    whole_ids,
)
from edgenoise.study.errors import InputError

_CYTOSCAPE_EDGE = r"^(.+?) \([^()]+\) (.+)$"
_ID_SPACE = re.compile(r":(?:START|END)_ID\((.+)\)")


def pair_columns(array: Array, widths: tuple[int, ...]) -> pd.DataFrame | None:
    """A row for each pair, whichever way they run. None unless a side has one of these widths."""
    if array.ndim != 2 or not set(widths) & set(array.shape):
        return None
    return pd.DataFrame(array if array.shape[1] in widths else array.T).infer_objects()


def graph_from_edge_list(table: Table, data: Data, nodes: pd.Index | None = None) -> ListedGraph:
    """The pairs stay in the rows' order. `nodes` are the graph's, if it is known."""
    table = _with_cytoscape_ends(edge_rows(table, data, nodes), data)
    used = list(_filled_ends(table, data, nodes))
    _check_last_row(table.cells[used], table.origin)
    graph = _graph_between(table, *used)
    graph.notes[:0] = table.notes
    _check_ids(graph.ids, table, data)
    if data.time:
        used.append(table.column(data.time, "data.time"))
        graph.times = times_in(table.cells[used[-1]], table.origin)
    used += read_weights(graph, table, _others(table, used), data)
    if others := _others(table, used):
        graph.notes.append(f"not used: {', '.join(map(table.label, others))}")
    for column in others[:SAMPLE_COLUMNS]:
        words = table.cells[column].head(100)
        words = words[~is_empty(words) & ~is_number(words)]
        if is_text(words) and len(words) and not set(words).difference(graph.ids):
            graph.notes.append(f"{table.label(column)} holds nodes too, but gives no edges")
    return graph


def read_pairs(source: Any, sides: Sequence[pd.Index], data: Data) -> tuple[Array, Array]:
    """(2, pairs) ids in the order given, and their positions among `sides`, or −1.

    `sides` are the graph's sources and its targets, and `data` is how it was read.
    """
    nodes = sides[0].append(sides[1]).unique()
    if isinstance(source, Path):
        table = read_table(source, "pairs")
    elif isinstance(source, pd.DataFrame):
        table = Table.of(source, "pairs")
    elif (columns := pair_columns(array := as_array(source), widths=(2,))) is not None:
        table = Table.of(columns, "pairs")
    else:
        raise InputError(f"pairs has shape {array.shape}. Give two nodes for each pair.")
    # The graph's file may have had a header, or other columns, that this one lacks.
    is_named = has_any_name([*table.comment, *table.top], [data.source or "0"])
    unnamed = {} if is_named else {"source": None, "target": None}
    data = data.model_copy(update=unnamed | {"header": None})
    table = pair_rows(table, data, nodes)
    ends = [as_text(table.cells[end]) for end in _filled_ends(table, data, nodes)]
    return np.array(ends, object), np.stack(list(map(positions_of, ends, sides)))


def positions_of(ids: pd.Series, nodes: pd.Index) -> Array:
    positions = nodes.get_indexer(pd.Index(ids))
    for spelling in (ids.str.removeprefix("'"), whole_ids(ids)):  # `'=x` as we write it; `7.0`
        positions = np.where(positions < 0, nodes.get_indexer(pd.Index(spelling)), positions)
    return positions


def _with_cytoscape_ends(table: Table, data: Data) -> Table:
    """Cytoscape's edge table has both ends in one cell, as `A (interacts with) B`."""
    if data.source or not table.names or named_ends(table.names):
        return table
    for column, name in enumerate(table.names):
        if name.lower() in ("name", "shared name"):
            ends = as_text(table.cells[column]).str.extract(_CYTOSCAPE_EDGE)
            if ends.notna().all(axis=None):
                cells = pd.concat([table.cells, ends], axis=1, ignore_index=True)
                return table._replace(cells=cells, names=[*table.names, "source", "target"])
    return table


def _filled_ends(table: Table, data: Data, nodes: pd.Index | None) -> tuple[int, int]:
    rows, ends = table.cells, edge_ends(table, data, nodes)
    for line in rows.index[is_empty(rows[ends[0]]) | is_empty(rows[ends[1]])][:1]:
        raise InputError(
            f"{table.origin}, line {line}: an edge needs two nodes. Fill in or remove it."
        )
    return ends


def _graph_between(table: Table, source: int, target: int) -> ListedGraph:
    """With what the file says of its kind, as KONECT, SNAP and Neo4j do."""
    graph = ListedGraph.from_ids(table.cells[source], table.cells[target])
    is_title = table.separator == SPACES and (table.cells.iloc[:TOP_ROWS, -1] == "").all()
    names = None if is_title else table.names
    graph.headers = (names[source], names[target]) if names else ("", "")
    spaces = {space[1] for space in map(_ID_SPACE.search, graph.headers) if space}
    if len(spaces) == 2 or any(re.match(r"%\s*bip\b", line) for line in table.comments):
        graph.declares = "two sides"
    elif any(re.match(r"(?i)%\s*asym\b|#\s*directed\b", line) for line in table.comments):
        graph.declares = "direction"
    return graph


def _check_ids(ids: list[str], table: Table, data: Data) -> None:
    """An id may have swallowed other rows or other nodes."""
    names = pd.Series(ids, dtype=str)
    names, everyone = names[names.str.contains(r"[\n,;|]")], names
    for name in names[names.str.contains("\n")].head(1):
        raise InputError(
            f"{table.origin}: the id {name[:40]!r} runs over several lines. Check its quotes."
        )
    if len(names) < 2 or data.source:
        return
    parts = names.str.split(r"[,;|]").explode().str.strip("[]{}()'\" ")
    # A listed node also stands alone, or comes first in one list and later in another.
    is_later = parts.index.duplicated()
    is_node = parts.isin(everyone) | (parts.isin(parts[is_later]) & parts.isin(parts[~is_later]))
    are_lists = is_node.groupby(level=0).sum() >= 2
    if are_lists.mean() >= 0.25:
        raise InputError(
            f"{table.origin}: {names[are_lists].iloc[0]!r} may list several nodes. Give each edge "
            "its own row, or set data.source and data.target if it is one node's name."
        )


def _check_last_row(ends: pd.DataFrame, origin: str) -> None:
    """Words that share no node with the numbered edges above them are a footer."""
    last, above = ends.iloc[-1].astype(str), ends.iloc[:-1]
    if len(above) < 10 or is_number(last).all() or above.isin(last.tolist()).any(axis=None):
        return
    if all(is_number(column).all() for _, column in above.items()):
        raise InputError(
            f"{origin}, line {ends.index[-1]}: {last.iloc[0]!r}, {last.iloc[1]!r} is no edge "
            "between numbered nodes. Remove the line."
        )


def _others(table: Table, used: list[int]) -> list[int]:
    """The columns that have no use yet, without saved row names."""
    columns = range(table.cells.shape[1])
    return [c for c in columns if c not in used and (not table.names or table.names[c])]
