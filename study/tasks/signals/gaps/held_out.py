"""A table with some readings held out, and all that is worked out from the others."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.gap_model import tile_of
from edgenoise.models.signals.series import (
    FEWEST_IN_CLASS,
    UNREACHED,
    Units,
    as_series,
    clock_of,
    depths_of,
    floor_of,
    interpolated,
    mean_known,
)
from edgenoise.study.config.trial import Split
from edgenoise.study.data.dataset import SignalData, simple_edges
from edgenoise.study.data.sensor_graphs import Correlations, WeightedEdges
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.metrics import Outcomes
from edgenoise.study.tasks.signals.patterns import Gaps
from edgenoise.study.tasks.task import split_draws

FEWEST_OUTAGES = 10  # a table with fewer shows no pattern
SCORED_CELLS = 1_000_000  # a larger table is scored on evenly spaced stretches of this many in all
SCORED_STRETCH = 48  # as a window: the stretches are those that such windows answer for


class Part(NamedTuple):
    """The validation readings or the test readings. Tables are (series, rows), and scaled."""

    given: Array  # what a method may see, with NaN elsewhere
    scored: Array  # which cells it is asked for
    truth: Array  # (scored cells,)
    line: Array  # (scored cells,) their linear interpolation
    depths: Array  # (scored cells,) their classes


class HeldOut:
    """Readings are held out in gaps all over the table, as the gaps to be filled are."""

    def __init__(self, data: SignalData, split: Split) -> None:
        table, self._data = as_series(data.signals.values) * data.signals.unit, data
        is_known, rows = ~np.isnan(table), table.shape[1]
        self.clock, self.assorted = clock_of(data.times, rows), Gaps.assorted(rows)
        own = Gaps.of(is_known)
        self.gaps = own if own.outages >= FEWEST_OUTAGES else self.assorted
        for_val, for_test = split_draws(split, split.seed)
        test = self.gaps.hide(is_known, split.test, for_test)
        val = self.gaps.hide(is_known & ~test, split.val / (1 - split.test), for_val)
        self.counts = int(val.sum()), int(test.sum())
        if not all(self.counts) or sum(self.counts) == is_known.sum():
            raise InputError("there are too few readings to hold some out. Add rows.")
        self.units = Units.of(np.where(val | test, np.nan, table))
        self.floor = floor_of(np.where(val | test, np.nan, table))
        scaled, every = self.units.scaled(table), -(-table.size // SCORED_CELLS)
        is_scored = tile_of(np.arange(rows), SCORED_STRETCH) % every == 0

        def part(own: Array, unseen: Array) -> Part:
            scored = own & is_scored if (own & is_scored).any() else own
            given = np.where(unseen, np.nan, scaled)
            line, depths = interpolated(given, self.clock), depths_of(given, self.clock)
            return Part(given, scored, scaled[scored], line[scored], depths[scored])

        self.val, self.test = part(val, val | test), part(test, test)
        self.train = self.val.given
        self.graph = lru_cache(maxsize=4)(self._graph)

    @cached_property
    def step(self) -> float:
        """The usual change between consecutive training readings, in scaled units."""
        return max(float(mean_known(abs(np.diff(self.train)).clip(max=5))), 0.01)

    def outcomes(self, part: Part, guesses: Array) -> Outcomes:
        """Each row's count, absolute and squared error, from scaled guesses for scored cells."""
        errors, rows = self._errors(part, guesses), np.nonzero(part.scored)[1]
        sums = np.stack([np.bincount(rows, errors**power) for power in range(3)])
        return {"gaps": sums[:, sums[0] > 0]}

    def depths_to_interpolate(self, val_guesses: Array) -> Array:
        """For each class of cells, whether interpolation does better than these guesses."""
        val = self.val
        excess = self._errors(val, val_guesses) - self._errors(val, val.line)
        counts, sums = (np.bincount(val.depths, w, UNREACHED + 1) for w in (None, excess))
        sums = np.where(counts >= FEWEST_IN_CLASS, sums, sums.sum())  # else all classes decide
        sums[UNREACHED] = 0
        return sums > 0

    def _errors(self, part: Part, guesses: Array) -> Array:
        series = np.nonzero(part.scored)[0]
        lowest = (self.floor - self.units.centre) / self.units.spread
        errors = abs(np.maximum(guesses, lowest[series, 0]) - part.truth)
        return np.asarray(errors * self.units.spread[series, 0])

    def _graph(self, correlated: int) -> WeightedEdges:
        """The given edges in every channel, and those to each series' most correlated.

        A weight is larger for a closer correlation, and has its sign.
        """
        channels, correlations = self._data.channels, Correlations(self.train)
        given = (self._data.edges[:, :, None] * channels + np.arange(channels)).reshape(2, -1)
        edges, _, _ = simple_edges(*np.concatenate([given, correlations.strongest(correlated)], 1))
        alike = correlations.along(edges)
        # The inverse of the variance that one series leaves unexplained in the other.
        return edges, np.where(alike < 0, -1, 1) * (abs(alike) + 0.01) / (1.001 - alike**2)
