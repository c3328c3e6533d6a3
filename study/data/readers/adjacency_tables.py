"""A table that is an adjacency matrix."""

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.edge_ends import named_ends
from edgenoise.study.data.readers.graphs import ListedGraph
from edgenoise.study.data.readers.tables import Table
from edgenoise.study.data.readers.values import (
    TRUTH,
    as_text,
    counts_rows,
    flattened,
    is_number,
    numbers_and_gaps,
    numbers_in,
    typed_columns,
)
from edgenoise.study.errors import InputError

SMALLEST_MATRIX = 6  # with fewer columns, only names or zeros and ones tell it from an edge list


def graph_from_adjacency_table(table: Table, data: Data) -> ListedGraph | None:
    return _two_sided_matrix(table, is_asked=bool(data.bipartite)) or _square_matrix(table)


def _two_sided_matrix(table: Table, *, is_asked: bool) -> ListedGraph | None:
    """Zeros and ones, with names beside them and other names above, or with no names at all.

    Where two sides are asked for, it may hold other numbers, such as ratings, among its zeros.
    """
    above, width = pd.Series(table.top[1:], dtype=str), table.cells.shape[1]
    is_narrow = width < SMALLEST_MATRIX
    if width < 3 or (is_narrow and is_number(above).any()) or named_ends(table.top[:4]):
        return None
    if is_narrow and not table.body.iloc[:200, 1:].isin([0, 1, "0", "1"]).all(axis=None):
        return None
    beside = as_text(table.body[0])
    is_named = above.is_unique and beside.is_unique
    cells = table.body.iloc[:, 1:] if is_named else table.cells
    if not np.logical_or(*numbers_and_gaps(cells.head(200))).all():
        return None
    top = np.nan_to_num(numbers_in(cells.head(200), table.origin))
    if not (np.isin(top, (0, 1)).all() or (is_asked and (top == 0).mean() > 0.5)):
        return None
    if cells.shape[0] != cells.shape[1] and not is_named:
        return _matrix(cells, None, table.origin) if is_asked else None
    is_square = cells.shape[0] == cells.shape[1]
    if not is_named or (
        is_square
        and (
            above.isin(beside).any()
            or _row_of_each_column(pd.Series(table.top, dtype=str), beside) is not None
        )
    ):
        return None
    return _matrix(cells, [*beside, *above], table.origin)


def _square_matrix(table: Table) -> ListedGraph | None:
    """A square block of numbers, with or without names above it and beside it."""
    height, width, origin = len(table.body) + 1, table.cells.shape[1], table.origin
    if width < 3 or abs(height - width) > 1 or named_ends(table.top[:4]):
        return None
    cells, beside = table.cells, as_text(table.cells[0])
    above, body = pd.Series(table.top, dtype=str), slice(0 if table.names else 1, None)
    is_value, is_worded = np.logical_or(*numbers_and_gaps(cells)), ~typed_columns(cells)
    words = flattened(cells.loc[:, is_worded]).isin([*TRUTH, "inf", "Inf"])  # inf is refused below
    is_value[:, is_worded] |= words.to_numpy(bool).reshape(len(cells), is_worded.sum())
    if not is_value[body, 1:].all():
        return None
    may_be_named = height == width and not is_number(above).all()
    if may_be_named and (order := _row_of_each_column(above, beside.iloc[body])) is not None:
        return _matrix(
            cells.iloc[body].iloc[order, 1:], beside.iloc[body].iloc[order].tolist(), origin
        )
    if width < SMALLEST_MATRIX and not (
        height == width and cells.isin([0, 1, "0", "1", *TRUTH]).all(axis=None)
    ):
        return None
    if height > width and is_value[body].all():
        is_numbered = counts_rows(above) and above.iloc[0] == "0"
        return _matrix(cells.iloc[body], None if is_numbered else above.tolist(), origin)
    if len(cells) == height < width and is_value[:, 1:].all() and beside.is_unique:
        return _matrix(cells.iloc[:, 1:], beside.tolist(), origin)
    if height != width:
        return None
    if table.names or not is_value[0].all():
        raise InputError(f"{origin} is square, but its rows and columns name different nodes.")
    return _matrix(cells, None, origin)


def _row_of_each_column(above: pd.Series, beside: pd.Series) -> Array | None:
    """None unless the header and the first column name the same nodes."""
    # R writes no cell above the row names, and puts X or V before a number in a header.
    names = above.iloc[:-1] if above.iloc[-1] == "" and above.iloc[0] != "" else above.iloc[1:]
    for spelled in (names, names.str.replace(r"^[XV](\d+)$", r"\1", regex=True)):
        if spelled.is_unique and set(spelled) == set(beside):
            return np.asarray(pd.Index(beside).get_indexer(pd.Index(spelled)))
    return None


def _matrix(cells: pd.DataFrame, ids: list[str] | None, origin: str) -> ListedGraph:
    return ListedGraph.from_matrix(np.nan_to_num(numbers_in(cells, origin)), origin, ids)
