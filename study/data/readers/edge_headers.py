"""Telling an edge list's header from its first edge."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from edgenoise.study.data.dataset import numbered
from edgenoise.study.data.readers.tables import TOP_ROWS, has_any_name
from edgenoise.study.data.readers.values import is_number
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


def named_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """The two columns that have the usual names of an edge's ends."""
    words = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    for patterns in _END_NAMES:
        first, second = ([i for i, w in enumerate(words) if p.fullmatch(w)] for p in patterns)
        if first and second:
            return first[0], second[0]
    return None


def header_position(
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
    if _has_default_names(cells):
        return 0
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
    raise InputError(
        f"{origin}, line {cells.index[0]}: is {cells.iat[0, 0]!r}, {cells.iat[0, 1]!r} a header or "
        "an edge? Neither name occurs again. Set data.header to true or false."
    )


def header_above_nodes(
    cells: pd.DataFrame, origin: str, nodes: pd.Index, wanted: Sequence[str]
) -> int | None:
    """A pair to be scored may share no node with the other rows, so only the graph can tell."""

    def is_no_pair(row: pd.Series) -> bool:
        names, is_node = row.tolist(), row.isin(nodes).to_numpy()
        if ends := named_ends(names):  # `user1,user2` may well be two nodes
            return not is_node[list(ends)].all()
        if has_any_name(names, wanted) or names[0] == "":
            return True
        return not is_node.any() and not is_number(row.head(2)).all()

    rows = (row.astype(str) for _, row in cells.head(TOP_ROWS).iterrows())
    above = len(list(takewhile(is_no_pair, rows)))
    position = header_position(cells, origin, above > 0, wanted)
    return position and min(position, above - 1)


def without_size_line(cells: pd.DataFrame) -> pd.DataFrame:
    """Many collections start with the counts of nodes and edges, or with a matrix's size."""
    sizes = [cell for cell in cells.iloc[0] if cell]
    if len(sizes) not in (2, 3) or sizes[-1] != str(len(cells) - 1) or sizes[0] != sizes[-2]:
        return cells
    ends = pd.concat([cells.iloc[:1, 0], cells.iloc[1:, 0], cells.iloc[1:, 1]])
    if not ends.str.fullmatch("[0-9]{1,18}").all():
        return cells
    nodes, largest = int(sizes[0]), ends.astype("int64[pyarrow]").max()
    is_size = largest == nodes and (len(sizes) == 3 or nodes < len(cells) - 1)
    return cells.iloc[1:] if is_size else cells


def _has_default_names(cells: pd.DataFrame) -> bool:
    """pandas' 0, 1, 2, … above nodes that are not numbers."""
    if cells.iloc[0].tolist() != numbered(cells.shape[1]) or len(cells) < 2:
        return False
    return not any(is_number(cells[end].iloc[1:]).any() for end in (0, 1))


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
