"""A table with one edge in each row: finding its header and the columns of the two ends."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from edgenoise.study.config.trial import Data
from edgenoise.study.data.cells import TOP_ROWS, as_text, below_title, is_number
from edgenoise.study.data.graphs import ListedGraph
from edgenoise.study.errors import InputError

_THING = r"(?:node|vertex|user|id|name|protein|gene|paper|item|entity|person|author|page)*"
_END_NAMES = [
    (re.compile(f"{_THING}(?:{first}){_THING}"), re.compile(f"{_THING}(?:{second}){_THING}"))
    for first, second in [
        ("source|srcn?|from|origin", "target|dstn?|dest|destination|to"),
        ("sender|citing", "recipient|receiver|cited"),
        ("head", "tail"),
        ("(?<=[a-z])(?:1|a)", "(?<=[a-z])(?:2|b)"),
    ]
]


def graph_from_cells(cells: pd.DataFrame, origin: str, data: Data) -> ListedGraph:
    """From a file's text cells, indexed by line."""
    cells = _without_marked_lines(below_title(cells))
    if cells.shape[1] < 2 or cells.empty:
        raise InputError(f"{origin} has one column. An edge list has a node at each end of a row.")
    header = _header_position(cells, origin, data.header)
    if header is None:
        return _graph(cells, None, origin)
    return _graph(cells.iloc[header + 1 :], cells.iloc[header].tolist(), origin)


def graph_from_frame(frame: pd.DataFrame, origin: str) -> ListedGraph:
    cells = pd.DataFrame({i: as_text(column) for i, (_, column) in enumerate(frame.items())})
    if cells.shape[1] < 2:
        raise InputError(f"{origin} has one column. An edge list has a node at each end of a row.")
    names = list(map(str, frame.columns))
    return _graph(cells.set_axis(range(1, len(cells) + 1)), names, origin)


def _graph(rows: pd.DataFrame, names: list[str] | None, origin: str) -> ListedGraph:
    if rows.empty:
        raise InputError(f"{origin} has a header but no edges. Check that it is the right file.")
    _check_row_lengths(rows, names, origin)
    ends = _end_columns(rows, names, origin)
    sources, targets = (rows[column] for column in ends)
    for line in rows.index[(sources == "") | (targets == "")][:1]:
        raise InputError(f"{origin}, line {line}: an edge needs two nodes. Fill in or remove it.")
    graph = ListedGraph.from_ids(sources, targets)
    unused = [c for c in rows if c not in ends and (names[c] if names else (rows[c] != "").any())]
    if unused:
        labels = (names[c] if names else f"column {c + 1}" for c in unused)
        graph.notes.append(f"not used: {', '.join(labels)}")
    return graph


def _check_row_lengths(rows: pd.DataFrame, names: list[str] | None, origin: str) -> None:
    """A separator inside a name shifts the row's cells, and shows as one cell too many."""
    for column in rows.columns[2:]:
        filled = rows[column] != ""
        if not (names and names[column]) and 0 < filled.sum() < len(rows) / 2:
            raise InputError(
                f"{origin}, line {filled.idxmax()}: more cells than in the other rows. "
                "Put quotes around names that hold the separator."
            )


def _end_columns(rows: pd.DataFrame, names: list[str] | None, origin: str) -> tuple[int, int]:
    if names and (named := _named_ends(names)):
        return named
    columns = [c for c in rows if not names or names[c]]  # a saved index has no name
    if len(columns) < 2:
        raise InputError(f"{origin}: the header names one column. Name both ends of the edge.")
    if len(columns) > 2 and _counts_rows(rows[columns[0]]) and not _counts_rows(rows[columns[1]]):
        raise InputError(
            f"{origin}: the first column may be row numbers or nodes. "
            "Name the two ends source and target in a header."
        )
    return columns[0], columns[1]


def _counts_rows(column: pd.Series) -> bool:
    first = column.iloc[0]
    if first not in ("0", "1") or len(column) < 10:
        return False
    return bool((column == (np.arange(len(column)) + int(first)).astype(str)).all())


def _named_ends(names: Sequence[str]) -> tuple[int, int] | None:
    words = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    for patterns in _END_NAMES:
        first, second = ([i for i, w in enumerate(words) if p.fullmatch(w)] for p in patterns)
        if first and second:
            return first[0], second[0]
    return None


def _without_marked_lines(cells: pd.DataFrame) -> pd.DataFrame:
    """`#tag` is a name, except in a row that has no other end or among numbered nodes."""
    marked = cells[0].str.startswith(("#", "%")).to_numpy(bool)
    if not marked.any() or cells.shape[1] < 2:
        return cells
    numbered = is_number(cells[0][~marked].iloc[1:])
    if len(numbered) and numbered.all():
        return cells[~marked]
    return cells[~(marked & (cells[1] == ""))]


def _header_position(cells: pd.DataFrame, origin: str, declared: bool | None) -> int | None:
    """The rows above the header are a title."""
    if declared is False:
        return None
    top = cells.head(min(TOP_ROWS, len(cells) // 2 + 1))
    rest = cells.iloc[len(top) :]
    for position, row in enumerate(top.itertuples(index=False)):
        if (ends := _named_ends(row)) and not _recurs(cells, position, ends):
            return position
    # Words above a column of numbers. The end columns decide, since a weight may be missing.
    numeric = [c for c in cells if len(rest) and is_number(rest[c].head(1000)).all()]
    deciding = [c for c in numeric if c < 2] or numeric
    worded = ~np.all([is_number(top[c]) | (top[c] == "") for c in deciding], axis=0)
    worded = worded | (top[0] == "").to_numpy() & (np.arange(len(top)) == 0)
    leading = int(np.argmin(np.append(worded, False)))
    if leading and not _recurs(cells, leading - 1, (0, 1), numbers_count=False):
        return leading - 1
    if declared:
        return 0
    if deciding or _recurs(cells, 0, (0, 1)):
        return None
    raise InputError(
        f"{origin}, line {cells.index[0]}: is {cells.iat[0, 0]!r}, {cells.iat[0, 1]!r} a header or "
        "an edge? Neither name occurs again. Set data.header to true or false."
    )


def _recurs(
    cells: pd.DataFrame, position: int, ends: tuple[int, int], *, numbers_count: bool = True
) -> bool:
    """Whether a name in this row is a node further down."""
    names = cells.iloc[position, list(ends)]
    names = names[(names != "") & (numbers_count | ~is_number(names))]
    return any(cells[end].iloc[position + 1 :].isin(names).any() for end in ends)
