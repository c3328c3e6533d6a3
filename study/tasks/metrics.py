"""Metrics as pure functions of arrays."""

from collections.abc import Iterable
from statistics import fmean

import numpy as np

from edgenoise.models.ops.matrices import Array

Metrics = dict[str, float]


def separation(higher: Array, lower: Array) -> float:
    """2 · AUC − 1: from 0 if the two samples are alike, to 1 if the first lies wholly above."""
    return float(1 - 2 * (_ranks(higher, np.sort(lower)).mean() - 1) / len(lower))


def _ranks(scores: Array, sorted_rivals: Array) -> Array:
    below, at_most = (np.searchsorted(sorted_rivals, scores, side) for side in ("left", "right"))
    return np.asarray(1 + len(sorted_rivals) - (below + at_most) / 2)


def mean_metrics(each: Iterable[Metrics]) -> Metrics:
    rows = list(each)
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


HITS_AT = (10, 50, 100)


def link_metrics(scores: Array) -> Metrics:
    """From (2, pairs) scores: those of held-out edges, then those of non-edges.

    Each edge is ranked against all the non-edges, and a tie takes the mean rank.
    """
    edges, non_edges = np.sort(scores)
    at_least = len(non_edges) - np.searchsorted(non_edges, edges, side="left")
    ranks = _ranks(edges, non_edges)
    edges_at_least = len(edges) - np.searchsorted(edges, edges, side="left")
    return {
        "auc": float(1 - (ranks.mean() - 1) / len(non_edges)),
        "ap": float(np.mean(edges_at_least / (edges_at_least + at_least))),
        "mrr": float(np.mean(1 / ranks)),
        **{f"hits@{k}": float(np.mean(ranks <= k)) for k in HITS_AT},
    }


def signal_metrics(sums: Array) -> Metrics:
    """From (rows, samples): readings present, then the sum of each kind of error over them."""
    present, *errors = sums.sum(1)
    names = ("charbonnier", "mse", "perturbed_mse")
    return {
        name: float(total / max(present, 1)) for name, total in zip(names, errors, strict=False)
    }
