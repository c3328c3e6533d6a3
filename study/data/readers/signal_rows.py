"""The rows of a table of readings: units below its header, a row for each node, their order."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.data.readers.signal_layout import Layout
from edgenoise.study.data.readers.size_limits import check_count
from edgenoise.study.data.readers.tables import Table, is_saved_index
from edgenoise.study.data.readers.values import (
    as_text,
    numbers_and_gaps,
    numbers_in,
    times_in,
    typed_columns,
    whole_ids,
)
from edgenoise.study.errors import InputError

_TIME = "t|(date|time|datetime|timestamp|epoch|year|month|day|hour|minute|second)"
_UNIT = r"([\W_]\D*)?"  # a unit may follow a name, but `sample_1` is a node
_TIME_NAME = re.compile(_TIME + _UNIT, re.IGNORECASE)
_COUNTER_NAME = re.compile("(index|sample|step)" + _UNIT, re.IGNORECASE)
_NODE_NAME = re.compile(r"(?i)(node|sensor|station|site|detector|device|id)[\W_]?(id|code|name)?")
_CLOCK_TIME = r"(?i)\d{1,2}:\d\d[\d:.]*( ?[ap]m)?"
_DATE_PARTS = {"year", "month", "day", "hour", "minute", "second"}
REPEATED_TIMES = 0.05  # the share of rows that may repeat a time, as when clocks go back
UNIT_ROWS = 3  # data loggers write up to this many rows of units and kinds below the header
WIDEST_LONG_TABLE = 20


def is_label_name(name: str) -> bool:
    """Whether a header says that its column tells the samples apart."""
    return is_saved_index(name) or bool(_TIME_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name))


def is_node_name(name: str) -> bool:
    """Whether a header says that its column lists sensors."""
    return bool(_NODE_NAME.fullmatch(name))


def holds_words(rows: pd.DataFrame) -> Array:
    """For each column, whether it starts with booleans, or with more words than numbers."""
    numeric, missing = numbers_and_gaps(rows.head(200))
    has_words = (~numeric & ~missing).sum(0) > numeric.sum(0)
    return np.asarray(has_words | typed_columns(rows, "b"))


def without_unit_rows(table: Table) -> Table:
    """Without the rows just below the header that have words, and no number, above numbers."""
    body = table.body
    above_numbers = ~holds_words(body.iloc[min(UNIT_ROWS, len(body) // 2) :])
    numeric, missing = numbers_and_gaps(body.head(min(UNIT_ROWS, len(body) // 2)))
    words = (~numeric & ~missing)[:, above_numbers].sum(1)
    has_no_time = missing.all(1) & ~above_numbers.all()  # a dash for each unit
    is_units = ((words > 0) | has_no_time) & ~numeric.any(1)
    if not len(lines := body.index[: np.logical_and.accumulate(is_units).sum()]):
        return table
    note = f"lines of units left out: {', '.join(map(str, lines))}"
    return table._replace(cells=table.cells.drop(lines), notes=(*table.notes, note))


def listed_nodes(table: Table) -> list[str]:
    """Where no graph names the nodes: those of a table with a row for each time and node."""
    if table.cells.shape[1] > WIDEST_LONG_TABLE:
        return []
    is_worded = holds_words(table.body)
    for column, name in enumerate(table.top):
        cells = table.body[[column]]
        is_only_text = len(is_worded) == 3 and is_worded[column] and not is_label_name(name)
        if is_node_name(name) or (is_only_text and moments_of(cells, [""]) is None):
            ids = whole_ids(as_text(table.body[column].drop_duplicates())).tolist()
            if 2 <= len(ids) <= len(cells) / 2:
                return ids
    return []


def node_column(table: Table, nodes: set[str]) -> int | None:
    """The column that lists the nodes, again for each time, if the table has one."""
    if table.cells.shape[1] > WIDEST_LONG_TABLE:
        return None
    shares = {}
    for column, name in enumerate(table.top):
        listed = set(whole_ids(as_text(table.body[column].drop_duplicates())))
        is_repeated = 2 * len(listed) <= len(table.body) + 1
        if is_repeated and (is_saved_index(name) or not is_label_name(name)):
            shares[column] = len(listed & nodes) / max(len(listed), len(nodes))
    ranked = sorted((column for column in shares if shares[column] > 0.5), key=lambda c: -shares[c])
    if len(ranked) > 1 and shares[ranked[0]] == shares[ranked[1]]:
        raise InputError(
            f"{table.origin} has a row for each time and node, and two columns that may be the "
            "nodes. Give it the header time,node,value."
        )
    return ranked[0] if ranked else None


def pivoted(table: Table, key: int, nodes: set[str]) -> tuple[Table, Layout]:
    """A row for each time and a column for each node, from a row for each time and node."""
    if (
        table.top[key] not in nodes
        and not whole_ids(pd.Series(table.top[key : key + 1])).isin(nodes).any()
    ):
        table = table.headed()
    rows, origin = table.cells, table.origin
    names, is_worded = table.names or [""] * rows.shape[1], holds_words(rows)
    others = [c for c, name in enumerate(names) if c != key]
    named = [c for c in others if not is_saved_index(names[c]) and is_label_name(names[c])]
    others = [
        c
        for c in others
        if c in named or not (table.names and is_saved_index(names[c]) and rows[c].is_unique)
    ]
    dated = [c for c in others if is_worded[c] and moments_of(rows[[c]], [""]) is not None]
    times = sorted({*named, *dated}) or sorted(others, key=lambda c: rows[c].nunique())[:1]
    readings = [c for c in others if c not in times and not is_worded[c]]
    if len(readings) != 1:
        raise InputError(
            f"{origin} has a row for each time and node, so it needs one column of readings, and "
            f"has {len(readings)}. Keep three: time, node and value. It starts:\n{table.preview()}"
        )
    ids = as_text(rows[key])
    columns, ids_found = pd.factorize(ids if ids.isin(nodes).all() else whole_ids(ids))
    samples = rows.groupby(times, sort=False, dropna=False).ngroup().to_numpy()
    for line in rows.index[pd.Index(samples * len(ids_found) + columns).duplicated() | (ids == "")][
        :1
    ]:
        raise InputError(
            f"{origin}, line {line}: a row needs a node, and a time at which that node has no "
            "other reading. Correct or remove it."
        )
    labels = rows[times].drop_duplicates().reset_index(drop=True)
    check_count(len(labels) * len(ids_found), "cells", origin)
    values = np.full((len(labels), len(ids_found)), np.nan)
    values[samples, columns] = numbers_in(rows[readings], origin)[:, 0]
    titles = [names[c] if c in named else "time" for c in times]
    wide = pd.concat([labels, pd.DataFrame(values)], axis=1).set_axis([*titles, *ids_found], axis=1)
    # A node's first rows may lack some times, which then turn up late.
    if (moments := moments_of(labels, titles)) is not None:
        order = moments.argsort(kind="stable")
        wide, samples = wide.iloc[order], order.argsort()[samples]
    note = f"a row for each time and node, with the readings in {table.label(readings[0])}"
    layout = Layout(rows.drop(columns=readings), table.names, (samples, columns))
    return Table.of(wide, origin)._replace(notes=(*table.notes, note)), layout


def _time_columns(labels: pd.DataFrame, names: list[str]) -> dict[str, Array]:
    found: dict[str, Array] = {}
    for name, is_worded, (_, column) in zip(
        names, holds_words(labels), labels.items(), strict=True
    ):
        if is_worded or _TIME_NAME.fullmatch(name):
            with suppress(InputError):
                if is_worded and not as_text(column.head(20)).str.contains(r"\d[-/.: ]").all():
                    continue  # trying every row of remarks as a date is slow
                found[name.lower() + str(len(found))] = times_in(column, "")
    return found


def moments_of(labels: pd.DataFrame, names: list[str]) -> Array | None:
    """Each row's rank in time. None if no column holds times."""
    if not (found := _time_columns(labels, names)):
        return None
    coarsest_first = sorted(
        found, key=lambda name: (not name.startswith("year"), not name.startswith("month"))
    )
    times = pd.DataFrame(found)[coarsest_first]
    return np.asarray(times.groupby(coarsest_first).ngroup())


def timing_of(labels: pd.DataFrame, names: list[str]) -> tuple[bool, bool, Array | None]:
    """Whether the newest row is first, whether the rows are shuffled, and their times."""
    if (moments := moments_of(labels, names)) is None:
        return False, False, None
    # Clocks change and hours wrap around, so a few steps may go the other way.
    back, forth = ((sign * np.diff(moments) > 0).sum() for sign in (-1, 1))
    newest_first = bool(back > 4 * forth)
    return newest_first, not newest_first and 3 * back > len(labels), _times_of(labels, names)


def _times_of(labels: pd.DataFrame, names: list[str]) -> Array | None:
    """From a year, a month, a day and so on, from a date and a time of day, or from one column."""
    is_clock = np.array(
        [as_text(c.head(20)).str.fullmatch(_CLOCK_TIME).all() for _, c in labels.items()]
    )
    others, other_names = labels.loc[:, ~is_clock], np.array(names)[~is_clock].tolist()
    candidates = []
    parts = labels.set_axis([name.lower() for name in names], axis=1).filter(list(_DATE_PARTS))
    with suppress(ValueError):  # unless they make up a date
        candidates.append(times_in(pd.to_datetime(parts.astype(float)), ""))
    if is_clock.any() and others.shape[1]:
        joined = as_text(others.iloc[:, -1]) + " " + as_text(labels.iloc[:, int(is_clock.argmax())])
        candidates += _time_columns(joined.to_frame(), ["time"]).values()
    candidates += _time_columns(others, other_names).values()
    fewest = (1 - REPEATED_TIMES) * len(labels)
    return next((times for times in candidates if len(np.unique(times)) >= fewest), None)
