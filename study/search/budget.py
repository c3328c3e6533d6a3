"""Sharing `search.minutes` among a study's cells, and among each cell's stages.

A stage is started only if the trials so far say that it will fit. Only a search's trial is ever
cut short, since a confirmation or a refit that was would be another model.
"""

import math
import time
from collections.abc import Sequence
from functools import cached_property

from edgenoise.study.results.ledger import Record

CLOSING_SECONDS, CLOSING_SHARE = 4.0, 0.03  # for the files, the page and W&B
CONFIRMATION_SHARE = 0.4  # at most, of a cell's time. Beyond it, searching on is worth more.
FIRST_TRIAL_SHARE = 0.4  # of a cell's time, while nothing is known of what a trial takes
MARGIN = 1.25  # on every estimate


class Clock:
    """The time that is left of the whole command."""

    def __init__(self, minutes: float | None, began: float) -> None:
        seconds = math.inf if minutes is None else 60 * minutes
        self._end = began + (1 - CLOSING_SHARE) * seconds - CLOSING_SECONDS
        self.workers = 1
        self.cells_to_start = 1

    @property
    def seconds_left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    def claim(self) -> float:
        """When a cell that starts now has to end."""
        now, cells = time.monotonic(), max(self.cells_to_start, 1)
        self.cells_to_start -= 1
        return now + (self._end - now) / cells


class CellBudget:
    def __init__(
        self, clock: Clock, records: Sequence[Record], confirmed: int, arms: int, *, refits: bool
    ) -> None:
        """Each of the `arms` is to be confirmed on `confirmed` seeds."""
        self._clock, self._records = clock, records
        self._confirmed, self._arms, self._refits = confirmed, arms, refits

    def search_seconds(self) -> float:
        """How long a search's trial may take if it starts now."""
        seed = self._seconds_a_seed()
        if seed is None:
            return self._left() - (1 - FIRST_TRIAL_SHARE) * self._span[1]
        confirmation = self._confirmation_seconds(seed)
        fits = confirmation < CONFIRMATION_SHARE * self._span[1]
        return self._left() - confirmation * fits - seed * self._refits

    def allows_search(self, seeds: int) -> bool:
        return self.search_seconds() > seeds * (self._seconds_a_seed() or 0)

    def allows_confirmation(self) -> bool:
        seed = self._seconds_a_seed() or 0
        return self._left() > self._confirmation_seconds(seed) + seed * self._refits

    def allows_refit(self, winner: Record) -> bool:
        return self._left() > MARGIN * winner.seconds / len(winner.config.seeds)

    @cached_property
    def _span(self) -> tuple[float, float]:
        """The cell's end, and its length."""
        end = self._clock.claim()
        return end, end - time.monotonic()

    def _left(self) -> float:
        return self._span[0] - time.monotonic()

    def _confirmation_seconds(self, seed: float) -> float:
        return seed * self._confirmed * math.ceil(self._arms / self._clock.workers)

    def _seconds_a_seed(self) -> float | None:
        """Of the slowest whole trial, which also paid for what later ones share."""
        costs = (
            r.seconds
            / len(r.config.seeds)
            * (r.config.train.iterations / r.iteration if r.end.out_of_time else 1)
            for r in self._records
            if r.status == "complete" and r.phase == "search"
        )
        return MARGIN * longest if (longest := max(costs, default=0)) else None
