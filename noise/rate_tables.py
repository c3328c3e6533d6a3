"""A schedule's rate in every iteration, for the trainers and for a loop of one's own."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgenoise.noise.draws import Draws, seed_or_random
from edgenoise.noise.rates import adapted_rate, check_share
from edgenoise.noise.schedules import SCHEDULES, Moment, progress_through


def noise_rates(
    schedule: str, iterations: int, *, seed: int | None = None, **settings: Any
) -> list[float]:
    """The rate in each iteration, as in `noise_rates("linear", 200, start=0, rate=0.6)`.

    `settings` are all the `noise.*` keys that the schedule reads. Only `random` uses `seed`.
    """
    if schedule not in SCHEDULES:
        raise ValueError(
            f"schedule must be one of {', '.join(SCHEDULES)}, not {schedule!r}. "
            "For the adaptive one, call adaptive_rate as you train."
        )
    needed = inspect.getfullargspec(SCHEDULES[schedule]).kwonlyargs
    if set(settings) != set(needed):
        raise TypeError(f"the {schedule} schedule takes {needed}, not {list(settings)}")
    if iterations < 1:
        raise ValueError(f"iterations must be at least 1, not {iterations}")
    if "knots" in settings and len(settings["knots"]) < 2:
        raise ValueError(f"knots must hold at least two rates, not {settings['knots']}")
    for name in settings.keys() & {"start", "rate", "knots"}:
        for value in np.ravel(settings[name]):
            check_share(name, value)
    return list(rate_table(schedule, settings, iterations, [seed_or_random(seed)])[:, 0].tolist())


def adaptive_rate(scores: Sequence[float], every: int) -> float:
    """The adaptive schedule's next rate, from the validation `scores` so far.

    They were taken `every` so many iterations, and higher is better.
    """
    if every < 1:
        raise ValueError(f"every must be at least 1, not {every}")
    if not np.isfinite(values := np.array(scores, float)).all():
        raise ValueError(f"scores must be finite, not {values.tolist()}")
    return adapted_rate(every * int((np.diff(np.maximum.accumulate(values)) == 0).sum()))


def rate_table(
    name: str, settings: Mapping[str, Any], iterations: int, seeds: Sequence[int]
) -> NDArray[np.float64]:
    """(iterations, seeds)."""
    schedule = SCHEDULES[name]
    chances = (Draws.seeded(seeds).fork("schedule").uniform(iterations).double() + 1) / 2
    rows = zip(progress_through(iterations), chances.T.tolist(), strict=True)
    return np.array([[schedule(Moment(at, c), **settings) for c in row] for at, row in rows], float)
