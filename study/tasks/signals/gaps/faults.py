"""Scoring each reading against what the model expects without it. Tables are (series, rows)."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from edgenoise.models.ops.matrices import Array, adjacency_of
from edgenoise.models.signals.gap_model import Estimates, GapModel
from edgenoise.models.signals.series import mean_known, quiet_median

KINDS = ("spike", "biased", "stuck", "dead")
SPIKE, BIASED, STUCK, DEAD = range(4)
FLAGGED_FROM = 10.0  # the score from which a reading counts as a fault
SUSPECT_FROM = 6.0  # and from which the others are judged without it
PHASES = 4  # a pass hides every fourth reading of each series
GROUPS = 6  # or every sixth series
SHIFT_WEIGHTS = {25: 1.2, 49: 1.8, 97: 2.0}  # by a rolling median's rows: short shifts are common
USUAL_RUN_RANK = 5  # a series may stick four times before that counts as its habit
SHORTEST_USUAL_RUN = 3


class Verdicts(NamedTuple):
    expected: Array  # scaled
    score: Array  # NaN in gaps
    kind: Array  # a position in KINDS


def usual_runs(table: Array) -> Array:
    """(series,): for how many readings each often keeps one value, or the typical series does."""
    runs = (np.sort(_run_lengths(own[~np.isnan(own)])) for own in table)
    usual = np.array([own[-USUAL_RUN_RANK] if len(own) >= USUAL_RUN_RANK else 0 for own in runs])
    return np.asarray(usual.clip(max(np.median(usual), SHORTEST_USUAL_RUN)), float)


def _run_lengths(values: Array) -> Array:
    return np.diff(np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan) != 0))


def each_left_out(model: GapModel, scaled: Array, clock: Array) -> Estimates:
    """For every cell, from a table without it."""
    series, rows = ((np.arange(size) % PHASES).astype(np.uint8) for size in scaled.shape)
    phases = (series[:, None] + rows) % PHASES
    return _in_passes(model, scaled, clock, (phases == phase for phase in range(PHASES)))


def _from_other_series(model: GapModel, scaled: Array, clock: Array) -> Estimates:
    groups = np.arange(len(scaled))[:, None] % GROUPS
    hidden = (np.broadcast_to(groups == group, scaled.shape) for group in np.unique(groups))
    return _in_passes(model, scaled, clock, hidden)


def _in_passes(model: GapModel, scaled: Array, clock: Array, passes: Iterable[Array]) -> Estimates:
    tables = Estimates(np.empty_like(scaled), np.empty_like(scaled))
    for hidden in passes:
        estimates = model.estimate(np.where(hidden, np.nan, scaled), clock, hidden)
        for table, values in zip(tables, estimates, strict=True):
            table[hidden] = values[0]
    return tables


def judge(model: GapModel, table: Array, clock: Array, trained_runs: Array) -> Verdicts:
    """Twice, since a fault spoils what is expected of the readings around it."""
    scaled, stuck = model.units.scaled(table), _stuck_scores(table, trained_runs, model.edges)
    is_suspect, spike = stuck >= SUSPECT_FROM, np.full_like(scaled, np.inf)
    for _ in range(2):
        trusted = np.where(is_suspect, np.nan, scaled)
        near = each_left_out(model, trusted, clock)
        apart = _from_other_series(model, trusted, clock)
        # The lower of the two: a real change looks like spikes once its readings are left out.
        spike = np.minimum(spike, _spike_scores(scaled, near))
        shift = _shift_scores(scaled, apart)
        is_suspect |= np.maximum(spike, shift) >= SUSPECT_FROM
    is_stuck = stuck >= FLAGGED_FROM
    # The many readings of a lasting fault must not bury a spike that is further off than they are.
    stuck, shift = (np.minimum(s, FLAGGED_FROM * (s / FLAGGED_FROM) ** 0.4) for s in (stuck, shift))
    stuck += is_stuck * abs(scaled - apart.expected) / apart.error / 2
    cases = [is_stuck & (table == 0), is_stuck, shift >= np.minimum(spike, FLAGGED_FROM)]
    kind = np.select(cases, [DEAD, STUCK, BIASED], SPIKE).astype(np.int8)
    score = np.maximum(np.maximum(spike, shift), stuck)
    return Verdicts(np.where(kind == SPIKE, near.expected, apart.expected), score, kind)


def _spike_scores(scaled: Array, near: Estimates) -> Array:
    """Errors, in a unit between the one expected of this reading and the series' usual one."""
    errors = abs(scaled - near.expected)
    usual = mean_known(np.minimum(errors, 10 * near.error), 1).astype(np.float32)[:, None]
    return np.asarray(errors / np.sqrt((near.error**2 + usual**2) / 2))


def _shift_scores(scaled: Array, apart: Estimates) -> Array:
    """How large and how steady each series' offset from what the others imply is."""
    scores = np.zeros_like(scaled)
    for width, weight in SHIFT_WEIGHTS.items():
        shifts, usual = np.zeros_like(scaled), np.full((len(scaled), 1), np.nan, np.float32)
        rolling = partial(median_filter, size=width, mode="mirror")
        for series, offsets in enumerate(scaled - apart.expected):
            if (is_known := ~np.isnan(offsets)).sum() > width // 2:
                level = rolling(offsets[is_known])
                unsteadiness = 1.5 * rolling(abs(offsets[is_known] - level))
                own = abs(level) / np.maximum(rolling(apart.error[series, is_known]), unsteadiness)
                shifts[series, is_known], usual[series] = own, np.quantile(own, 0.85)
        # A series that is off for most of the table must not pass as one that often wanders.
        typical = np.fmax(quiet_median(usual), 0.5)
        scores = np.fmax(scores, weight * shifts / usual.clip(typical, 1.5 * typical))
    return scores


def _stuck_scores(table: Array, trained_runs: Array, edges: Array) -> Array:
    """A run of one value is flagged from 2.5 times the usual length. Gaps do not end it.

    A series that often rests at its lowest or highest value, as rain does at 0, is stuck there only
    in so far as its neighbours move.
    """
    links, changes = adjacency_of(edges, len(table)), np.diff(table, prepend=np.nan)
    moving, reporting = (
        links @ is_so.astype(np.float32) for is_so in (abs(changes) > 0, ~np.isnan(changes))
    )
    scores = np.zeros(table.shape, np.float32)
    for series, usual in enumerate(trained_runs):
        if not (is_known := ~np.isnan(table[series])).any():
            continue
        values = table[series, is_known]
        lengths = _run_lengths(values)
        rests = np.isin(values, [values.min(), values.max()]) & (usual > SHORTEST_USUAL_RUN)
        motion = (moving[series] / reporting[series].clip(1))[is_known]
        counted = np.add.reduceat(np.where(rests, motion, 1), lengths.cumsum() - lengths)
        scores[series, is_known] = ((counted - 1) / (2.5 * usual)).clip(0, 2).repeat(lengths)
    return FLAGGED_FROM * scores
