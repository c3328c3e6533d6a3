"""A table with one edge in each row."""

import re

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.edge_headers import (
    header_above_nodes,
    header_position,
    named_ends,
    without_size_line,
)
from edgenoise.study.data.readers.graphs import ListedGraph
from edgenoise.study.data.readers.tables import Table
from edgenoise.study.data.readers.values import (
    TRUTH,
    below_header,
    check_row_lengths,
    column_named,
    counts_rows,
    has_any_name,
    is_missing,
    is_number,
    is_saved_index,
    numbers_in,
    times_in,
    whole_ids,
)
from edgenoise.study.errors import InputError

_WEIGHT_NAME = re.compile(r"(edge)?\W?weights?|w|strength", re.IGNORECASE)
_FLAG = r"(?i)[01](\.0*)?|true|false"


def pair_columns(array: Array, widths: tuple[int, ...]) -> pd.DataFrame | None:
    """A row for each pair, whichever way they run. None unless a side has one of these widths."""
    if array.ndim != 2 or not set(widths) & set(array.shape):
        return None
    return pd.DataFrame(array if array.shape[1] in widths else array.T).infer_objects()


def edge_rows(
    table: Table, data: Data, nodes: pd.Index | None = None
) -> tuple[pd.DataFrame, list[str] | None]:
    """The rows below any header, and its names. `nodes` are the graph's, if it is known."""
    wanted = [name for name in (data.source, data.target, data.weight, data.time) if name]
    if data.header is not False and _comment_is_header(table, wanted):
        table = table.headed_by_comment()
    cells, origin = table.cells, table.origin
    if cells.shape[1] < 2:
        raise InputError(f"{origin} has one column. An edge list has a node at each end of a row.")
    header: int | None = 0
    if table.has_header:
        cells = cells[(cells != "").any(axis=1)]
    else:
        cells = _without_marked_lines(cells)
        if nodes is None:
            cells = without_size_line(cells) if data.header is None else cells
            header = header_position(cells, origin, data.header, wanted)
        else:
            header = header_above_nodes(cells, origin, nodes, wanted)
    names = None if header is None else cells.iloc[header].tolist()
    rows = cells if header is None else below_header(cells.iloc[header:])
    if rows.empty:
        raise InputError(f"{origin} has a header but no edges. Check that it is the right file.")
    check_row_lengths(rows, names, origin)
    if names and not names[-1] and names[0] and counts_rows(rows[0]) and not data.source:
        raise _which_ends(origin, "the first column may be row numbers or nodes")
    return rows, names


def edge_ends(
    rows: pd.DataFrame, names: list[str] | None, origin: str, data: Data
) -> tuple[int, int]:
    """The columns of the source and the target, both filled in every row."""
    if data.source and data.target:
        ends = tuple(_column(rows, names, key, origin, data) for key in ("source", "target"))
    else:
        ends = (names and named_ends(names)) or _first_two(rows, names, origin)
    first, second = ends
    for line in rows.index[(rows[first] == "") | (rows[second] == "")][:1]:
        raise InputError(f"{origin}, line {line}: an edge needs two nodes. Fill in or remove it.")
    return first, second


def graph_from_edge_list(table: Table, data: Data) -> ListedGraph:
    (rows, names), origin = edge_rows(table, data), table.origin
    used = list(edge_ends(rows, names, origin, data))
    _check_last_row(rows[used], origin)
    ids = whole_ids(pd.concat([rows[end] for end in used], ignore_index=True))
    graph = ListedGraph.from_ids(ids.iloc[: len(rows)], ids.iloc[len(rows) :])
    if data.time:
        used.append(_column(rows, names, "time", origin, data))
        graph.times = times_in(rows[used[-1]], origin)
    if (weight := _weight_column(rows, names, used, origin, data)) is not None:
        used.append(weight)
        if data.has_signals:
            weights = rows[weight].replace(TRUTH)
            graph.weights = numbers_in(weights.to_frame(), origin)[:, 0]
        else:  # only whether it is 0 matters, so no way of writing a number is an error
            is_zero = (
                rows[weight]
                .str.fullmatch(r"(?i)[-+]?0*[.,]?0+(e[-+]?\d+)?|0\.|false")
                .to_numpy(bool)
            )
            graph.weights = np.where(is_zero, 0, np.where(rows[weight] == "1", 1, 2))
    others = [column for column in range(rows.shape[1]) if column not in used]
    if labels := [
        names[c] if names else f"column {c + 1}" for c in others if not names or names[c]
    ]:
        graph.notes.append(f"not used: {', '.join(labels)}")
    return graph


def _comment_is_header(table: Table, wanted: list[str]) -> bool:
    """If it names the columns, and the first row does not."""

    def names_columns(row: list[str]) -> bool:
        return bool(named_ends(row)) or has_any_name(row, wanted)

    # Prose has as many words as a table has columns now and then, and `from` and `to` among them.
    is_prose = {"from", "to"} <= set(table.comment) and named_ends(table.comment) != (0, 1)
    first = table.cells.iloc[0].tolist()
    return names_columns(list(table.comment)) and not names_columns(first) and not is_prose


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


def _column(rows: pd.DataFrame, names: list[str] | None, key: str, origin: str, data: Data) -> int:
    column = column_named(getattr(data, key), names, f"data.{key}", origin)
    if column >= rows.shape[1]:
        raise InputError(f"data.{key}={column + 1}, but {origin} has {rows.shape[1]} columns.")
    return column


def _weight_column(
    rows: pd.DataFrame, names: list[str] | None, used: list[int], origin: str, data: Data
) -> int | None:
    if data.weight:
        return _column(rows, names, "weight", origin, data)
    others = [column for column in range(rows.shape[1]) if column not in used]
    if not names:
        return others[0] if data.has_signals and len(others) == 1 else None
    return next((c for c in others if _holds_weights(rows[c], names[c])), None)


def _holds_weights(column: pd.Series, name: str) -> bool:
    """A label says whether a pair is an edge only if it is yes or no. Else it is a kind of edge."""
    if name.lower() == "label":
        return bool(column.str.fullmatch(_FLAG).all())
    # A stray word among the weights is a mistake to point out, not a reason to drop them all.
    is_named = bool(_WEIGHT_NAME.fullmatch(name))
    return is_named and (is_number(column) | is_missing(column)).mean() > 0.8


def _first_two(rows: pd.DataFrame, names: list[str] | None, origin: str) -> tuple[int, int]:
    columns = [c for c in range(rows.shape[1]) if not (names and is_saved_index(names[c]))]
    if len(columns) < 2:
        raise InputError(f"{origin}: the header names one column. Name both ends of the edge.")
    if rows[columns[0]].head(10).str.fullmatch(r"[(\[][^)\]]*").all():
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
    if rows.shape[1] > 3 and len(rows) > 3 and second.isin(["0", "1", "0.0", "1.0"]).mean() > 0.8:
        return "it may be an adjacency matrix, but that would be square"
    if len(rows) < 10 or _shared(first, second):
        return None
    if max(_shared(first, third), _shared(second, third)) > 0.25:
        return "the first two columns share no node, but one of them and the third do"
    return None


def _shared(one: pd.Series, other: pd.Series) -> float:
    """The share of their distinct values that both have, in the first rows."""
    ones, others = (set(column.head(100_000).unique()) for column in (one, other))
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
