"""One arm of a cell's search as an Optuna study, rebuilt from the ledger at every launch."""

import zlib
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.trial import TrialState

from edgenoise.study.config.keys import Settings
from edgenoise.study.config.launch import Search
from edgenoise.study.config.space import Dimension, Space, is_integer
from edgenoise.study.config.trial import Training
from edgenoise.study.errors import InputError
from edgenoise.study.results.events import LEDGER_FILE
from edgenoise.study.results.folder import optuna_name
from edgenoise.study.results.ledger import Record

_STATES = {"pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class Sampling:
    """It hears the mean validation score of each trial's seeds, and no test figure."""

    def __init__(
        self, cell: int, space: Space, search: Search, train: Training, *, is_control: bool
    ) -> None:
        self._stream = optuna_name(0, is_control=is_control)
        self._space, self._search = space, search
        self._open: dict[int, optuna.Trial] = {}
        self._heard: dict[int, int] = {}
        self._asked = 0
        grace = search.grace or max(train.iterations // 4, 1)
        self.study = optuna.create_study(
            study_name=optuna_name(cell, is_control=is_control),
            direction="maximize" if train.SIGN > 0 else "minimize",
            pruner=optuna.pruners.SuccessiveHalvingPruner(grace, search.reduction),
        )

    def ask(self, trial: int, params: Settings | None) -> Settings:
        """Propose parameters for this trial, or take the given ones."""
        if params is not None:
            labels = (_labels(key, self._space.dimensions[key], v) for key, v in params.items())
            self.study.enqueue_trial({name: label for each in labels for name, label in each})
        self.study.sampler = self._sampler()
        asked = self._open[trial] = self.study.ask()
        asked.set_user_attr("trial", trial)
        chosen: Settings = {}
        for key, dimension in self._space.dimensions.items():
            if self._space.is_active(key, chosen):
                chosen[key] = _suggest(asked, key, dimension)
        return chosen if params is None else params

    def should_stop(self, record: Record, iteration: int) -> bool:
        """Hear an evaluation. ASHA never stops a trial that has reached its end."""
        asked = self._open[record.trial]
        if self._search.scheduler != "asha":
            return False
        if iteration > self._heard.get(record.trial, 0):  # a resumed trial repeats some
            self._heard[record.trial] = iteration
            asked.report(record.scores[iteration], iteration)
        return iteration < record.config.train.iterations and asked.should_prune()

    def tell(self, record: Record) -> None:
        asked = self._open.pop(record.trial)
        if record.status == "complete":
            self.study.tell(asked, record.score)
        else:
            self.study.tell(asked, state=_STATES[record.status])

    def replay(self, records: Sequence[Record]) -> None:
        for record in records:
            try:
                self.ask(record.trial, record.params)
            except (ValueError, KeyError, TypeError):
                raise InputError(
                    f"{LEDGER_FILE} is damaged: trial {record.trial} has {record.params}, which "
                    "the search space does not hold. Restore it from a copy."
                ) from None
            for iteration in record.scores:
                self.should_stop(record, iteration)
            if record.status != "running":
                self.tell(record)

    def _sampler(self) -> optuna.samplers.BaseSampler:
        """Seeded anew for each trial, so that a resumed search repeats no suggestion. Every cell
        takes the first cell's seeds, so that luck does not set them apart."""
        self._asked += 1
        seed = zlib.crc32(f"{self._search.seed}/{self._stream}/{self._asked}".encode())
        if self._search.sampler != "tpe":
            return optuna.samplers.RandomSampler(seed)
        at_random = min(10, 2 + 3 * len(self._space.dimensions))
        return optuna.samplers.TPESampler(seed=seed, n_startup_trials=at_random)


def _suggest(trial: optuna.Trial, key: str, dimension: Dimension) -> Any:
    if dimension.choices:
        by_label = {_label(choice): choice for choice in dimension.choices}
        return by_label[trial.suggest_categorical(key, list(by_label))]
    if dimension.size:
        return [_suggest_number(trial, f"{key}[{i}]", dimension) for i in range(dimension.size)]
    if is_integer(key):
        low, high = map(int, dimension.ends())
        return trial.suggest_int(key, low, high, step=int(dimension.step or 1), log=dimension.log)
    return _suggest_number(trial, key, dimension)


def _suggest_number(trial: optuna.Trial, name: str, dimension: Dimension) -> float:
    assert dimension.low is not None
    assert dimension.high is not None
    if dimension.step is None:
        return trial.suggest_float(name, dimension.low, dimension.high, log=dimension.log)
    steps = dimension.steps(dimension.step)
    value = trial.suggest_float(name, steps[0], steps[-1], step=dimension.step)
    return steps[round((value - steps[0]) / dimension.step)]


def _labels(key: str, dimension: Dimension, value: Any) -> list[tuple[str, Any]]:
    """A value as the Optuna parameters that `_suggest` would have drawn for it."""
    if dimension.size:
        return [(f"{key}[{i}]", item) for i, item in enumerate(value)]
    return [(key, _label(value))]


def _label(choice: Any) -> Any:
    return str(choice) if isinstance(choice, list) else choice
