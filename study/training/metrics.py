"""Metrics as pure functions of arrays."""

from collections.abc import Iterable
from statistics import fmean

import numpy as np

from edgenoise.study.data.dataset import Array

Metrics = dict[str, float]
HITS_AT = (10, 50, 100)


def link_metrics(scores: Array) -> Metrics:
    """From (2, pairs) scores: those of held-out edges, then those of non-edges.

    Each edge is ranked against all the non-edges, and a tie takes the mean rank.
    """
    edges, non_edges = np.sort(scores)
    at_least = len(non_edges) - np.searchsorted(non_edges, edges, side="left")
    above = len(non_edges) - np.searchsorted(non_edges, edges, side="right")
    ranks = 1 + (at_least + above) / 2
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


def mean_metrics(each: Iterable[Metrics]) -> Metrics:
    rows = list(each)
    return {name: fmean(row[name] for row in rows) for name in rows[0]}
