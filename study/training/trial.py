"""One configuration with all its seeds: training, evaluation, selection and checkpoints."""

import io
import json
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import torch

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Training
from edgenoise.study.tasks.metrics import mean_metrics
from edgenoise.study.tasks.task import Hardware, Outcomes, Task
from edgenoise.study.training.groups import SeedGroups
from edgenoise.study.training.jobs import Conclusion, Evaluation, Job, Row
from edgenoise.study.training.rates import RateController

JACKKNIFE_FOLDS = 20


class DivergedError(ArithmeticError):
    pass


@dataclass
class Selection:
    """Which evaluation stands for a seed. It reads one validation figure and nothing else."""

    row: Row | None = None
    best: float | None = None  # signed, so that more is better
    stale: int = 0  # evaluations since the best

    def offer(self, row: Row, train: Training) -> bool:
        """Whether this evaluation now stands for the seed."""
        merit = train.SIGN * row.val[train.metric]
        if self.best is None or merit > self.best:
            self.best, self.stale = merit, 0
        else:
            self.stale += 1
        if chosen := train.select == "last" or self.stale == 0:
            self.row = row
        return chosen

    def has_stopped(self, train: Training) -> bool:
        return train.patience is not None and self.stale >= train.patience


class Trial:
    def __init__(
        self, job: Job, task: Task[Any, Any], hardware: Hardware, seeds_together: int
    ) -> None:
        config = self._config = job.config
        self._task = task
        self._trainer = SeedGroups(
            lambda seeds: task.trainer(config, seeds, hardware, refit=job.refit),
            config.seeds,
            seeds_together,
        )
        self._rates = RateController(config, job.rates)
        self._selections = [Selection() for _ in config.seeds]
        # At each seed's selected evaluation: its test outcomes, and the first seed's model.
        self._tests: dict[str, Array] = {}
        self._model: dict[str, Array] = {}
        self.iteration = 0
        if job.state:
            self._load(job.state)

    @property
    def selected(self) -> list[Row]:
        return [selection.row for selection in self._selections if selection.row]

    @property
    def is_complete(self) -> bool:
        train = self._config.train
        stopped = all(selection.has_stopped(train) for selection in self._selections)
        return stopped or self.iteration == train.iterations

    def step(self) -> Evaluation:
        """Train up to the next evaluation, and return it."""
        train, start = self._config.train, self.iteration
        stop = min(start + train.eval_every, train.iterations)
        self._rates.advance(self._trainer, start, stop)
        self.iteration = stop
        evaluated = self._trainer.evaluate(stop - 1, self._rates.values[stop - 1])
        rows = [
            self._consider(index, *each)
            for index, each in enumerate(
                zip(evaluated, self._rates.means(start, stop), strict=True)
            )
            if not self._selections[index].has_stopped(train)
        ]
        return Evaluation(stop, fmean(row.val[train.metric] for row in self.selected), rows)

    def conclusion(self, job: Job, device: str) -> Conclusion:
        """With the baselines on these seeds' splits, and how much the test items matter."""
        config, task = self._config, self._task
        if job.refit:
            return Conclusion(device, task.model_sizes(config))
        by_seed = [task.baselines(config, seed) for seed in config.seeds]
        rivals = {name: [outcomes[name] for outcomes in by_seed] for name in by_seed[0]}
        baselines = {name: list(map(task.metrics, each)) for name, each in rivals.items()}
        jackknife = {}
        if job.final and not config.split.resample:
            everyone = rivals | {"model": [self._tests[str(seed)] for seed in config.seeds]}
            jackknife = {name: self._jackknife(each) for name, each in everyone.items()}
        return Conclusion(device, task.model_sizes(config), baselines, jackknife)

    def model(self) -> bytes:
        return _packed(self._model | {"rates": self._rates.values[: self.iteration]})

    def state(self) -> bytes:
        progress = {
            "iteration": self.iteration,
            "selections": [vars(s) | {"row": s.row and s.row.columns()} for s in self._selections],
        }
        parts = {
            "trainer": {k: v.cpu().numpy() for k, v in self._trainer.state_dict().items()},
            "tests": self._tests,
            "model": self._model,
            "trial": {"rates": self._rates.values, "progress": np.array(json.dumps(progress))},
        }
        return _packed({f"{p}/{k}": v for p, part in parts.items() for k, v in part.items()})

    def _load(self, state: bytes) -> None:
        parts: dict[str, dict[str, Array]] = {}
        for key, array in np.load(io.BytesIO(state)).items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = array
        self._trainer.load_state_dict({k: torch.from_numpy(v) for k, v in parts["trainer"].items()})
        self._tests, self._model = parts["tests"], parts["model"]
        progress = json.loads(parts["trial"]["progress"].item())
        self.iteration = progress["iteration"]
        self._selections = [
            Selection(Row.from_columns(s["row"]), s["best"], s["stale"])
            for s in progress["selections"]
        ]
        self._rates.restore(parts["trial"]["rates"], self.iteration)

    def _consider(self, index: int, outcomes: Outcomes, rate: float) -> Row:
        seed = self._config.seeds[index]
        if not np.isfinite(outcomes.loss) or not np.isfinite(outcomes.val).all():
            raise DivergedError(
                f"seed {seed} diverged by iteration {self.iteration}: its loss or its scores "
                "are not finite. Lower train.lr."
            )
        val, test = map(self._task.metrics, (outcomes.val, outcomes.test))
        row = Row(seed, self.iteration, rate, outcomes.loss, val, test)
        if self._selections[index].offer(row, self._config.train):
            self._tests[str(seed)] = outcomes.test
            if index == 0:
                self._model = outcomes.export()
        return row

    def _jackknife(self, outcomes: list[Array]) -> list[float]:
        """The deciding metric's mean over seeds, with each run of test items left out in turn.

        Runs, not strides: neighbouring samples of a time series are not independent.
        """
        items = outcomes[0].shape[1]
        folds = np.array_split(np.arange(items), min(JACKKNIFE_FOLDS, items)) if items > 1 else []
        means = (
            mean_metrics(self._task.metrics(np.delete(o, f, 1)) for o in outcomes) for f in folds
        )
        return [metrics[self._config.train.metric] for metrics in means]


def _packed(arrays: dict[str, Array]) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()
