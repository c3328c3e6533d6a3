"""A table with one edge in each row."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.arrays import as_array
from edgenoise.study.data.readers.edge_headers import (
    header_above_nodes,
    header_position,
    named_ends,
    without_size_line,
)
from edgenoise.study.data.readers.graphs import ListedGraph
from edgenoise.study.data.readers.tables import Table, has_any_name, is_saved_index, read_table
from edgenoise.study.data.readers.values import (
    as_text,
    counts_rows,
    is_empty,
    is_missing,
    is_number,
    is_text,
    numbers_in,
    times_in,
    whole_ids,
    with_truth_as_numbers,
)
from edgenoise.study.errors import InputError

_WEIGHT_NAME = re.compile(r"(edge)?\W?weights?|w|strength", re.IGNORECASE)
_ZERO = r"(?i)[-+]?0*[.,]?0+(e[-+]?\d+)?|0\.|false"
_FLAG = r"(?i)[01](\.0*)?|true|false"


def pair_columns(array: Array, widths: tuple[int, ...]) -> pd.DataFrame | None:
    """A row for each pair, whichever way they run. None unless a side has one of these widths."""
    if array.ndim != 2 or not set(widths) & set(array.shape):
        return None
    return pd.DataFrame(array if array.shape[1] in widths else array.T).infer_objects()


def graph_from_edge_list(table: Table, data: Data) -> ListedGraph:
    table = _edge_rows(table, data)
    rows, origin, used = table.cells, table.origin, list(_ends(table, data))
    _check_last_row(rows[used], origin)
    graph = ListedGraph.from_ids(*(rows[end] for end in used))
    if data.time:
        used.append(table.column(data.time, "data.time"))
        graph.times = times_in(rows[used[-1]], origin)
    if (weight := _weight_column(table, used, data)) is not None:
        used.append(weight)
        if data.has_signals or not is_text(rows[weight]):
            graph.weights = numbers_in(with_truth_as_numbers(rows[[weight]]), origin)[:, 0]
        else:  # only whether it is 0 matters, so no way of writing a number is an error
            is_zero = rows[weight].str.fullmatch(_ZERO).to_numpy(bool)
            graph.weights = np.where(is_zero, 0, np.where(rows[weight] == "1", 1, 2))
    others = [
        c for c in range(rows.shape[1]) if c not in used and (not table.names or table.names[c])
    ]
    if others:
        graph.notes.append(f"not used: {', '.join(map(table.label, others))}")
    return graph


def read_pairs(source: Any, nodes: pd.Index, data: Data) -> tuple[Array, Array]:
    """(2, pairs) ids in the order given, and their positions in `nodes`, or −1.

    `data` is how the graph was read.
    """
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
    table = _edge_rows(table, data, nodes)
    ends = [as_text(table.cells[end]) for end in _ends(table, data)]
    return np.array(ends, object), np.stack([positions_of(ids, nodes) for ids in ends])


def positions_of(ids: pd.Series, nodes: pd.Index) -> Array:
    positions = nodes.get_indexer(pd.Index(ids))
    for spelling in (ids.str.removeprefix("'"), whole_ids(ids)):  # `'=x` as we write it; `7.0`
        positions = np.where(positions < 0, nodes.get_indexer(pd.Index(spelling)), positions)
    return positions


def _edge_rows(table: Table, data: Data, nodes: pd.Index | None = None) -> Table:
    """With its header, if any, taken from its rows. `nodes` are the graph's, if it is known."""
    wanted = [name for name in (data.source, data.target, data.weight, data.time) if name]
    if data.header is not False and _comment_is_header(table, wanted):
        table = table.named(table.comment)
    cells, origin = table.cells, table.origin
    if cells.shape[1] < 2:
        raise InputError(f"{origin} has one column. An edge list has a node at each end of a row.")
    if table.names:
        table = table._replace(cells=cells[~np.all([is_empty(cells[c]) for c in cells], 0)])
    else:
        cells = _without_marked_lines(cells)
        if nodes is None:
            cells = without_size_line(cells) if data.header is None else cells
            header = header_position(cells, origin, data.header, wanted)
        else:
            header = header_above_nodes(cells, origin, nodes, wanted)
        table = Table(cells, origin) if header is None else Table(cells, origin).headed(header)
    if table.cells.empty:
        raise InputError(f"{origin} has a header but no edges. Check that it is the right file.")
    table.check_row_lengths()
    names = table.names
    if names and not names[-1] and names[0] and counts_rows(table.cells[0]) and not data.source:
        raise _which_ends(origin, "the first column may be row numbers or nodes")
    return table


def _ends(table: Table, data: Data) -> tuple[int, int]:
    """The columns of the source and the target, both filled in every row."""
    rows, names, origin = table.cells, table.names, table.origin
    if data.source and data.target:
        ends = table.column(data.source, "data.source"), table.column(data.target, "data.target")
    else:
        ends = (names and named_ends(names)) or _first_two(rows, names, origin)
    for line in rows.index[is_empty(rows[ends[0]]) | is_empty(rows[ends[1]])][:1]:
        raise InputError(f"{origin}, line {line}: an edge needs two nodes. Fill in or remove it.")
    return ends


def _comment_is_header(table: Table, wanted: list[str]) -> bool:
    """If it names the columns, and the first row does not."""

    def names_columns(row: list[str]) -> bool:
        return bool(named_ends(row)) or has_any_name(row, wanted)

    # Prose has as many words as a table has columns now and then, and `from` and `to` among them.
    is_prose = {"from", "to"} <= set(table.comment) and named_ends(table.comment) != (0, 1)
    return names_columns(list(table.comment)) and not names_columns(table.top) and not is_prose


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


def _weight_column(table: Table, used: list[int], data: Data) -> int | None:
    if data.weight:
        return table.column(data.weight, "data.weight")
    others = [column for column in range(table.cells.shape[1]) if column not in used]
    if not table.names:
        return others[0] if data.has_signals and len(others) == 1 else None
    return next((c for c in others if _holds_weights(table.cells[c], table.names[c])), None)


def _holds_weights(column: pd.Series, name: str) -> bool:
    """A label says whether a pair is an edge only if it is yes or no. Else it is a kind of edge."""
    if name.lower() == "label":
        return bool(as_text(column.drop_duplicates()).str.fullmatch(_FLAG).all())
    # A stray word among the weights is a mistake to point out, not a reason to drop them all.
    is_named = bool(_WEIGHT_NAME.fullmatch(name))
    return is_named and (is_number(column) | is_missing(column)).mean() > 0.8


def _first_two(rows: pd.DataFrame, names: list[str] | None, origin: str) -> tuple[int, int]:
    columns = [c for c in range(rows.shape[1]) if not (names and is_saved_index(names[c]))]
    if len(columns) < 2:
        raise InputError(f"{origin}: the header names one column. Name both ends of the edge.")
    if as_text(rows[columns[0]].head(10)).str.fullmatch(r"[(\[][^)\]]*").all():
        raise InputError(f"{origin} has brackets around its edges. Remove them.")
    if len(columns) > 2 and (doubt := _doubt_about_ends(rows[columns])):
        raise _which_ends(origin, doubt)
    return columns[0], columns[1]


def _doubt_about_ends(rows: pd.DataFrame) -> str | None:
    """Why the first two of three or more columns may not be the ends."""
    first, second, third = (rows.iloc[:, column] for column in range(3))
    if counts_rows(first) and not counts_rows(second):
        return "the first column may be row numbers or nodes"
    if len(rows) <= 3 and rows.shape[1] > 8:
        return "its edges may run across, and each needs a row of its own"
    if (
        rows.shape[1] > 3
        and len(rows) > 3
        and second.isin([0, 1, "0", "1", "0.0", "1.0"]).mean() > 0.8
    ):
        return "it may be an adjacency matrix, but that would be square"
    if len(rows) < 10 or _shared(first, second):
        return None
    if max(_shared(first, third), _shared(second, third)) > 0.25:
        return "the first two columns share no node, but one of them and the third do"
    return None


def _shared(one: pd.Series, other: pd.Series) -> float:
    """The share of their distinct values that both have, in the first rows."""
    ones, others = (set(as_text(column.head(100_000)).unique()) for column in (one, other))
    return len(ones & others) / len(ones | others)


def _which_ends(origin: str, doubt: str) -> InputError:
    return InputError(
        f"{origin}: {doubt}. Set data.source and data.target to the two ends' columns."
    )


def _without_marked_lines(cells: pd.DataFrame) -> pd.DataFrame:
    """`#tag` is a name, except in a row that has no other end or among numbered nodes."""
    marked = cells[0].str.startswith(("#", "%")).to_numpy(bool)
    if not marked.any():
        return cells
    marked = marked & (np.arange(len(cells)) > 0 if named_ends(cells.iloc[0].tolist()) else True)
    numbered = is_number(cells[0][~marked].iloc[1:])
    return cells[~(marked if len(numbered) and numbered.all() else marked & (cells[1] == ""))]
