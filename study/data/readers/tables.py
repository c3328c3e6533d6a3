"""Any file or DataFrame that holds a table, as text cells."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from edgenoise.study.data.readers.delimited import read_delimited, tidy
from edgenoise.study.data.readers.sources import chosen_part, reading, suffix_of
from edgenoise.study.data.readers.values import as_cells, below_title
from edgenoise.study.errors import InputError

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".cyjs")


class Table(NamedTuple):
    cells: pd.DataFrame  # text, indexed by line, without a title; a header is its first row
    origin: str  # what messages call it
    has_header: bool | None = None  # known only for typed sources
    comment: Sequence[str] = ()  # the comment above the table, if it has a cell for each column

    @classmethod
    def of(cls, frame: pd.DataFrame, origin: str) -> "Table":
        return cls(as_cells(frame), origin, has_header=True)

    def headed_by_comment(self) -> "Table":
        """NumPy, for one, writes a header as a comment. Only the caller can tell it from others."""
        header = pd.DataFrame([self.comment], [self.cells.index[0] - 1], dtype=str)
        return Table(pd.concat([header, self.cells]), self.origin, has_header=True)


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """The index as leading columns, as `to_csv` writes it, unless it only numbers the rows."""
    if not any(frame.index.names) and frame.index.equals(pd.RangeIndex(len(frame))):
        return frame
    names = [name or "" for name in frame.index.names]
    index = frame.index.set_names(range(len(names))).to_frame(index=False).set_axis(names, axis=1)
    return pd.concat([index, frame.reset_index(drop=True)], axis=1)


def read_table(path: Path, role: str, part: str | None = None) -> Table:
    """`role`, such as `edges`, or else `part` picks among a workbook's sheets."""
    if suffix_of(path) in (".parquet", ".pq"):
        with reading(path):
            frame = pd.read_parquet(path)
        return Table.of(with_index(frame), path.name)
    if suffix_of(path) in SPREADSHEETS:
        with reading(path):
            sheets = pd.read_excel(
                path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine"
            )
        filled = {str(name): cells for name, cells in sheets.items() if not cells.empty}
        return Table(below_title(tidy(chosen_part(filled, role, part, path))), path.name)
    if suffix_of(path) in JSON_SUFFIXES:
        raise InputError(f"{path.name}: {role} are not read from this JSON. Save a CSV table.")
    cells, comment = read_delimited(path)
    table = below_title(cells)
    return Table(table, path.name, comment=comment if table.shape == cells.shape else ())
