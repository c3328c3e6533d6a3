"""Any file or DataFrame that holds a table, as text cells."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from edgenoise.study.data.cells import as_cells, below_title
from edgenoise.study.data.delimited import read_delimited, tidy
from edgenoise.study.data.sources import chosen_part, reading, suffix_of

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Table(NamedTuple):
    cells: pd.DataFrame  # text, indexed by line, without a title; a header is its first row
    origin: str  # what messages call it
    has_header: bool | None = None  # known only for typed sources

    @classmethod
    def of(cls, frame: pd.DataFrame, origin: str) -> "Table":
        return cls(as_cells(frame), origin, has_header=True)


def read_table(path: Path, role: str, part: str | None = None) -> Table:
    """`role`, such as `edges`, or else `part` picks among a workbook's sheets."""
    if suffix_of(path) in (".parquet", ".pq"):
        with reading(path):
            frame = pd.read_parquet(path)
        is_labelled = any(frame.index.names) or frame.index.dtype.kind not in "iu"
        return Table.of(frame.reset_index() if is_labelled else frame, path.name)
    if suffix_of(path) in SPREADSHEETS:
        with reading(path):
            sheets = pd.read_excel(
                path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine"
            )
        filled = {str(name): cells for name, cells in sheets.items() if not cells.empty}
        return Table(below_title(tidy(chosen_part(filled, role, part, path))), path.name)
    return Table(below_title(read_delimited(path)), path.name)
