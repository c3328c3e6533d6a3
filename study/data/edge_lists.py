"""A table with one edge in each row."""

import re

import numpy as np
import pandas as pd

from edgenoise.study.config.trial import Data
from edgenoise.study.data.cells import column_named, is_missing, is_number, numbers_in, times_in
from edgenoise.study.data.edge_headers import header_position, named_ends
from edgenoise.study.data.graphs import ListedGraph
from edgenoise.study.data.tables import Table
from edgenoise.study.errors import InputError

_WEIGHT_NAME = re.compile(r"(edge)?\W?weights?|w|strength|label", re.IGNORECASE)


def edge_rows(table: Table, data: Data) -> tuple[pd.DataFrame, list[str] | None]:
    """The rows below any header, and its names."""
    cells, origin = table.cells, table.origin
    if cells.shape[1] < 2:
        raise InputError(f"{origin} has one column. An edge list has a node at each end of a row.")
    header: int | None = 0
    if not table.has_header:
        cells = _without_marked_lines(cells)
        wanted = [name for name in (data.source, data.target, data.weight, data.time) if name]
        header = header_position(cells, origin, data.header, wanted)
    names = None if header is None else cells.iloc[header].tolist()
    rows = cells if header is None else cells.iloc[header + 1 :]
    if rows.empty:
        raise InputError(f"{origin} has a header but no edges. Check that it is the right file.")
    _check_row_lengths(rows, names, origin)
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
    graph = ListedGraph.from_ids(rows[used[0]], rows[used[1]])
    if data.time:
        used.append(_column(rows, names, "time", origin, data))
        graph.times = times_in(rows[used[-1]], origin)
    if (weight := _weight_column(rows, names, used, origin, data)) is not None:
        used.append(weight)
        if data.has_signals:
            graph.weights = numbers_in(rows[[weight]], origin)[:, 0]
        else:  # only whether it is 0 matters, so no way of writing a number is an error
            is_zero = rows[weight].str.fullmatch(r"(?i)[-+]?0*[.,]?0+|0\.|false").to_numpy(bool)
            graph.weights = np.where(is_zero, 0, np.where(rows[weight] == "1", 1, 2))
    others = [column for column in range(rows.shape[1]) if column not in used]
    if labels := [
        names[c] if names else f"column {c + 1}" for c in others if not names or names[c]
    ]:
        graph.notes.append(f"not used: {', '.join(labels)}")
    return graph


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
    if names:
        named = (c for c in others if _WEIGHT_NAME.fullmatch(names[c]))
        return next((c for c in named if (is_number(rows[c]) | is_missing(rows[c])).all()), None)
    return others[0] if data.has_signals and len(others) == 1 else None


def _check_row_lengths(rows: pd.DataFrame, names: list[str] | None, origin: str) -> None:
    """A separator inside a name shifts the row's cells, and shows as one cell too many."""
    for column in range(2, rows.shape[1]):
        filled = rows[column] != ""
        if not (names and names[column]) and 0 < filled.sum() < len(rows) / 2:
            raise InputError(
                f"{origin}, line {filled.idxmax()}: more cells than in the other rows. "
                "Put quotes around names that hold the separator."
            )


def _first_two(rows: pd.DataFrame, names: list[str] | None, origin: str) -> tuple[int, int]:
    columns = [c for c in range(rows.shape[1]) if not names or names[c]]  # an index has no name
    if len(columns) < 2:
        raise InputError(f"{origin}: the header names one column. Name both ends of the edge.")
    if len(columns) > 2 and counts_rows(rows[columns[0]]) and not counts_rows(rows[columns[1]]):
        raise InputError(
            f"{origin}: the first column may be row numbers or nodes. "
            "Set data.source and data.target to the two ends' columns."
        )
    return columns[0], columns[1]


def counts_rows(column: pd.Series) -> bool:
    """Whether it reads 0, 1, 2, … or 1, 2, 3, …, for long enough to be no accident."""
    if len(column) < 10 or column.iloc[:2].tolist() not in (["0", "1"], ["1", "2"]):
        return False
    return bool((column == (np.arange(len(column)) + int(column.iloc[0])).astype(str)).all())


def _without_marked_lines(cells: pd.DataFrame) -> pd.DataFrame:
    """`#tag` is a name, except in a row that has no other end or among numbered nodes."""
    marked = cells[0].str.startswith(("#", "%")).to_numpy(bool)
    if not marked.any():
        return cells
    marked = marked & (np.arange(len(cells)) > 0 if named_ends(cells.iloc[0].tolist()) else True)
    numbered = is_number(cells[0][~marked].iloc[1:])
    return cells[~(marked if len(numbered) and numbered.all() else marked & (cells[1] == ""))]
