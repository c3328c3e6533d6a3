"""What text cells mean: numbers, missing values, and the title above a table."""

import numpy as np
import pandas as pd

from edgenoise.study.data.dataset import Array

NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
TOP_ROWS = 30  # titles and headers are looked for this far down


def is_number(cells: pd.Series) -> Array:
    return cells.str.fullmatch(NUMBER).to_numpy(bool)


def as_text(column: pd.Series) -> pd.Series:
    """A column from a typed source, as it would be written. Missing values become ""."""
    if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
        column = column.astype("Int64")  # one gap turns a column of whole numbers into floats
    return column.astype(str).fillna("")


def below_title(cells: pd.DataFrame) -> pd.DataFrame:
    """Without the leading rows that have one cell where the table has several."""
    counts = (cells.head(TOP_ROWS) != "").sum(axis=1).to_numpy()
    return cells.iloc[int(np.argmax(counts > 1)) :]


def to_numbers(cells: pd.Series) -> pd.Series:
    """Floats, and NaN for anything else. A comma is a decimal point."""
    return cells.where(is_number(cells)).str.replace(",", ".").astype(float)
