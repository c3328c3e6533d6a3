"""Hiding known readings, in gaps like a table's own or in gaps of all sorts."""

from typing import NamedTuple, Self

import numpy as np

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.series import runs_of
from edgenoise.noise.draws import Draws

LONGEST_SHARE = 0.1  # of the rows: a longer gap is copied in pieces
PLACES = 6
ASSORTED_LENGTHS = (1, 2, 4, 8, 16, 32, 64, 128)


class Gaps(NamedTuple):
    """Gaps to copy from. An outage is one gap, or many that began together."""

    series: Array | None  # (gaps,), or None if a copy may fall on any
    lengths: Array  # (gaps,)
    bounds: Array  # (outages + 1,): where each outage's gaps start

    @classmethod
    def of(cls, is_known: Array) -> Self:
        """A table's own gaps, in the series that have a reading."""
        longest = _longest(is_known.shape[1])
        series, starts, lengths = runs_of(~is_known & is_known.any(1, keepdims=True))
        pieces = -(-lengths // longest)
        skipped = longest * _counting(pieces)
        series, starts = series.repeat(pieces), starts.repeat(pieces) + skipped
        lengths = np.minimum(lengths.repeat(pieces) - skipped, longest)
        order = starts.argsort(kind="stable")
        starts, together = starts[order], np.bincount(starts, minlength=is_known.shape[1])
        # Scattered gaps share rows by chance. Far more than usual have one cause.
        is_joint = together[starts] >= min(3 * together.mean() + 3, len(is_known))
        follows = is_joint & (np.diff(starts, prepend=-1) == 0)
        return cls(series[order], lengths[order], np.append(np.flatnonzero(~follows), len(starts)))

    @classmethod
    def assorted(cls, rows: int) -> Self:
        """From single readings to long outages, with as many cells in gaps of each length."""
        kinds = np.array([each for each in ASSORTED_LENGTHS if each <= _longest(rows)])
        lengths = kinds.repeat(kinds[-1] // kinds)
        return cls(None, lengths, np.arange(len(lengths) + 1))

    @property
    def outages(self) -> int:
        return len(self.bounds) - 1

    def hide(self, is_known: Array, share: float, draws: Draws) -> Array:
        """About this share of the known cells, under copies at random rows. For one seed."""
        height, rows = is_known.shape
        count = int(share * is_known.sum() * self.outages / self.lengths.sum()) + 1

        def below(name: str, bound: int) -> Array:
            return np.asarray(draws.fork(name).below(bound, count)[0].cpu().numpy())

        # Evenly through the outages by size, so that short and long ones keep their proportions.
        by_size = np.add.reduceat(self.lengths, self.bounds[:-1]).argsort(kind="stable")
        outages = by_size[
            (np.arange(count) * self.outages + below("phase", self.outages)[0]) // count
        ]
        sizes = np.diff(self.bounds)[outages]
        firsts = sizes.cumsum() - sizes
        gaps = self.bounds[outages].repeat(sizes) + _counting(sizes)
        series = below("series", height) if self.series is None else self.series[gaps]
        lengths, starts, best = self.lengths[gaps], np.zeros(count, int), np.full(count, -1)
        # A copy that touches real gaps merges with them, and is harder to fill than either. So
        # each goes to the best of a few places.
        for attempt in range(PLACES):
            tried = below(f"row{attempt}", rows)
            flanks = (tried.repeat(sizes) + step for step in (-1, lengths))
            clear = sum(is_known[series, row.clip(0, rows - 1)].astype(int) for row in flanks)
            clear = np.add.reduceat(clear, firsts)
            starts, best = np.where(clear > best, tried, starts), np.maximum(clear, best)
        starts, flags = starts.repeat(sizes), np.zeros(is_known.shape, bool)
        lengths = np.minimum(lengths, rows - starts)
        flags[series.repeat(lengths), starts.repeat(lengths) + _counting(lengths)] = True
        return np.asarray(flags & is_known)


def _longest(rows: int) -> int:
    return max(int(LONGEST_SHARE * rows), 1)


def _counting(sizes: Array) -> Array:
    """0, 1, … up to each size in turn."""
    return np.asarray(np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes))
