"""The noise rate of every seed in every iteration."""

import time

import numpy as np

from edgenoise.models.ops.matrices import Array
from edgenoise.noise.rate_tables import rate_table
from edgenoise.noise.rates import LOWEST_RATE, adapted_rate
from edgenoise.study.config.noise import ADAPTIVE
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.tasks.task import Trainer


class RateController:
    """Drives a trainer at a trial's rates, and remembers them."""

    def __init__(self, config: TrialConfig, given: Array | None) -> None:
        self._is_given = given is not None
        self._adapts = config.noise.schedule == ADAPTIVE and given is None
        self.values = _scheduled(config) if given is None else given.copy()  # (iterations, seeds)

    def advance(
        self, trainer: Trainer, start: int, stop: int, deadline: float | None = None
    ) -> int:
        """Returns the iteration reached, which is earlier than `stop` if time ran out."""
        stride = stop - start if deadline is None else 1
        while start < stop:
            until, began = min(stop, start + stride), time.monotonic()
            trainer.advance(start, self.values[start:until])
            start, now = until, time.monotonic()
            if deadline is not None and now > deadline:
                break
            stride *= 4 if now - began < 0.25 else 1
        return start

    def adapt(self, iteration: int, stalled: list[int]) -> None:
        """After an evaluation, from each seed's iterations that have brought no new best."""
        if self._adapts:
            self.values[iteration:] = list(map(adapted_rate, stalled))

    def means(self, start: int, stop: int) -> list[float]:
        """Each seed's mean rate in these iterations. A constant rate comes out exactly."""
        first = self.values[start]
        return list((first + (self.values[start:stop] - first).mean(0)).tolist())

    def restore(self, saved: Array, iteration: int) -> None:
        """The past is the checkpoint's. Given rates decide the future, which is how PBT steers."""
        kept = iteration if self._is_given else len(saved)
        self.values[:kept] = saved[:kept]


def _scheduled(config: TrialConfig) -> Array:
    iterations, settings = config.train.iterations, config.noise.schedule_settings
    if config.noise.schedule == ADAPTIVE:
        return np.full((iterations, len(config.seeds)), LOWEST_RATE)
    return rate_table(config.noise.schedule, settings, iterations, config.seeds)
