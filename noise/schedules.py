"""Noise rates that change during training.

A schedule is a function of a `Moment` and of keyword settings, which are the `noise.*` keys that it
reads. Its values stay between the lowest and the highest of the rates among those settings.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Moment(NamedTuple):
    progress: float  # 0 in the first iteration and 1 in the last
    chance: float  # uniform in (0, 1), drawn afresh for each seed and iteration


def constant(moment: Moment, *, rate: float) -> float:
    return rate


def linear(moment: Moment, *, start: float, rate: float) -> float:
    return _between(start, rate, moment.progress)


def cosine(moment: Moment, *, start: float, rate: float) -> float:
    return _between(start, rate, _wave(moment.progress / 2))


def cyclic(moment: Moment, *, start: float, rate: float, cycles: int) -> float:
    """From `start` to `rate` and back, `cycles` times."""
    return _between(start, rate, _wave(moment.progress * cycles))


def random(moment: Moment, *, start: float, rate: float) -> float:
    return _between(start, rate, moment.chance)


def piecewise(moment: Moment, *, knots: Sequence[float]) -> float:
    """Straight lines through evenly spaced knots."""
    position = moment.progress * (len(knots) - 1)
    left = min(int(position), len(knots) - 2)
    return _between(knots[left], knots[left + 1], position - left)


SCHEDULES: dict[str, Callable[..., float]] = {
    schedule.__name__: schedule
    for schedule in (constant, linear, cosine, cyclic, random, piecewise)
}


def progress_through(iterations: int) -> list[float]:
    return [iteration / max(iterations - 1, 1) for iteration in range(iterations)]


def _between(first: float, second: float, share: float) -> float:
    value = (1 - share) * first + share * second
    return min(max(value, min(first, second)), max(first, second))  # rounding may not leave them


def _wave(turns: float) -> float:
    return (1 - math.cos(2 * math.pi * turns)) / 2
