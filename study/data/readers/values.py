"""What cells mean, whether text or typed: numbers, missing values, ids and times."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from edgenoise.models.ops.matrices import Array
from edgenoise.study.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
TRUTH = {"True": "1", "TRUE": "1", "true": "1", "False": "0", "FALSE": "0", "false": "0"}

_NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"


def is_number(cells: pd.Series) -> Array:
    if cells.dtype.kind in "biuf":
        return cells.notna().to_numpy(bool)
    return as_text(cells).str.fullmatch(_NUMBER).to_numpy(bool)


def is_missing(cells: pd.Series) -> Array:
    return (cells.str.lower().isin(MISSING) if is_text(cells) else cells.isna()).to_numpy(bool)


def is_empty(cells: pd.Series) -> Array:
    return (cells == "" if is_text(cells) else cells.isna()).to_numpy(bool)


def is_text(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.StringDtype)


def typed_columns(cells: pd.DataFrame, kinds: str = "biuf") -> Array:
    """For each column, whether its dtype is one of these NumPy kinds."""
    return np.array([dtype.kind in kinds for dtype in cells.dtypes], bool)


def numbers_and_gaps(cells: pd.DataFrame) -> tuple[Array, Array]:
    """For each cell, whether it is a number, and whether it is missing."""
    is_worded = ~typed_columns(cells)
    missing = cells.isna().to_numpy(bool, copy=True)
    numeric, flat = ~missing, flattened(cells.loc[:, is_worded])
    for found, test in ((numeric, is_number), (missing, is_missing)):
        found[:, is_worded] = test(flat).reshape(len(cells), is_worded.sum())
    return numeric, missing


def whole_ids(ids: pd.Series, counts: Array | None = None) -> pd.Series:
    """NumPy, pandas and R write node 100000 as `100000.0` or `1e+05`. `007` stays as typed.

    `counts` says how often each occurs, if the ids are distinct.
    """
    is_float = ids.str.fullmatch(r"-?[0-9]+(\.[0-9]+|(\.[0-9]+)?[eE]\+[0-9]+)").to_numpy(bool)
    if not is_float.any():
        return ids
    values = ids[is_float].astype("float64[pyarrow]").to_numpy(float)
    if not (abs(values) < 2**53).all() or (values % 1).any():
        return ids
    if not np.average(is_number(ids) | is_missing(ids), weights=counts) > 0.8:
        return ids  # among names, `2.0` is a name
    whole = ids.copy()
    whole[is_float] = values.astype(np.int64).astype(str)
    return whole


def counts_rows(column: pd.Series) -> bool:
    """Whether it reads 0, 1, 2, … or 1, 2, 3, …, for long enough to be no accident."""
    if len(column) < 10 or as_text(column.iloc[:2]).tolist() not in (["0", "1"], ["1", "2"]):
        return False
    counted = pd.Series(np.arange(len(column)) + int(column.iloc[0]), column.index)
    return bool((column == (as_text(counted) if is_text(column) else counted)).all())


def numbered_like(nodes: list[str], count: int) -> list[str]:
    """Names for rows or columns that have none: from 0, or from 1 if the nodes show that."""
    first = 1 if "0" not in nodes and str(count) in nodes else 0
    return [str(position + first) for position in range(count)]


def off_by_one(names: list[str], nodes: list[str]) -> bool:
    """Whether names only count 0, 1, 2, … while the nodes count from 1, or the other way round."""
    counted = list(map(str, range(len(names) + 1)))
    return any(
        names == own and missed in nodes and set(nodes) <= set(other)
        for own, other, missed in [
            (counted[:-1], counted[1:], counted[-1]),
            (counted[1:], counted[:-1], "0"),
        ]
    )


def flattened(cells: pd.DataFrame) -> pd.Series:
    """As text, row after row, so that a wide table is handled in one call."""
    places = np.arange(cells.size).reshape(cells.shape, order="F").ravel()
    return pd.Series(end_to_end(cells).take(places), dtype="str")


def end_to_end(cells: pd.DataFrame) -> pa.Array:
    """As text, column after column. A call for each column is what makes pandas slow."""
    columns = (pa.array(as_text(column).array) for _, column in cells.items())
    chunks = [chunk for each in columns for chunk in getattr(each, "chunks", [each])]
    return pa.chunked_array(chunks, pa.large_string()).combine_chunks()


def numbers_in(cells: pd.DataFrame, origin: str, *, as_written: bool = True) -> Array:
    """Float64, with NaN where a value is missing. `True` is 1, and a comma may be the decimal mark.

    `as_written` takes a float32 as its shortest decimal. That is slower, but gives a table one
    digest whether it is Parquet or CSV.
    """
    is_typed, values = typed_columns(cells), np.empty(cells.shape)
    values[:, is_typed] = cells.loc[:, is_typed].to_numpy(float)
    values[:, ~is_typed] = _parsed(cells.loc[:, ~is_typed], origin)
    for column in np.flatnonzero((cells.dtypes == np.float32) & as_written):
        decimals = pa.array(cells.iloc[:, int(column)].to_numpy()).cast(pa.string())
        values[:, column] = decimals.cast(pa.float64()).to_numpy()
    for row, column in np.argwhere(abs(values) > np.finfo(np.float32).max)[:1]:
        raise InputError(
            f"{origin}, line {cells.index[row]}: '{cells.iat[row, column]!s}' is too large. "
            "Rescale its column."
        )
    return values


def _parsed(cells: pd.DataFrame, origin: str) -> Array:
    flat = flattened(cells)
    flat = flat.replace(TRUTH) if flat.isin(TRUTH).any() else flat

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
    return flat.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan).reshape(cells.shape)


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
        raise InputError(f"{origin}, line {line}: '{cells[line]}' is not a time. Use 2024-12-31.")
    if len(whole) > 1 and not whole[0].rank().equals(whole[1].rank()):
        raise InputError(f"{origin}: days and months may be either way round. Use 2024-12-31.")
    return whole[0].dt.as_unit("us").astype("int64").to_numpy(float)


def as_text(column: pd.Series) -> pd.Series:
    """A column as it would be written. Missing values become ""."""
    if is_text(column):
        return column
    if (
        column.dtype.kind == "f"
        and (column.dropna() % 1 == 0).all()
        and float(column.abs().max()) < 2**53
    ):
        column = column.astype("Int64")  # one gap turns a column of whole numbers into floats
    if column.dtype.kind in "iu":  # Arrow writes whole numbers far faster than pandas
        column = pd.Series(pa.array(column).cast(pa.string()), column.index, dtype="str")
    return column.astype(str).fillna("")
