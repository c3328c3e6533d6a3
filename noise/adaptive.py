"""The controller behind `noise.schedule=adaptive`: noise in proportion to what overfitting costs.

It reads two levels, not trends. The change in a score on a few hundred validation edges is mostly
chance, and it shows overfitting only once the harm is done.
"""

from typing import NamedTuple

PERIOD = 50  # iterations between adjustments
LOWEST_RATE, HIGHEST_RATE = 0.05, 0.65
GAIN = 3.5  # chosen on the design runs that docs/dynamic-noise.md lists


class Fit(NamedTuple):
    """Each is 0 at chance and 1 at most."""

    memory: float  # how well the model's scores tell training items from validation items
    skill: float  # how well it predicts validation items


def adapted_rate(fit: Fit) -> float:
    """A model that memorises needs noise, but only if it has skill for the noise to protect."""
    wanted = GAIN * (max(fit.memory, 0) * max(fit.skill, 0)) ** 2
    return min(max(wanted, LOWEST_RATE), HIGHEST_RATE)
