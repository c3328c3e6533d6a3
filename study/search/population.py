"""Population-based training of the noise rate: PBT (Jaderberg et al., 2017) and PB2
(Parker-Holder et al., 2020).

Generations are decided from the ledger alone. Ray's schedulers keep theirs in memory, need storage
that all nodes share, and let a rate leave its range.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from edgenoise.study.config.launch import Search
from edgenoise.study.config.space import Dimension
from edgenoise.study.config.trial import Training
from edgenoise.study.results.events import Heir
from edgenoise.study.results.ledger import Record

REPLACED_SHARE = 0.25
RESAMPLE_CHANCE = 0.25
FACTORS = (0.8, 1.25)


class Population:
    def __init__(self, search: Search, rate: Dimension, train: Training) -> None:
        self._search, self._is_log = search, rate.log
        self._low, self._high = map(float, rate.ends())
        wanted = search.interval or train.iterations / 10
        self.interval = train.eval_every * max(1, round(wanted / train.eval_every))

    def first_rate(self, member: int, members: int) -> float:
        """Evenly spread over the range."""
        return self._at((member + 0.5) / members)

    def evolve(self, paused: Sequence[Record], everyone: Sequence[Record]) -> list[Heir]:
        """The worst members take over the state of the best, and try another rate."""
        now = paused[0].iteration
        random = np.random.default_rng([self._search.seed, paused[0].cell, now])
        ranked = sorted(paused, key=lambda record: -record.sign * record.fitness[now])
        replaced = min(math.ceil(REPLACED_SHARE * len(ranked)), len(ranked) // 2)
        heirs = [
            Heir(trial=record.trial, parent=record.trial, rate=rate_at(record, now))
            for record in ranked[: len(ranked) - replaced]
        ]
        for record in ranked[len(heirs) :]:
            parent = ranked[random.integers(replaced)]
            if self._search.scheduler == "pb2" and now > 2 * self.interval:
                rate = self._most_promising(parent, everyone, [heir.rate for heir in heirs])
            elif self._search.scheduler == "pb2" or random.random() < RESAMPLE_CHANCE:
                rate = self._at(random.random())
            else:
                rate = rate_at(parent, now) * random.choice(FACTORS)
            rate = float(np.clip(rate, self._low, self._high))
            heirs.append(Heir(trial=record.trial, parent=parent.trial, rate=rate))
        return heirs

    def _at(self, share: float) -> float:
        if self._is_log:
            return float(self._low * (self._high / self._low) ** share)
        return self._low + (self._high - self._low) * share

    def _most_promising(
        self, parent: Record, everyone: Sequence[Record], in_use: list[float]
    ) -> float:
        """PB2's bandit, given each past generation's time, starting score, rate and gain."""
        from ray.tune.schedulers.pb2 import _select_config

        by_trial = {record.trial: record for record in everyone}
        situations, gains = [], []
        for start in range(self.interval, parent.iteration, self.interval):
            for record in (r for r in everyone if start + self.interval in r.fitness):
                before = record.sign * by_trial[record.parents[start]].fitness[start]
                situations.append([start, before, rate_at(record, start)])
                gains.append(record.sign * record.fitness[start + self.interval] - before)
        present = np.array([parent.iteration, parent.sign * parent.fitness[parent.iteration]])
        bounds = {"rate": [self._low, self._high]}
        with warnings.catch_warnings(action="ignore"):  # the kernel's fit reaches its bounds
            chosen = _select_config(
                np.array(situations),
                np.array(gains),
                cast(Any, np.array(in_use)[:, None]),
                present,
                bounds,
                2,
            )
        return float(chosen[0])


def rate_at(record: Record, iteration: int) -> float:
    """The rate that a member trains with after `iteration`, or did until it paused there."""
    since = max((start for start in record.rates if start <= iteration), default=None)
    return float(record.params["noise.rate"] if since is None else record.rates[since])
