"""What a noise rate means, and the adaptive schedule's choice of one. Free of PyTorch."""

import math
from typing import Literal, NamedTuple

Kind = Literal["swap", "drop", "add"]


def share_of(total: int, rate: float) -> int:
    """⌊rate · total⌋ for the decimal that was typed: in floats, 0.29 · 100 is just under 29."""
    return math.floor(rate * total * (1 + 1e-14))


PERIOD = 50  # iterations between adjustments
LOWEST_RATE, HIGHEST_RATE = 0.05, 0.65
GAIN = 3.5  # chosen on the design runs that docs/dynamic-noise.md lists


class Overfitting(NamedTuple):
    """Two levels, each 0 at chance and 1 at most.

    They are not trends: the change in a score on a few hundred validation edges is mostly chance,
    and shows overfitting only once the harm is done.
    """

    memory: float  # how well the model's scores tell training items from validation items
    skill: float  # how well it predicts validation items


def adapted_rate(measured: Overfitting) -> float:
    """A model that memorises needs noise, but only if it has skill for the noise to protect."""
    wanted = GAIN * (max(measured.memory, 0) * max(measured.skill, 0)) ** 2
    return min(max(wanted, LOWEST_RATE), HIGHEST_RATE)


def check_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value}")
