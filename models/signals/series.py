"""Readings in time, and what lies on each side of their gaps. Free of PyTorch.

A table here is (series, rows), with NaN in its gaps. A series is one channel of one node.
"""

import warnings
from typing import NamedTuple, Self

import numpy as np

from edgenoise.models.ops.matrices import Array

FAR = 1e4  # in steps: how far away a reading counts as being when there is none
DEPTHS = (1.5, 4.5, 16.5)  # in steps from the nearest reading: where the classes of cells part
UNREACHED = len(DEPTHS) + 1  # the class of a series without any reading
FEWEST_IN_CLASS = 50  # hidden cells, to judge a method in that class by
WILDEST = 1e4  # in spreads: the model sees no reading further from its centre


def as_series(samples: Array) -> Array:
    """From (rows, nodes, channels)."""
    return np.ascontiguousarray(samples.reshape(len(samples), -1).T)


def usual_step(times: Array | None) -> float:
    """Between ascending times. NaN if there are none that differ."""
    steps = np.diff(() if times is None else times)
    return float(np.median(steps[steps > 0])) if steps.any() else np.nan


def clock_of(times: Array | None, rows: int) -> Array:
    """Each row's time in usual steps, from ascending times. Without any, rows are a step apart."""
    if times is None or np.isnan(step := usual_step(times)):
        return np.arange(rows, dtype=float)
    return np.concatenate([[0], (np.diff(times) / step).clip(1e-3, FAR).cumsum()])


def quiet_median(values: Array, axis: int | None = None) -> Array:
    """Of what is not NaN, and NaN without a warning where that is nothing."""
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(np.nanmedian(values, axis))


def mean_known(values: Array, axis: int | None = None) -> Array:
    """Of what is not NaN, and 0 where that is nothing."""
    return np.asarray(np.nansum(values, axis, float) / (~np.isnan(values)).sum(axis).clip(1))


class Units(NamedTuple):
    """A model sees (reading − centre) / spread. Both are float64, and little moved by faults."""

    centre: Array  # (series, 1)
    spread: Array  # (series, 1)

    @classmethod
    def of(cls, table: Array) -> Self:
        centre = quiet_median(table, 1).astype(float)[:, None]
        centre = np.where(np.isnan(centre), quiet_median(centre), centre)
        distances = abs(table - centre)
        usual = np.nan_to_num(quiet_median(distances, 1))[:, None]
        # A mark such as 9999 must not set the scale, but rain, which is mostly 0, needs one too.
        np.minimum(distances, np.where(usual > 0, 30 * usual, np.inf), out=distances)
        spread = mean_known(distances, 1)[:, None]
        otherwise = np.median(spread[spread > 0]) if spread.any() else 1.0
        return cls(centre, np.where(spread > 0, spread, otherwise))

    def scaled(self, table: Array) -> Array:
        return np.asarray(((table - self.centre) / self.spread).clip(-WILDEST, WILDEST), np.float32)

    def readings(self, scaled: Array) -> Array:
        return np.asarray(scaled * self.spread + self.centre)


class Side(NamedTuple):
    """The nearest reading in one direction. A known reading is its own, on both sides."""

    value: Array
    distance: Array  # in steps
    row: Array


class Series:
    """A table, with the nearest readings before and after each of its cells."""

    def __init__(self, table: Array, clock: Array) -> None:
        self.table, self.clock, count = table, clock, table.shape[1]
        rows, is_gap = np.arange(count, dtype=np.int32), np.isnan(table)
        self._before = np.maximum.accumulate(np.where(is_gap, 0, rows), 1)
        self._after = np.minimum.accumulate(np.where(is_gap, count - 1, rows)[:, ::-1], 1)[:, ::-1]

    def sides(self, rows: Array) -> tuple[Side, Side]:
        """(series, *rows.shape). A side without a reading has the other's value, or else 0."""
        first = np.arange(len(self.table)).reshape(-1, *[1] * rows.ndim) * self.table.shape[1]
        places = self._before[:, rows], self._after[:, rows]
        values = [self.table.take(first + place) for place in places]

        def side(place: Array, own: Array, other: Array) -> Side:
            is_absent, distance = np.isnan(own), abs(self.clock.take(place) - self.clock[rows])
            value = np.where(is_absent, np.where(np.isnan(other), 0, other), own)
            return Side(value, np.where(is_absent, FAR, distance).astype(np.float32), place)

        return side(places[0], *values), side(places[1], *values[::-1])


def interpolated(table: Array, clock: Array) -> Array:
    """Linear in time, and level beyond the ends. A series without a reading is 0."""
    filled = np.zeros_like(table)
    for series, values in zip(filled, table, strict=True):
        if (is_known := ~np.isnan(values)).any():
            series[:] = np.interp(clock, clock[is_known], values[is_known])
    return filled


def depths_of(table: Array, clock: Array) -> Array:
    """Each cell's class, by how deep inside a gap it lies. Interpolation is best near the ends."""
    depths = np.full(table.shape, UNREACHED, np.int8)
    for series, values in zip(depths, table, strict=True):
        if len(known := clock[~np.isnan(values)]):
            nearest = known[np.searchsorted((known[1:] + known[:-1]) / 2, clock)]
            series[:] = np.digitize(abs(clock - nearest), DEPTHS)
    return depths


def is_time_series(table: Array) -> bool:
    """Whether most series change clearly less between consecutive rows than between any two."""
    some = table[:: len(table) // 100 + 1].astype(float)
    shuffled = some[:, np.random.RandomState(0).permutation(some.shape[1])]  # a frozen stream
    near, apart = (mean_known(abs(np.diff(each)), 1) for each in (some, shuffled))
    return bool(2 * (near < 0.85 * apart).sum() > (apart > 0).sum())


def floor_of(table: Array) -> Array:
    """(series, 1): 0 where there is no negative reading, and else −∞."""
    is_signed = (table < 0).any(1, keepdims=True)
    is_empty = np.isnan(table).all(1, keepdims=True)
    return np.where(is_signed | (is_empty & is_signed.any()), -np.inf, 0)


def runs_of(flags: Array) -> tuple[Array, Array, Array]:
    """The series, first row and length of each run of True in (series, rows)."""
    series, rows = np.nonzero(np.diff(flags, prepend=False, append=False))
    return series[::2], rows[::2], rows[1::2] - rows[::2]
