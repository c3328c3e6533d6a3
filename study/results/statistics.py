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
    seeds = np.asarray(values, float)
    if len(seeds) < 2:
        return Estimate(float(seeds.mean()), None, None)
    return _student(float(seeds.mean()), seeds.var(ddof=1) / len(seeds), len(seeds) - 1)


def over_seeds_and_items(values: ArrayLike, jackknife: ArrayLike) -> Estimate:
    """Adds the variance that comes from which items are in a test set that all seeds share.

    `jackknife` holds the mean of `values`, recomputed without each fold of those items in turn.
    The two variances are combined with Satterthwaite's degrees of freedom.
    """
    seeds, folds = np.asarray(values, float), np.asarray(jackknife, float)
    narrow = over_seeds(seeds)
    if len(folds) < 2 or folds.var() == 0:
        return narrow
    if narrow.interval is None:  # one seed leaves the items alone
        return _student(narrow.mean, folds.var() * (len(folds) - 1), len(folds) - 1)
    variances = np.array([seeds.var(ddof=1) / len(seeds), folds.var() * (len(folds) - 1)])
    freedom = 1 / ((variances / variances.sum()) ** 2 / [len(seeds) - 1, len(folds) - 1]).sum()
    wide = _student(narrow.mean, variances.sum(), freedom)
    # With two or three seeds, the added degrees of freedom can outweigh the added variance.
    low, high = np.transpose([narrow.interval, wide.interval or narrow.interval])
    return Estimate(
        narrow.mean, (float(low.min()), float(high.max())), max(narrow.p or 0, wide.p or 0)
    )


def _student(mean: float, variance: float, freedom: float) -> Estimate:
    if variance == 0:
        return Estimate(mean, (mean, mean), float(mean == 0))
    error = math.sqrt(variance)
    margin = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * error
    return Estimate(
        mean, (mean - margin, mean + margin), 2 * float(stdtr(freedom, -abs(mean) / error))
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted so that the chance of any false finding among them stays at the level."""
    if len(p_values) < 2:
        return list(p_values)
    from statsmodels.stats.multitest import multipletests  # takes a second to import

    return [float(p) for p in multipletests(p_values, method="holm")[1]]
