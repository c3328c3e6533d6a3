"""What text cells mean: numbers, missing values, times, and the title above a table."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.keys import unknown_name
from edgenoise.study.data.dataset import numbered
from edgenoise.study.errors import InputError

TOP_ROWS = 30  # titles and headers are looked for this far down
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
TRUTH = {"True": "1", "TRUE": "1", "true": "1", "False": "0", "FALSE": "0", "false": "0"}

_NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"


def is_number(cells: pd.Series) -> Array:
    return cells.str.fullmatch(_NUMBER).to_numpy(bool)


def is_missing(cells: pd.Series) -> Array:
    return cells.str.lower().isin(MISSING).to_numpy(bool)


def is_saved_index(name: str) -> bool:
    """Whether a header is what pandas and R write above row names, or read back from there."""
    return bool(re.fullmatch(r"(Unnamed: [0-9.]+)?", name))


def whole_ids(ids: pd.Series) -> pd.Series:
    """NumPy, pandas and R write node 100000 as `100000.0` or `1e+05`. `007` stays as typed."""
    is_float = ids.str.fullmatch(r"-?[0-9]+(\.[0-9]+|(\.[0-9]+)?[eE]\+[0-9]+)").to_numpy(bool)
    if not is_float.any():
        return ids
    values = ids[is_float].astype("float64[pyarrow]").to_numpy(float)
    if not (abs(values) < 2**53).all() or (values % 1).any():
        return ids
    if not (is_number(ids) | is_missing(ids)).mean() > 0.8:  # among names, `2.0` is a name
        return ids
    whole = ids.copy()
    whole[is_float] = values.astype(np.int64).astype(str)
    return whole


def counts_rows(column: pd.Series) -> bool:
    """Whether it reads 0, 1, 2, … or 1, 2, 3, …, for long enough to be no accident."""
    if len(column) < 10 or column.iloc[:2].tolist() not in (["0", "1"], ["1", "2"]):
        return False
    return bool((column == (np.arange(len(column)) + int(column.iloc[0])).astype(str)).all())


def numbered_like(nodes: list[str], count: int) -> list[str]:
    """Names for rows or columns that have none: from 0, or from 1 if the nodes show that."""
    first = 1 if "0" not in nodes and str(count) in nodes else 0
    return [str(position + first) for position in range(count)]


def off_by_one(names: list[str], nodes: list[str]) -> bool:
    """Whether names only count 0, 1, 2, … while the nodes count from 1, or the other way round."""
    counted = numbered(len(names) + 1)
    return any(
        names == own and missed in nodes and set(nodes) <= set(other)
        for own, other, missed in [
            (counted[:-1], counted[1:], counted[-1]),
            (counted[1:], counted[:-1], "0"),
        ]
    )


def flattened(cells: pd.DataFrame) -> pd.Series:
    """Row after row, so that a wide table is handled in one call."""
    columns = [pd.Series(dtype=str), *(column.astype(str) for _, column in cells.items())]
    places = np.arange(cells.size).reshape(cells.shape, order="F").ravel()
    return pd.concat(columns, ignore_index=True).take(places).reset_index(drop=True)


def numbers_in(cells: pd.DataFrame, origin: str) -> Array:
    """Floats, with NaN where a value is missing. A comma may be the decimal mark."""
    flat = flattened(cells)

    def refuse(places: Array, problem: str) -> None:
        for place in np.flatnonzero(places)[:1]:
            line = cells.index[place // cells.shape[1]]
            raise InputError(f"{origin}, line {line}: {flat[place]!r} {problem}")

    numeric = is_number(flat)
    refuse(
        ~numeric & ~is_missing(flat), "is not a number. Write it like -1234.5, or leave it empty."
    )
    flat = flat.where(numeric, "nan")
    if (commas := flat.str.contains(",", regex=False).to_numpy(bool)).any():
        has_points = flat.str.contains(".", regex=False).any()
        if has_points or flat[commas].str.fullmatch(_THOUSANDS).all():
            refuse(commas, "may hold a decimal comma or mark thousands. Write it with a point.")
        flat = flat.str.replace(",", ".", regex=False)
    values = flat.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    refuse(abs(values) > np.finfo(np.float32).max, "is too large. Rescale its column.")
    return values.reshape(cells.shape)


def times_in(cells: pd.Series, origin: str) -> Array:
    """Numbers that sort as the cells' times do: the cells themselves, or microseconds."""
    if is_number(cells).all():
        return numbers_in(cells.to_frame(), origin)[:, 0]
    with warnings.catch_warnings(action="ignore"):  # about guessing the format
        readings = [pd.to_datetime(cells, errors="coerce", utc=True, format="ISO8601")]
        if readings[0].isna().any():
            readings = [
                pd.to_datetime(cells, errors="coerce", utc=True, dayfirst=first)
                for first in (False, True)
            ]
    whole = [times for times in readings if times.notna().all()]
    if not whole:
        line: Any = min(readings, key=lambda times: times.isna().sum()).isna().idxmax()
        raise InputError(f"{origin}, line {line}: {cells[line]!r} is not a time. Use 2024-12-31.")
    if not whole[0].rank().equals(whole[-1].rank()):
        raise InputError(f"{origin}: days and months may be either way round. Use 2024-12-31.")
    return whole[0].dt.as_unit("us").astype("int64").to_numpy(float)


def as_text(column: pd.Series) -> pd.Series:
    """A column from a typed source, as it would be written. Missing values become ""."""
    if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all() and column.abs().max() < 2**53:
        column = column.astype("Int64")  # one gap turns a column of whole numbers into floats
    return column.astype(str).fillna("").str.strip()


def as_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """A typed table as text cells, with its column names in row 0."""
    body = pd.DataFrame(
        {i: as_text(c.reset_index(drop=True)) for i, (_, c) in enumerate(frame.items())}
    )
    header = pd.DataFrame([[str(name).strip() for name in frame.columns]], dtype=str)
    return pd.concat([header, body], ignore_index=True)


def below_title(cells: pd.DataFrame) -> pd.DataFrame:
    """Without the leading rows that fill far fewer cells than the table's rows do."""
    top = cells.head(TOP_ROWS)
    counts = (top.to_numpy(object) != "").sum(1)
    is_title = (counts < 2) | (4 * counts < np.median(counts))
    if cells.shape[1] == 2:  # a saved index leaves a header with one name
        is_title &= (top.iloc[:, 0] != "").to_numpy(bool)
    table = cells.iloc[int(np.argmin(is_title)) :]
    if len(table) == len(cells):
        return table
    table = table.loc[:, (table != "").any()]  # a title may be wider than its table
    return table.set_axis(range(table.shape[1]), axis=1)


def below_header(cells: pd.DataFrame) -> pd.DataFrame:
    """Without the first row, and the repeats of it that joining several files leaves."""
    rows, header = cells.iloc[1:], cells.iloc[0].to_numpy(object)
    alike = rows[rows.iloc[:, -1] == header[-1]]
    repeats = alike.index[(alike.to_numpy(object) == header).all(1)]
    # A header of numbers cannot be told from a row that happens to equal it.
    is_worded = not is_number(cells.iloc[0].astype(str)).all()
    return rows.drop(repeats) if len(repeats) and is_worded else rows


def check_row_lengths(rows: pd.DataFrame, names: list[str] | None, origin: str) -> None:
    """A separator inside a cell shifts the row's cells, and shows as one cell too many."""
    for column in range(2, rows.shape[1]):
        if names and names[column]:
            continue
        filled = rows[column] != ""
        if 0 < filled.sum() < len(rows) / 2:
            raise InputError(
                f"{origin}, line {filled.idxmax()}: more cells than in the other rows. "
                "Put quotes around cells that hold the separator."
            )


def has_any_name(row: Sequence[str], wanted: Sequence[str]) -> bool:
    """In any case. A number gives a column's position, and is no name."""
    return bool({name.lower() for name in wanted if not name.isdigit()} & set(map(str.lower, row)))


def column_named(name: str, names: Sequence[str] | None, key: str, origin: str) -> int:
    """By its header in any case, or by its position, counted from 1."""
    lowered = [each.lower() for each in names or ()]
    if name.lower() in lowered:
        return lowered.index(name.lower())
    if name.isdigit() and int(name) > 0:
        return int(name) - 1
    if not names:
        raise InputError(f"{key}={name}, but {origin} has no header. Give the column's number.")
    raise unknown_name("column", name, names, f" of {origin} in {key}")
