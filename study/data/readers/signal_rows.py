"""The rows of a table of readings: units below its header, a row for each node, their order."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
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
UNIT_ROWS = 3  # data loggers write up to this many rows of units and kinds below the header
WIDEST_LONG_TABLE = 20


def is_label_name(name: str) -> bool:
    """Whether a header says that its column tells the samples apart."""
    return is_saved_index(name) or bool(_TIME_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name))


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


def pivoted(table: Table, key: int, nodes: set[str]) -> Table:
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
        wide = wide.iloc[moments.argsort(kind="stable")]
    note = f"a row for each time and node, with the readings in {table.label(readings[0])}"
    return Table.of(wide, origin)._replace(notes=(*table.notes, note))


def moments_of(labels: pd.DataFrame, names: list[str]) -> Array | None:
    """Each row's rank in time. None if no column holds times."""
    found: dict[str, Array] = {}
    for name, is_worded, (_, column) in zip(
        names, holds_words(labels), labels.items(), strict=True
    ):
        if is_worded or _TIME_NAME.fullmatch(name):
            with suppress(InputError):
                if is_worded and not as_text(column.head(20)).str.contains(r"\d[-/.: ]").all():
                    continue  # trying every row of remarks as a date is slow
                found[name.lower() + str(len(found))] = times_in(column, "")
    if not found:
        return None
    coarsest_first = sorted(
        found, key=lambda name: (not name.startswith("year"), not name.startswith("month"))
    )
    times = pd.DataFrame(found)[coarsest_first]
    return np.asarray(times.groupby(coarsest_first).ngroup())


def is_newest_first(moments: Array) -> bool:
    """Clocks change and hours wrap around, so a few steps may go the other way."""
    steps = np.diff(moments)
    return bool((steps < 0).sum() > 4 * (steps > 0).sum())
