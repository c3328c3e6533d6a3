"""What text cells mean: numbers, missing values, times, and the title above a table."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.study.config.keys import unknown_name
from edgenoise.study.data.dataset import Array
from edgenoise.study.errors import InputError

TOP_ROWS = 30  # titles and headers are looked for this far down
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")

_NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"


def is_number(cells: pd.Series) -> Array:
    return cells.str.fullmatch(_NUMBER).to_numpy(bool)


def is_missing(cells: pd.Series) -> Array:
    return cells.str.lower().isin(MISSING).to_numpy(bool)


def flattened(cells: pd.DataFrame) -> pd.Series:
    """Row after row, so that a wide table is handled in one call."""
    return pd.Series(cells.to_numpy(object).ravel(), dtype=str)


def numbers_in(cells: pd.DataFrame, origin: str) -> Array:
    """Floats, with NaN where a value is missing. A comma may be the decimal mark."""
    flat = flattened(cells)

    def refuse(places: Array, problem: str) -> None:
        for place in np.flatnonzero(places)[:1]:
            line = cells.index[place // cells.shape[1]]
            raise InputError(f"{origin}, line {line}: {flat[place]!r} {problem}")

    numeric = is_number(flat)
    refuse(~numeric & ~is_missing(flat), "is not a number. Correct it, or leave the cell empty.")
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
    return column.astype(str).fillna("")


def as_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """A typed table as text cells, with its column names in row 0."""
    body = pd.DataFrame(
        {i: as_text(c.reset_index(drop=True)) for i, (_, c) in enumerate(frame.items())}
    )
    header = pd.DataFrame([list(map(str, frame.columns))], dtype=str)
    return pd.concat([header, body], ignore_index=True)


def below_title(cells: pd.DataFrame) -> pd.DataFrame:
    """Without the leading rows that fill far fewer cells than the table's rows do."""
    top = cells.head(TOP_ROWS)
    counts = (top.to_numpy(object) != "").sum(1)
    is_title = (counts < 2) | (4 * counts < np.median(counts))
    table = cells.iloc[int(np.argmin(is_title)) :]
    if len(table) == len(cells):
        return table
    table = table.loc[:, (table != "").any()]  # a title may be wider than its table
    return table.set_axis(range(table.shape[1]), axis=1)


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
