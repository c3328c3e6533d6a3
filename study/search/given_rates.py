"""Schedules given as a file or a function. Workers get their rates, not their source.

A file has a row for each iteration, and a column of rates for all seeds or for each.
"""

import hashlib
import inspect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.noise.schedules import progress_through
from edgenoise.study.config.keys import validated
from edgenoise.study.config.noise import FROM_PYTHON, is_table
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.readers.tables import read_table
from edgenoise.study.data.readers.values import numbers_in
from edgenoise.study.errors import InputError
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.output import write_table


class GivenRates:
    def __init__(
        self, functions: Mapping[str, Any], earlier: list[ResultFolder], *, stored_only: bool
    ) -> None:
        """Result folders keep a copy of each table, for when its source is not at hand."""
        self._functions, self._earlier, self._stored_only = functions, earlier, stored_only
        self._tables: dict[str, pd.DataFrame] = {}
        self.digests: dict[str, set[str]] = defaultdict(set)  # of each schedule's checked rates

    def of(self, config: TrialConfig) -> Array | None:
        """(iterations, seeds), or None for a built-in schedule."""
        schedule, iterations = config.noise.schedule, config.train.iterations
        if not is_table(schedule):
            return None
        key = f"{schedule} over {iterations}" if schedule.startswith(FROM_PYTHON) else schedule
        name = f"data/schedule-{hashlib.sha256(key.encode()).hexdigest()[:16]}.csv"
        if name not in self._tables:
            self._tables[name] = self._table(schedule, iterations, name)
        return rates_from(self._tables[name], iterations, config.seeds)

    def as_checked(self, config: TrialConfig) -> TrialConfig:
        """A table of rates is checked as the schedule that runs from its lowest to its highest."""
        if (rates := self.of(config)) is None:
            return config
        self.digests[config.noise.schedule].add(hashlib.sha256(rates.tobytes()).hexdigest()[:16])
        knots = [float(rates.min()), float(rates.max())]
        return validated(
            type(config),
            dict(config)
            | {"noise": dict(config.noise) | {"schedule": "piecewise", "knots": knots}},
        )

    def store_in(self, folder: ResultFolder) -> None:
        for name, table in self._tables.items():
            write_table(table, folder.path / name)

    def _table(self, schedule: str, iterations: int, name: str) -> pd.DataFrame:
        if schedule in self._functions:
            try:
                inspect.signature(self._functions[schedule]).bind(0.0)
            except TypeError:
                raise InputError(
                    f"noise.schedule={schedule} should take the progress alone."
                ) from None
            rates = np.array(
                list(map(self._functions[schedule], progress_through(iterations))), float
            )
            if rates.shape != (iterations,) or not ((rates >= 0) & (rates <= 1)).all():
                raise InputError(f"noise.schedule={schedule} should return one rate from 0 to 1.")
            return pd.DataFrame({"iteration": np.arange(1, iterations + 1), "rate": rates})
        own = [] if self._stored_only else [Path(schedule)]
        for path in [*own, *(folder.path / name for folder in self._earlier)]:
            if path.is_file():
                return read_schedule(path)
        if schedule.startswith(FROM_PYTHON):
            raise InputError(f"noise.schedule={schedule} is a function. Pass it from Python again.")
        raise InputError(f"noise.schedule: there is no file {schedule}. Check the path.")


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
