"""Means with 95% intervals, as pure functions of per-seed figures."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    mean: float
    interval: tuple[float, float] | None  # None with one seed
    p: float | None  # two-sided, against a mean of 0


def over_seeds(values: ArrayLike) -> Estimate:
    """Student's t. For a paired comparison, pass each seed's difference."""
    return over_seeds_and_items(values, ())


def over_seeds_and_items(values: ArrayLike, jackknife: ArrayLike) -> Estimate:
    """Adds the variance that comes from which items are in a test set that all seeds share.

    `jackknife` holds the mean of `values`, recomputed without each fold of those items in turn.
    The two variances are combined with Satterthwaite's degrees of freedom.
    """
    seeds, folds = np.asarray(values, float), np.asarray(jackknife, float)
    mean = float(seeds.mean())
    if len(seeds) < 2:
        return Estimate(mean, None, None)
    parts = [(seeds.var(ddof=1) / len(seeds), len(seeds) - 1)]
    if len(folds) > 1:
        parts.append((folds.var() * (len(folds) - 1), len(folds) - 1))
    variance = sum(part for part, _ in parts)
    if variance == 0:
        return Estimate(mean, (mean, mean), float(mean == 0))
    freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in parts)
    error = math.sqrt(variance)
    margin = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * error
    p = 2 * float(stdtr(freedom, -abs(mean) / error))
    return Estimate(mean, (mean - margin, mean + margin), p)


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted so that the chance of any false finding among them stays at the level."""
    if len(p_values) < 2:
        return list(p_values)
    from statsmodels.stats.multitest import multipletests  # takes a second to import

    return [float(p) for p in multipletests(p_values, method="holm")[1]]
