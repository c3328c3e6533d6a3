"""Schedules given as a file or a function. Workers get their rates, not their source."""

import hashlib
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.noise.schedules import progress_through
from edgenoise.study.config.noise import FROM_PYTHON, is_table
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Array
from edgenoise.study.errors import InputError
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.output import write_table
from edgenoise.study.results.schedule_files import rates_from, read_schedule


class GivenRates:
    def __init__(
        self, functions: Mapping[str, Any], earlier: list[ResultFolder], *, stored_only: bool
    ) -> None:
        """Result folders keep a copy of each table, for when its source is not at hand."""
        self._functions, self._earlier, self._stored_only = functions, earlier, stored_only
        self._tables: dict[str, pd.DataFrame] = {}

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
