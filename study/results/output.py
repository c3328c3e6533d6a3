"""Writing a table as CSV or Parquet."""

import csv
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from edgenoise.models.ops.matrices import Array
from edgenoise.study.errors import InputError
from edgenoise.study.files import replace_file, replacing

# Text that a spreadsheet would run. It leaves out numbers such as `-1` and handles such as `@name`.
_FORMULA = re.compile(r"\s*(?:=|[-+](?![0-9.]*(?:[eE][-+]?[0-9]+)?\Z)|@(?![\w.]*\Z))")


def write_table(table: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() == ".parquet":
        with replacing(path) as file:
            # Given the file, pandas 3.0 would reopen it by a name that the locale may not spell.
            file.write(table.to_parquet(index=False))
    elif path.is_dir() or path.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"cannot write a table to {path}. Name a .csv or a .parquet file.")
    else:
        replace_file(path, csv_text(table).encode())


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which no cell or column name runs as a formula when a spreadsheet opens it."""
    header = [str(_inert(name)) for name in table.columns]
    # A model's outputs, which end their table, are written by Arrow in a tenth of pandas' time.
    others = np.flatnonzero(table.dtypes != np.float32)
    start = others[-1] + 1 if len(others) else 0
    safe = _without_formulas(table.iloc[:, :start])
    if start == table.shape[1]:
        has_header = table.attrs.get("has_header", True)
        return safe.to_csv(index=False, header=header if has_header else False, lineterminator="\n")
    lines: list[str] = []
    rows = ([*row, ""] if start else row for row in safe.to_numpy(object, na_value="").tolist())
    sink = SimpleNamespace(write=lines.append)
    csv.writer(sink).writerows([header, *rows])
    ends = ["", *_joined(table.iloc[:, start:].to_numpy())]
    return "".join(f"{line[:-2]}{end}\n" for line, end in zip(lines, ends, strict=True))


def _without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    safe = table.set_axis(range(table.shape[1]), axis=1)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            cells = safe[position]
            formulas = {text: _inert(text) for text in cells.unique() if _inert(text) is not text}
            safe[position] = (
                cells.mask(cells.isin(list(formulas)), cells.map(formulas)) if formulas else cells
            )
    return safe


def _joined(values: Array) -> list[str]:
    """Each row's numbers with commas between them, and nothing for NaN."""
    texts = pa.array(values.ravel(), from_pandas=True).cast(pa.large_string()).fill_null("")
    rows = pa.LargeListArray.from_arrays(np.arange(len(values) + 1) * values.shape[1], texts)
    joined: list[str] = pc.binary_join(rows, pa.scalar(",", pa.large_string())).to_pylist()
    return joined


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
