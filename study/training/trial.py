"""One configuration with all its seeds: training, evaluation, selection and checkpoints."""

import io
import json
import math
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import torch

from edgenoise.models.ops.matrices import Array, named_under, packed_arrays
from edgenoise.study.config.trial import Training
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.metrics import Metrics, Outcomes, mean_metrics
from edgenoise.study.tasks.task import Hardware, SeedResult, Task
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
    stalls: int = 0  # evaluations that were no new best when they were made

    def offer(self, row: Row, train: Training) -> bool:
        """Whether this evaluation now stands for the seed."""
        merit = train.SIGN * row.val[train.metric]
        if self.best is None or merit > self.best:
            self.best, self.stale = merit, 0
        else:
            self.stale, self.stalls = self.stale + 1, self.stalls + 1
        if chosen := train.select == "last" or self.stale == 0:
            self.row = row
        return chosen

    def has_stopped(self, train: Training) -> bool:
        return train.patience is not None and self.stale >= train.patience


class Trial:
    def __init__(
        self, job: Job, task: Task[Any, Any], hardware: Hardware, seeds_together: int
    ) -> None:
        self._deadline = None if job.seconds is None else time.monotonic() + job.seconds
        self._job, self._config, self._task = job, job.config, task
        trainer_for = partial(task.trainer, job.config, hardware=hardware, refit=bool(job.refits))
        self._trainer = SeedGroups(trainer_for, job.config.seeds, seeds_together)
        self._rates = RateController(job.config, job.rates)
        self._selections = [Selection() for _ in job.config.seeds]
        decides = job.config.train.metric in task.COSTLY
        self._adds_costly = bool(task.COSTLY) and (job.final or decides) and not job.refits
        self._traces_costly = decides and job.traced
        # At each seed's selected evaluation: its test outcomes, and its model if that is needed.
        self._tests: dict[int, Outcomes] = {}
        self._models: dict[int, dict[str, Array]] = {}
        self.iteration, self._out_of_time = 0, False
        if job.state:
            self._load(job.state)

    @property
    def selected(self) -> list[Row]:
        return [selection.row for selection in self._selections if selection.row]

    @property
    def is_complete(self) -> bool:
        train = self._config.train
        stopped = all(selection.has_stopped(train) for selection in self._selections)
        return stopped or self._out_of_time or self.iteration == train.iterations

    def step(self) -> list[Evaluation]:
        """Train up to the next evaluation, and return it. A refit has none."""
        train, start = self._config.train, self.iteration
        stop = min(start + train.eval_every, train.iterations)
        stop = self.iteration = self._rates.advance(self._trainer, start, stop, self._deadline)
        results = self._trainer.evaluate(stop - 1, self._rates.values[stop - 1])
        self._out_of_time = stop < train.iterations and time.monotonic() > (
            self._deadline or math.inf
        )
        if self._job.refits:
            self._check(0, results[0].loss)
            self._models[self._config.seeds[0]] = results[0].export()
            return []
        rates = self._rates.means(start, stop)
        rows = [
            self._consider(index, result, rates[index])
            for index, result in enumerate(results)
            if not self._selections[index].has_stopped(train)
        ]
        self._rates.adapt(stop, [each.stalls * train.eval_every for each in self._selections])
        return [Evaluation(stop, fmean(row.val[train.metric] for row in self.selected), rows)]

    def conclude(self, device: str) -> Conclusion:
        """Adds the costly metrics, the baselines, and how much the test items matter."""
        config, task = self._config, self._task
        facts = Conclusion(device, task.model_sizes(config), out_of_time=self._out_of_time)
        if self._job.refits:
            return facts
        # A checkpoint of format 1 holds the first seed's model alone.
        costly = self._adds_costly and len(self._models) == len(config.seeds)
        rivals: dict[str, list[Outcomes]] = defaultdict(list)
        for seed, selection in zip(config.seeds, self._selections, strict=True):
            if costly and selection.row and not self._traces_costly:
                self._tests[seed] |= task.costly_outcomes(config, seed, self._models[seed])
                selection.row = replace(selection.row, test=task.metrics(self._tests[seed]))
            for name, outcomes in task.baselines(config, seed, costly=costly).items():
                rivals[name].append(outcomes)
        baselines = {name: list(map(task.metrics, each)) for name, each in rivals.items()}
        facts = replace(facts, baselines=baselines, notes=task.split_notes(config))
        if not self._job.final or config.split.resample:
            return facts
        everyone = rivals | {"model": [self._tests[seed] for seed in config.seeds]}
        metric = config.train.metric
        folds = {
            name: self._jackknife(each, {metric, *task.COSTLY}) for name, each in everyone.items()
        }
        jackknife = {name: each[metric] for name, each in folds.items() if metric in each}
        return replace(facts, jackknife=jackknife, folds=folds["model"])

    def model(self) -> bytes:
        """The first seed's, with every seed's rates."""
        arrays = self._models[self._config.seeds[0]]
        if self._job.refits:
            arrays = self._task.for_use(
                self._config, dict(np.load(io.BytesIO(self._job.refits))), arrays
            )
        elif self._job.keeps_model:
            arrays = self._task.for_use(self._config, arrays, {})
        return packed_arrays(arrays | {"rates": self._rates.values[: self.iteration]})

    def state(self) -> bytes:
        selections = [vars(s) | {"row": s.row and s.row.columns()} for s in self._selections]
        progress = json.dumps({"iteration": self.iteration, "selections": selections})
        parts = {
            "trainer": {k: v.cpu().numpy() for k, v in self._trainer.state_dict().items()},
            "trial": {"rates": self._rates.values, "progress": np.array(progress)},
            **{f"tests/{seed}": outcomes for seed, outcomes in self._tests.items()},
            **{f"models/{seed}": arrays for seed, arrays in self._models.items()},
        }
        return packed_arrays({f"{p}/{k}": v for p, part in parts.items() for k, v in part.items()})

    def _load(self, state: bytes) -> None:
        saved = dict(np.load(io.BytesIO(state)))
        tensors = {k: torch.from_numpy(v) for k, v in named_under("trainer/", saved).items()}
        self._trainer.load_state_dict(tensors)
        for seed in self._config.seeds:
            self._tests[seed] = named_under(f"tests/{seed}/", saved)
            if model := named_under(f"models/{seed}/", saved):
                self._models[seed] = model
        progress = json.loads(saved["trial/progress"].item())
        self.iteration = progress["iteration"]
        self._selections = [
            Selection(**s | {"row": Row.from_columns(s["row"])}) for s in progress["selections"]
        ]
        self._rates.restore(saved["trial/rates"], self.iteration)

    def _consider(self, index: int, result: SeedResult, rate: float) -> Row:
        seed, metric, tests = self._config.seeds[index], self._config.train.metric, result.test
        val = self._task.metrics(result.val)
        self._check(index, result.loss, *val.values())
        if self._traces_costly:
            tests = tests | self._task.costly_outcomes(self._config, seed, result.export())
        row = Row(seed, self.iteration, rate, result.loss, val, self._task.metrics(tests))
        if metric not in val or metric not in (*row.test, *self._task.COSTLY):
            raise InputError(
                f"seed {seed} has too few held-out edges between nodes that keep an edge to give "
                f"{metric}. Raise split.val and split.test, or set split.protocol=paper."
            )
        if self._selections[index].offer(row, self._config.train):
            self._tests[seed] = tests
            if index == 0 or self._adds_costly:
                self._models[seed] = result.export()
        return row

    def _check(self, index: int, *figures: float) -> None:
        if not np.isfinite(figures).all():
            raise DivergedError(
                f"seed {self._config.seeds[index]} diverged by iteration {self.iteration}: its "
                "loss or its scores are not finite. Lower train.lr."
            )

    def _jackknife(
        self, by_seed: list[Outcomes], metrics: Collection[str]
    ) -> dict[str, list[float]]:
        """These metrics' means over seeds, with each run of test items left out in turn.

        Runs, not strides: neighbouring samples of a time series are not independent.
        """
        count = min([JACKKNIFE_FOLDS, *(a.shape[-1] for a in by_seed[0].values() if a.ndim)])
        if count < 2:
            return {}

        def without(fold: int, outcomes: Outcomes) -> Metrics:
            kept = dict(outcomes)
            for name, array in outcomes.items():
                if array.ndim:
                    size, longer = divmod(array.shape[-1], count)
                    start, stop = (size * f + min(f, longer) for f in (fold, fold + 1))
                    kept[name] = np.concatenate([array[..., :start], array[..., stop:]], -1)
            return self._task.metrics(kept)

        means = [mean_metrics(without(fold, each) for each in by_seed) for fold in range(count)]
        return {m: [each[m] for each in means] for m in mean_metrics(means) if m in metrics}
