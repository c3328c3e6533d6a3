"""What a sceptic would fill gaps with. Tables are (series, rows), and scaled."""

import numpy as np

from edgenoise.models.ops.matrices import Array, adjacency_of
from edgenoise.models.signals.series import interpolated
from edgenoise.study.data.sensor_graphs import WeightedEdges
from edgenoise.study.tasks.metrics import Outcomes
from edgenoise.study.tasks.signals.gaps.held_out import HeldOut

RANKS = (1, 2, 4, 8, 16, 32, 64)
SWEEPS = 5  # at each rank


def gap_baselines(held_out: HeldOut, correlated: int) -> dict[str, Outcomes]:
    test = held_out.test
    line = interpolated(test.given, held_out.clock)
    guesses = {
        "interpolation": test.line,
        "neighbours": neighbours_mean(test.given, held_out.graph(correlated), line)[test.scored],
        "low_rank": _low_rank(held_out, line),
    }
    return {name: held_out.outcomes(test, each) for name, each in guesses.items()}


def neighbours_mean(table: Array, graph: WeightedEdges, otherwise: Array) -> Array:
    """Over the neighbours that have a reading in the same row, with the model's first weights."""
    weights = adjacency_of(graph[0], len(table), graph[1].astype(np.float32))
    cover = abs(weights) @ (~np.isnan(table)).astype(np.float32)
    return np.where(cover > 0, weights @ np.nan_to_num(table) / cover.clip(1e-30), otherwise)


class LowRankFill:
    """Alternately projects the table on a few components, and restores its known readings."""

    def __init__(self, table: Array, start: Array) -> None:
        self._is_gap, self.filled = np.isnan(table), start.copy()
        self._components = np.zeros((len(table), 0), table.dtype)

    def raise_to(self, rank: int) -> None:
        fresh = np.random.default_rng(rank).random((len(self.filled), rank), np.float32)
        basis = np.hstack([self._components, fresh - 0.5])[:, :rank]
        for _ in range(SWEEPS):
            means = self.filled.mean(1, keepdims=True)
            centred = self.filled - means
            for _ in range(2):
                basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
            np.copyto(self.filled, basis @ (basis.T @ centred) + means, where=self._is_gap)
        self._components = basis


def _low_rank(held_out: HeldOut, line: Array) -> Array:
    """The test's guesses. The rank doubles for as long as that helps on validation."""
    val, test = held_out.val, held_out.test
    trial = LowRankFill(val.given, interpolated(val.given, held_out.clock))
    final, least = LowRankFill(test.given, line), np.inf
    for rank in (each for each in RANKS if each < min(line.shape)):
        trial.raise_to(rank)
        error = held_out.outcomes(val, trial.filled[val.scored])["gaps"][1].sum()
        if error > 1.02 * least or (error >= least and rank > 4):
            break
        final.raise_to(rank)
        least = min(error, least)
    return np.asarray(final.filled[test.scored])
