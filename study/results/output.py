"""Writing a table as CSV or Parquet."""

import re
from pathlib import Path

import pandas as pd

from edgenoise.study.errors import InputError
from edgenoise.study.files import replace_file, replacing

# Text that a spreadsheet would run. It leaves out numbers such as `-1` and handles such as `@name`.
_FORMULA = re.compile(r"\s*(?:=|[-+](?![0-9.]*(?:[eE][-+]?[0-9]+)?\Z)|@(?![\w.]*\Z))")


def write_table(table: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() == ".parquet":
        with replacing(path) as file:
            table.to_parquet(file, index=False)
    elif path.is_dir() or path.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"cannot write a table to {path}. Name a .csv or a .parquet file.")
    else:
        replace_file(path, csv_text(table).encode())


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which no cell or column name runs as a formula when a spreadsheet opens it."""
    safe = table.set_axis(range(table.shape[1]), axis=1)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            cells = safe[position]
            formulas = {text: _inert(text) for text in cells.unique() if _inert(text) is not text}
            safe[position] = (
                cells.mask(cells.isin(list(formulas)), cells.map(formulas)) if formulas else cells
            )
    header = [str(_inert(name)) for name in table.columns]
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
