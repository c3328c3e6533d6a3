"""A realised schedule as CSV: a row for each iteration, and a column of rates for each seed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from edgenoise.study.data.cells import numbers_in
from edgenoise.study.data.dataset import Array
from edgenoise.study.data.tables import read_table
from edgenoise.study.errors import InputError


def schedule_table(rates: Array, seeds: Sequence[int]) -> pd.DataFrame:
    """From (iterations, seeds)."""
    table = pd.DataFrame(rates, columns=[f"seed_{seed}" for seed in seeds])
    table.insert(0, "iteration", range(1, len(table) + 1))
    return table


def read_schedule(path: Path) -> pd.DataFrame:
    cells = read_table(path, "schedule").cells
    names = cells.iloc[0].str.lower().tolist()
    if names[0] != "iteration" or len(names) < 2 or len(cells) < 2:
        raise InputError(f"{path.name} needs the columns iteration and rate, with a header.")
    table = pd.DataFrame(numbers_in(cells.iloc[1:], path.name), cells.index[1:], names)
    rates = table.iloc[:, 1:]
    for line in table.index[~((rates >= 0) & (rates <= 1)).all(axis=1)][:1]:
        raise InputError(f"{path.name}, line {line}: a rate is a number from 0 to 1.")
    starts = table["iteration"]
    if starts.iloc[0] != 1 or not (starts.diff().iloc[1:] > 0).all():
        raise InputError(f"{path.name}: the iterations should start at 1 and rise. Sort the rows.")
    return table


def rates_from(table: pd.DataFrame, iterations: int, seeds: Sequence[int]) -> Array:
    """(iterations, seeds). A row holds until the next. A seed without a column gets the median."""
    typical = table.iloc[:, 1:].median(axis=1)
    columns = np.stack([table.get(f"seed_{seed}", typical) for seed in seeds], axis=1)
    rows = np.searchsorted(table["iteration"], np.arange(1, iterations + 1), side="right") - 1
    return np.asarray(columns[rows], float)
