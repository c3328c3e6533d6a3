"""Any file or DataFrame that holds a table, and the title and header above its rows."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from edgenoise.study.config.keys import unknown_name
from edgenoise.study.data.readers.delimited import (
    comment_cells,
    read_delimited,
    tidy,
    too_many_cells,
)
from edgenoise.study.data.readers.size_limits import check_count, check_expansion, check_file_size
from edgenoise.study.data.readers.sources import chosen_part, reading, suffix_of
from edgenoise.study.data.readers.values import as_text, is_empty, is_number
from edgenoise.study.errors import InputError

TOP_ROWS = 30  # titles and headers are looked for this far down
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
BINARY_TABLES = (*SPREADSHEETS, *PARQUET)
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".cyjs")


class Table(NamedTuple):
    cells: pd.DataFrame  # indexed by line, without a title; text, unless the source has types
    origin: str  # what messages call it
    names: list[str] | None = None  # None while the first row of cells may be a header
    separator: str | None = None  # if it was text
    comments: Sequence[str] = ()  # the lines above the table
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, frame: pd.DataFrame, origin: str) -> "Table":
        """Numbers, booleans and times keep their types. All else becomes text."""
        if not frame.shape[1]:
            raise InputError(f"{origin} has no columns. Check that it is the right table.")
        check_count(frame.shape[1], "columns", origin)
        cells = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
        for column, dtype in enumerate(cells.dtypes):
            if not isinstance(dtype, np.dtype) or dtype.kind not in "biufM":
                cells[column] = _with_plain_type(cells[column])
        return cls(cells, origin).named([str(name).strip() for name in frame.columns])

    @property
    def comment(self) -> list[str]:
        """The cells of the last comment, if it has one for each column. It may be the header."""
        if not (self.separator and self.comments):
            return []
        return comment_cells(self.comments[-1], self.separator, self.cells.shape[1])

    @property
    def top(self) -> list[str]:
        """The header, or the row that may be one."""
        return self.names or self.cells.iloc[0].tolist()

    @property
    def body(self) -> pd.DataFrame:
        """The rows below `top`."""
        return self.cells if self.names else self.cells.iloc[1:]

    def headed(self, position: int = 0) -> "Table":
        """With this row as its header, unless it has one."""
        if self.names:
            return self
        below = self._replace(cells=self.cells.iloc[position + 1 :])
        return below.named(self.cells.iloc[position].tolist())

    def named(self, names: Sequence[str]) -> "Table":
        """With this header, and without the repeats of it that joining several files leaves."""
        rows = self.cells
        # A header of numbers cannot be told from a row that happens to equal it.
        if not is_number(pd.Series(names, dtype=str)).all():
            alike = rows[rows.iloc[:, -1] == names[-1]]
            repeats = alike.index[(alike.to_numpy(object) == np.array(names, object)).all(1)]
            rows = rows.drop(repeats) if len(repeats) else rows
        return self._replace(cells=rows, names=list(names))

    def column(self, name: str, key: str) -> int:
        """By its header in any case, or by its position, counted from 1."""
        lowered, width = [each.lower() for each in self.names or ()], self.cells.shape[1]
        if name.lower() in lowered:
            return lowered.index(name.lower())
        if name.isdecimal() and int(name) > width:
            raise InputError(f"{key}={name}, but {self.origin} has {width} columns.")
        if name.isdecimal() and int(name) > 0:
            return int(name) - 1
        if self.names:
            raise unknown_name("column", name, self.names, f" of {self.origin} in {key}")
        raise InputError(f"{key}={name}, but {self.origin} has no header. Give its number.")

    def label(self, column: int) -> str:
        """What messages call a column."""
        return (self.names and self.names[column]) or f"column {column + 1}"

    def preview(self) -> str:
        """The header and the first rows, for a message."""
        rows = [
            *([self.names[:8]] if self.names else []),
            *self.cells.iloc[:3, :8].to_numpy(object),
        ]
        more = " | …" if self.cells.shape[1] > 8 else ""
        return "\n".join("  " + " | ".join(str(cell)[:30] for cell in row) + more for row in rows)

    def check_row_lengths(self) -> None:
        """A separator inside a cell shifts the row's cells, and shows as one cell too many."""
        for column in range(2, self.cells.shape[1]):
            if not (self.names and self.names[column]):
                lines = self.cells.index[~is_empty(self.cells[column])]
                if 0 < len(lines) < len(self.cells) / 2:
                    raise too_many_cells(self.origin, lines[0])


def _with_plain_type(column: pd.Series) -> pd.Series:
    """pandas' nullable, Arrow and object columns, as NumPy's types or as text."""
    if pd.api.types.infer_dtype(column) == "boolean":
        return column.astype("boolean").astype(float if column.hasnans else bool)
    if column.dtype.kind == "f" or (column.dtype.kind in "iu" and not column.hasnans):
        return pd.Series(column.to_numpy(), column.index)
    if column.dtype.kind == "M":
        return column
    if any(isinstance(cell, list | tuple | np.ndarray) for cell in column.dropna().head(1)):
        with suppress(pa.ArrowException):  # lists of mixed or nested things are written by str()
            items = pa.array(column, from_pandas=True).cast(pa.list_(pa.string()))
            joined = pc.binary_join(items, "|")
            column = pd.Series(joined, column.index, dtype="str")
    return as_text(column).astype(str).fillna("").str.strip()


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """The index as leading columns, as `to_csv` writes it, unless it only numbers the rows."""
    if not any(frame.index.names) and frame.index.equals(pd.RangeIndex(len(frame))):
        return frame
    names = [name or "" for name in frame.index.names]
    index = frame.index.set_names(range(len(names))).to_frame(index=False).set_axis(names, axis=1)
    return pd.concat([index, frame.reset_index(drop=True)], axis=1)


def read_table(path: Path, role: str, part: str | None = None) -> Table:
    """`role`, such as `edges`, or else `part` picks among a workbook's sheets."""
    if suffix_of(path) in PARQUET:
        with reading(path):
            _check_parquet_size(path)
            frame = pd.read_parquet(path)
        return Table.of(with_index(frame), path.name)
    if suffix_of(path) in SPREADSHEETS:
        with reading(path):
            check_file_size(path)
            sheets = pd.read_excel(
                path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine"
            )
        filled = {str(name): cells for name, cells in sheets.items() if not cells.empty}
        if (cells := tidy(chosen_part(filled, role, part, path))).empty:
            raise InputError(f"{path.name} holds no data. Check that it is the right file.")
        return Table(_below_title(cells), path.name)
    if suffix_of(path) in JSON_SUFFIXES:
        raise InputError(f"{path.name}: {role} are not read from this JSON. Save a CSV table.")
    cells, separator, comments, notes = read_delimited(path)
    table = _below_title(cells)
    return Table(
        table, path.name, None, separator, comments if len(table) == len(cells) else (), notes
    )


def _check_parquet_size(path: Path) -> None:
    from pyarrow.parquet import read_metadata

    check_file_size(path)
    layout = read_metadata(path)
    check_count(layout.num_rows * layout.num_columns, "cells", path.name)
    groups = map(layout.row_group, range(layout.num_row_groups))
    # A run of equal values takes no room in the file, and up to 8 bytes a row once it is read.
    check_expansion(path, max(8 * layout.num_rows, sum(group.total_byte_size for group in groups)))


def _below_title(cells: pd.DataFrame) -> pd.DataFrame:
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


def is_saved_index(name: str) -> bool:
    """Whether a header is what pandas and R write above row names, or read back from there."""
    return bool(re.fullmatch(r"(Unnamed: [0-9.]+)?", name))


def has_any_name(row: Sequence[str], wanted: Sequence[str]) -> bool:
    """In any case. A number gives a column's position, and is no name."""
    return bool({name.lower() for name in wanted if not name.isdigit()} & set(map(str.lower, row)))
