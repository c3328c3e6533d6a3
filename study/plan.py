"""A study with its data loaded and checked: everything that can be wrong is known here."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from edgenoise.noise.schedules import progress_through
from edgenoise.study.config.keys import Settings
from edgenoise.study.config.loading import Request
from edgenoise.study.config.noise import FROM_PYTHON, is_table
from edgenoise.study.config.resolve import resolve
from edgenoise.study.config.study import Cell
from edgenoise.study.config.trial import Data, TrialConfig
from edgenoise.study.data.dataset import Array, Dataset
from edgenoise.study.data.limits import check_feasible
from edgenoise.study.data.loading import load_dataset, missing_sources
from edgenoise.study.errors import InputError
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.schedule_files import rates_from, read_schedule
from edgenoise.study.training.tasks import facts


class Plan:
    def __init__(self, request: Request, earlier: list[ResultFolder]) -> None:
        """`earlier` are result folders whose stored data may stand in for sources that are gone."""
        self.study = request.study()
        self._objects, self._earlier = request.objects, earlier
        self._read_schedule = cache(read_schedule)
        self.sources = {cell.base.data: "" for cell in self.study.cells}  # to the data's digest
        self.datasets: dict[str, Dataset] = {}
        for data in self.sources:
            dataset = self._load(data)
            self.sources[data] = dataset.digest
            self.datasets[dataset.digest] = dataset
        self._tables: dict[str, set[str]] = {}  # the digests of each given schedule's rates
        corners = [(c, self.dataset(cell)) for cell in self.study.cells for c in cell.corners]
        for config, dataset in corners:
            check_feasible(self._with_known_limits(config), dataset)
        for config, dataset in corners:
            facts(config, dataset)  # works out hierarchies and bases once, for all workers

    def dataset(self, cell: Cell) -> Dataset:
        return self.datasets[self.sources[cell.base.data]]

    def identity(self) -> Settings:
        identity = self.study.identity() | {"data": list(self.sources.values())}
        if self._tables:
            identity["noise.schedule's rates"] = [sorted(each) for each in self._tables.values()]
        return dict(json.loads(json.dumps(identity)))

    def default_folder(self) -> Path:
        """The same study finds its folder again, and any other gets its own."""
        digest = hashlib.sha256(json.dumps(self.identity(), sort_keys=True).encode()).hexdigest()
        name = "".join(c if c.isalnum() or c in "-_" else "-" for c in self.study.name)[:80]
        return Path("results", f"{name}-{digest[:6]}")

    def given_rates(self, config: TrialConfig) -> Array | None:
        """(iterations, seeds) from a file or a function. Workers get the table, not its source."""
        schedule, iterations = config.noise.schedule, config.train.iterations
        if not is_table(schedule):
            return None
        if not schedule.startswith(FROM_PYTHON):
            return rates_from(self._read_schedule(Path(schedule)), iterations, config.seeds)
        if schedule not in self._objects:
            raise InputError(f"noise.schedule={schedule} is a function. Pass it from Python again.")
        rates = np.array(
            [self._objects[schedule](at) for at in progress_through(iterations)], float
        )
        if rates.shape != (iterations,) or not ((rates >= 0) & (rates <= 1)).all():
            raise InputError(f"noise.schedule={schedule} should return one rate from 0 to 1.")
        return rates[:, None].repeat(len(config.seeds), 1)

    def _with_known_limits(self, config: TrialConfig) -> TrialConfig:
        """A table of rates is checked as the schedule that runs from its lowest to its highest."""
        if (rates := self.given_rates(config)) is None:
            return config
        digest = hashlib.sha256(rates.tobytes()).hexdigest()[:16]
        self._tables.setdefault(config.noise.schedule, set()).add(digest)
        knots = [float(rates.min()), float(rates.max())]
        return resolve(config.settings() | {"noise.schedule": "piecewise", "noise.knots": knots})

    def _load(self, data: Data) -> Dataset:
        if data.name or missing_sources(data, self._objects):
            for folder in self._earlier:
                for launch in reversed(folder.ledger.launches):
                    if digest := launch["sources"].get(source_key(data)):
                        return folder.dataset(digest)
        return load_dataset(data, self._objects)


def source_key(data: Data) -> str:
    return data.model_dump_json(exclude_defaults=True)


def check_same_study(path: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    changed = sorted(key for key in {*before, *now} if before.get(key) != now.get(key))
    if changed:
        lines = [
            f"  {key}: {before.get(key, 'unset')} there, {now.get(key, 'unset')} here"
            for key in changed
        ]
        heading = f"{path} holds a different study. Choose another --out, or undo the change:"
        raise InputError("\n".join([heading, *lines]))
