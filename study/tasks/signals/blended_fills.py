"""Filling gaps with a Graph-CAE that sees one row at a time, and was never trained to.

A fill starts from linear interpolation, and moves towards the model's guess only as far as that
helped on validation readings as deep inside a gap. Tables are (series, rows).
"""

from collections.abc import Callable

import numpy as np

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.series import (
    FEWEST_IN_CLASS,
    UNREACHED,
    depths_of,
    floor_of,
    interpolated,
    is_time_series,
)
from edgenoise.noise.draws import Draws
from edgenoise.study.tasks.signals.patterns import Gaps

SHARES = np.linspace(0, 1, 5)
CLEAR_GAIN = 0.05  # a share must lower interpolation's error by this much, to hold on other gaps
ENOUGH_CELLS, MOST_ROUNDS = 200_000, 20  # few validation rows are hidden in several ways

Reconstruct = Callable[[Array], Array]


def fitted_blend(table: Array, is_val: Array, reconstruct: Reconstruct) -> dict[str, Array]:
    """The arrays that `blended` needs, from the rows `is_val`. Empty unless rows follow in time."""
    if not is_time_series(table):
        return {}
    floor, first = floor_of(table), is_val.argmax()
    table, is_known = table[:, first:], (~np.isnan(table) & is_val)[:, first:]
    gaps, clock = Gaps.assorted(3 * table.shape[1]), np.arange(table.shape[1], dtype=float)

    def tried(number: int) -> Array:
        hidden = gaps.hide(is_known, 0.1, Draws.seeded([number]).fork("blend"))
        guesses = _guesses(np.where(hidden, np.nan, table), clock, reconstruct)
        return np.stack([each[hidden] for each in (*guesses, table)])

    rounds = min(-(-ENOUGH_CELLS // table.size), MOST_ROUNDS)
    line, own, depths, truth = np.hstack([tried(number) for number in range(rounds)])
    errors, depths = abs(line + SHARES[:, None] * (own - line) - truth), depths.astype(int)
    shares = np.zeros(UNREACHED + 1)
    for depth in np.flatnonzero(np.bincount(depths) >= FEWEST_IN_CLASS):
        sums = errors[:, depths == depth].sum(1)
        shares[depth] = SHARES[sums.argmin()] * (sums.min() < (1 - CLEAR_GAIN) * sums[0])
    return {"fill_shares": shares, "floor": floor}


def blended(
    table: Array, clock: Array, reconstruct: Reconstruct, shares: Array, floor: Array
) -> Array:
    """What to put in each gap."""
    line, own, depths = _guesses(table, clock, reconstruct)
    return np.asarray(
        np.maximum(line + shares[depths] * (own - line), np.minimum(floor, floor_of(table)))
    )


def _guesses(table: Array, clock: Array, reconstruct: Reconstruct) -> tuple[Array, Array, Array]:
    """The interpolation, the model's output shifted to meet a gap's ends, and each cell's class."""
    is_empty = np.isnan(table).all(1, keepdims=True)
    line = np.where(is_empty, np.nan, interpolated(table, clock))
    output = reconstruct(line)
    depths = depths_of(table, clock)
    return np.where(is_empty, output, line), output + interpolated(table - output, clock), depths
