"""One configuration with all its seeds: training, evaluation, selection and checkpoints."""

import io
import json
from dataclasses import asdict
from statistics import fmean
from typing import Any

import numpy as np
import torch

from edgenoise.study.data.dataset import Array
from edgenoise.study.training.groups import SeedGroups
from edgenoise.study.training.interface import Hardware, Outcomes, Task
from edgenoise.study.training.jobs import Job, Row
from edgenoise.study.training.metrics import mean_metrics
from edgenoise.study.training.pacing import Pacing
from edgenoise.study.training.selection import Selection

JACKKNIFE_FOLDS = 20


class DivergedError(ArithmeticError):
    pass


class Trial:
    def __init__(self, job: Job, task: Task, hardware: Hardware, seeds_together: int) -> None:
        config = self._config = job.config
        self._task = task
        self._trainer = SeedGroups(
            lambda seeds: task.trainer(config, seeds, hardware), config.seeds, seeds_together
        )
        self._pacing = Pacing(config, job.rates)
        self._selections = [Selection() for _ in config.seeds]
        # At each seed's selected evaluation: its test outcomes, and the first seed's model.
        self._tests: dict[str, Array] = {}
        self._model: dict[str, Array] = {}
        self.iteration = 0
        if job.state:
            self._load(job.state)

    @property
    def selected(self) -> list[Row]:
        return [selection.row for selection in self._selections]

    @property
    def is_complete(self) -> bool:
        train = self._config.train
        stopped = all(selection.has_stopped(train) for selection in self._selections)
        return stopped or self.iteration == train.iterations

    def step(self) -> dict[str, Any]:
        """Train up to the next evaluation, and return it."""
        train = self._config.train
        stop = min(self.iteration + train.eval_every, train.iterations)
        self._pacing.advance(self._trainer, self.iteration, stop)
        self.iteration = stop
        evaluated = enumerate(self._trainer.evaluate(stop - 1, self._pacing.rates[stop - 1]))
        rows = [
            self._consider(index, outcomes)
            for index, outcomes in evaluated
            if not self._selections[index].has_stopped(train)
        ]
        score = fmean(row[f"val_{train.metric}"] for row in self.selected)
        return {"iteration": stop, "score": score, "rows": rows}

    def conclusion(self, *, with_jackknife: bool) -> dict[str, Any]:
        """The baselines on these seeds' splits, and how much the test items matter."""
        seeds = self._config.seeds
        by_seed = [self._task.baselines(self._config, seed) for seed in seeds]
        rivals = {name: [outcomes[name] for outcomes in by_seed] for name in by_seed[0]}
        conclusion: dict[str, Any] = {
            "baselines": {name: list(map(self._task.metrics, o)) for name, o in rivals.items()}
        }
        if with_jackknife and not self._config.split.resample:
            everyone = rivals | {"model": [self._tests[str(seed)] for seed in seeds]}
            conclusion["jackknife"] = {name: self._jackknife(o) for name, o in everyone.items()}
        return conclusion

    def model(self) -> bytes:
        return _packed(self._model | {"rates": self._pacing.rates[: self.iteration]})

    def state(self) -> bytes:
        progress = {"iteration": self.iteration, "selections": list(map(asdict, self._selections))}
        parts = {
            "trainer": {k: v.cpu().numpy() for k, v in self._trainer.state_dict().items()},
            "tests": self._tests,
            "model": self._model,
            "trial": {"rates": self._pacing.rates, "progress": np.array(json.dumps(progress))},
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
        self._selections = [Selection(**saved) for saved in progress["selections"]]
        self._pacing.restore(parts["trial"]["rates"], self.iteration)

    def _consider(self, index: int, outcomes: Outcomes) -> Row:
        seed = self._config.seeds[index]
        if not np.isfinite(outcomes.loss) or not np.isfinite(outcomes.val).all():
            raise DivergedError(
                f"seed {seed} diverged by iteration {self.iteration}: its loss or its scores "
                "are not finite. Lower train.lr."
            )
        row: Row = {
            "seed": seed,
            "iteration": self.iteration,
            "noise_rate": float(self._pacing.rates[self.iteration - 1, index]),
            "loss": outcomes.loss,
        }
        for part, values in (("val", outcomes.val), ("test", outcomes.test)):
            row |= {f"{part}_{name}": value for name, value in self._task.metrics(values).items()}
        if self._selections[index].offer(row, self._config.train):
            self._tests[str(seed)] = outcomes.test
            if index == 0:
                self._model = self._trainer.export()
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
