"""Telling an edge list's header from its first edge."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import numbered
from edgenoise.study.data.readers.delimited import SPACES
from edgenoise.study.data.readers.edge_ends import named_ends
from edgenoise.study.data.readers.tables import TOP_ROWS, Table, has_any_name
from edgenoise.study.data.readers.values import is_empty, is_number
from edgenoise.study.errors import InputError

_TELLING_NAMES = ("weight", "label", "relation", "predicate", "interaction", "evidence")


def edge_rows(table: Table, data: Data, nodes: pd.Index | None = None) -> Table:
    """The table with its header, if it has one, and only edges as its rows."""
    table = _without_comments(table, data)
    if not table.names and data.header is None:
        table = _without_pandas_header(_without_count_line(table), nodes)
    if not table.names:
        position = _header_position(table.cells, table.origin, data.header, _wanted(data))
        table = table if position is None else table.headed(position)
    return _checked(table)


def pair_rows(table: Table, data: Data, nodes: pd.Index) -> Table:
    """The same for pairs to be scored. They may share no node, so only the graph can tell."""
    table, wanted = _without_comments(table, data), _wanted(data)

    def is_no_pair(row: pd.Series) -> bool:
        names, is_node = row.tolist(), row.isin(nodes).to_numpy()
        if ends := named_ends(names):  # `user1,user2` may well be two nodes
            return not is_node[list(ends)].all()
        if has_any_name(names, wanted) or names[0] == "":
            return True
        return not is_node.any() and not is_number(row.head(2)).all()

    if not table.names:
        rows = (row.astype(str) for _, row in table.cells.head(TOP_ROWS).iterrows())
        above = len(list(takewhile(is_no_pair, rows)))
        position = _header_position(table.cells, table.origin, above > 0, wanted)
        table = table if position is None else table.headed(min(position, above - 1))
    return _checked(table)


def _wanted(data: Data) -> list[str]:
    """The columns that the study names."""
    return [name for name in (data.source, data.target, data.weight, data.time, data.label) if name]


def _checked(table: Table) -> Table:
    if table.separator is None:  # a DataFrame may have empty rows
        is_filled = ~np.all([is_empty(column) for _, column in table.cells.items()], 0)
        table = table._replace(cells=table.cells[is_filled])
    if table.cells.empty:
        raise InputError(
            f"{table.origin} has a header but no edges. Check that it is the right file."
        )
    table.check_row_lengths()
    return table


def _without_comments(table: Table, data: Data) -> Table:
    """Without lines marked by `#` or `%`. One that names the columns becomes the header."""

    def names_columns(row: Sequence[str]) -> bool:
        return bool(named_ends(row)) or has_any_name(row, [*_wanted(data), *_TELLING_NAMES])

    cells, comment = table.cells, table.comment
    if cells.shape[1] < 2:
        raise InputError(
            f"{table.origin} has one column. An edge list has a node at each end of a row."
        )
    if table.names:
        return table
    # `#tag` is a name, except in a row that has no other end or among numbered nodes.
    marked = cells[0].str.startswith(("#", "%")).to_numpy(bool)
    is_header = np.zeros(len(cells), bool)
    if marked.any() and not marked.all():
        last = int(marked.argmin()) - 1  # of those that open the file
        among_numbers = is_number(cells[0][~marked].iloc[1:]).all() and (~marked).sum() > 1
        row = [re.sub(r"^[#%]+\s*", "", cell) for cell in cells.iloc[last]]
        is_new = not marked[last + 1 :].any() and not _recurs(
            cells, last, (0, 1), numbers_count=False
        )
        is_worded = all(row) and not is_number(pd.Series(row, dtype=str)).any()
        if (
            last >= 0
            and is_worded
            and (named_ends(row) or (is_new and (names_columns(row) or not among_numbers)))
        ):
            comment, is_header[: last + 1] = row, data.header is not False
        cells = cells[~(is_header | (marked if among_numbers else marked & (cells[1] == "")))]
    table = table._replace(cells=cells)
    # Prose has as many words as a table has columns now and then, and `from` and `to` among them.
    is_prose = table.separator == SPACES and not is_header.any() and not _are_names(comment, data)
    if data.header is False or is_prose or not (is_header.any() or names_columns(comment)):
        return table
    has_own = (named_ends(table.top) or has_any_name(table.top, _wanted(data))) and not _recurs(
        cells, 0, (0, 1)
    )
    return table if has_own else table.named(comment)


def _are_names(words: Sequence[str], data: Data) -> bool:
    ends = named_ends(words)
    if {"from", "to"} <= set(words):
        return ends == (0, 1)
    return (
        bool(ends) or has_any_name(words, _wanted(data)) or has_any_name(words[2:], _TELLING_NAMES)
    )


def _without_count_line(table: Table) -> Table:
    """Many collections start with the counts of nodes and edges, or with a matrix's size."""
    first, rows = [cell for cell in table.top if cell], table.body
    if len(first) not in (2, 3) or not all(re.fullmatch("[0-9]{1,18}", cell) for cell in first):
        return table
    *sides, edges = map(int, first)
    if len(rows) < 3 or len(rows) not in (edges, 2 * edges, edges / 2):  # one way, or both ways
        return table
    ends = pd.concat([rows[0], rows[1]]).drop_duplicates()
    are_whole = ends.str.fullmatch("[0-9]{1,18}").all()
    largest = int(ends.astype("int64[pyarrow]").max()) if are_whole else 0
    fits = max(sides) in (len(ends), largest, largest + 1) or sum(sides) == len(ends)
    is_an_edge = len(first) == table.cells.shape[1] and ends.isin(first[:2]).sum() == len(
        set(first[:2])
    )
    if fits and (not is_an_edge or (len(first) == 3 and edges == len(rows))):
        note = f"line {table.cells.index[0]} counts the nodes and edges, and is no edge"
        return table._replace(cells=rows, notes=(*table.notes, note))
    if fits or (edges == len(rows) and not is_an_edge and sum(sides) > len(ends)):
        raise _header_or_edge(table, "It may count the nodes and edges")
    return table


def _without_pandas_header(table: Table, nodes: pd.Index | None) -> Table:
    """pandas names columns 0, 1, 2, … unless it is told not to, and that looks like an edge."""
    rows = table.body
    if table.top != numbered(rows.shape[1]) or rows.empty:
        return table
    has_whole_numbers = [
        c.head(1000).str.fullmatch(r"-?[0-9]+(\.0*)?").any() for _, c in rows.items()
    ]
    if not any(has_whole_numbers[:2]) or (not all(has_whole_numbers) and table.separator != SPACES):
        return table.headed()
    if table.separator == SPACES:  # which pandas' users rarely ask for, and NetworkX writes
        return table
    ends = [rows[0], rows[1]] if nodes is None else [pd.Series(nodes)]
    if not all(any((end == node).any() for end in ends) for node in "01"):
        raise _header_or_edge(table, "pandas writes such a header, and 0 or 1 does not occur again")
    note = f"line {table.cells.index[0]} is taken as an edge, unless data.header=true"
    return table._replace(notes=(*table.notes, note))


def _header_or_edge(table: Table, reason: str) -> InputError:
    first, second = (cell[:100] for cell in table.top[:2])
    return InputError(
        f"{table.origin}, line {table.cells.index[0]}: is {first!r}, {second!r} a header or "
        f"an edge? {reason}. Set data.header to true or false."
    )


def _header_position(
    cells: pd.DataFrame, origin: str, declared: bool | None, wanted: Sequence[str]
) -> int | None:
    """The rows above the header are a title. `wanted` are columns that the study names."""
    if declared is False:
        return None
    top = cells.head(min(TOP_ROWS, len(cells) // 2 + 1))
    for position, row in enumerate(top.to_numpy(object).tolist()):
        if has_any_name(row, wanted):
            return position
        if (ends := named_ends(row)) is None or _recurs(cells, position, ends):
            continue
        # Below an edge, `head,tail` is another edge.
        if not (position and _recurs(cells, position - 1, ends, numbers_count=False)):
            return position
    # Words above a column of numbers. The end columns decide, since a weight may be missing.
    rest = cells.iloc[len(top) : len(top) + 1000]
    numeric = [c for c in range(cells.shape[1]) if len(rest) and is_number(rest[c]).all()]
    deciding = [column for column in numeric if column < 2] or numeric
    worded = np.zeros(len(top) + 1, bool)
    worded[0] = top.iat[0, 0] == ""  # above a saved index
    for column in deciding:
        worded[:-1] |= ~is_number(top[column]) & (top[column] != "").to_numpy()
    leading = int(np.argmin(worded))
    if leading and not _recurs(cells, leading - 1, (0, 1), numbers_count=False):
        return leading - 1
    if declared:
        return 0
    if deciding or _recurs(cells, 0, (0, 1)):
        return None
    is_telling = [has_any_name(row, _TELLING_NAMES) for row in top.to_numpy(object).tolist()]
    if cells.shape[1] > 2 and is_telling[0] and not any(is_telling[1:]):
        return 0
    raise _header_or_edge(Table(cells, origin), "Neither name occurs again")


def _recurs(
    cells: pd.DataFrame, position: int, ends: tuple[int, int], *, numbers_count: bool = True
) -> bool:
    """Whether a name in this row is a node further down."""
    names = pd.Series([cells.iat[position, end] for end in ends], dtype=str)
    names = names[(names != "") & (numbers_count | ~is_number(names))]
    below = cells.iloc[position + 1 :]
    found = below[below[ends[0]].isin(names) | below[ends[1]].isin(names)]
    is_repeat = (found == cells.iloc[position]).all(axis=1)
    # Joined files repeat their header, but an edge may be repeated too.
    return not is_repeat.all() if named_ends(cells.iloc[position].tolist()) else len(found) > 0
