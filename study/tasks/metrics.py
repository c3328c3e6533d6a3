"""Every metric: what it is called, and its value as a pure function of outcomes.

Outcomes are named arrays with a held-out item along the last axis, so that some can be left out.
"""

from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np

from edgenoise.models.ops.matrices import Array

Metrics = dict[str, float]
Outcomes = dict[str, Array]
HITS_AT = (10, 50, 100)
TERMS_ALONE = "terms_alone"  # among the baselines, the model's ranker without its autoencoder


class Metric(NamedTuple):
    label: str
    is_share: bool = True  # it is shown in %, and more is better. Else it is an error.
    sentence: str = ""  # if it says what a user gets, with {} for its value
    is_over_nodes: bool = False  # its own interval covers the nodes that ask, beside the seeds
    is_shown: bool = True  # in the table of an answer that it does not decide


METRICS = {
    "recall@10": Metric(
        "Recall@10",
        sentence="Of a node's hidden links, {} are among its 10 suggestions.",
        is_over_nodes=True,
    ),
    "precision": Metric(
        "Precision",
        sentence="Of the best pairs overall, as many as there are hidden links, {} are "
        "hidden links.",
        is_over_nodes=True,
    ),
    "recall@20": Metric("Recall@20", is_over_nodes=True, is_shown=False),
    "ndcg@20": Metric("NDCG@20", is_over_nodes=True),
    "auc": Metric("AUC"),
    "ap": Metric("AP"),
    "mrr": Metric("MRR"),
    **{f"hits@{k}": Metric(f"Hits@{k}", is_shown=False) for k in HITS_AT},
    "charbonnier": Metric("Charbonnier error", is_share=False),
    "mse": Metric("MSE", is_share=False),
    "perturbed_mse": Metric("MSE on a perturbed graph", is_share=False),
    "gap_mae": Metric(
        "MAE in gaps", is_share=False, sentence="A filled reading is off by {} on average."
    ),
    "gap_mse": Metric("MSE in gaps", is_share=False),
}
BASELINES = {
    "common_neighbours": "Common neighbours",
    "adamic_adar": "Adamic–Adar",
    "resource_allocation": "Resource allocation",
    "degree_product": "Product of degrees",
    "three_steps": "Three-step paths",
    "pagerank": "Personalised PageRank",
    "popularity": "Popularity",
    "neighbours_votes": "Collaborative filtering",
    "undirected_pagerank": "Undirected PageRank",
    "reverse_edge": "Reverse edge",
    "feature_cosine": "Feature cosine",
    "smoothed_cosine": "Smoothed feature cosine",
    TERMS_ALONE: "Ranker without the autoencoder",
    "pca": "PCA",
    "mean": "Training mean",
    "interpolation": "Linear interpolation",
    "neighbours": "Neighbours' mean",
    "low_rank": "Low-rank fill",
}


def link_metrics(outcomes: Outcomes) -> Metrics:
    """`outcomes` has `nodes` from ranking all candidates, or scores of held-out pairs, or both."""
    return _of_pairs(outcomes) | (_of_suggestions(outcomes["nodes"]) if "nodes" in outcomes else {})


def _of_suggestions(nodes: Array) -> Metrics:
    asking, *totals = nodes.sum(1).tolist()
    names = ("recall@10", "recall@20", "ndcg@20")
    means = {name: total / max(asking, 1) for name, total in zip(names, totals, strict=False)}
    if overall := totals[len(names) :]:
        wanted, found = overall
        means["precision"] = found / max(wanted, 1)
    return means


def _of_pairs(outcomes: Outcomes) -> Metrics:
    """Each edge is ranked against non-edges, and a tie takes the mean rank.

    `items` (2, pairs) has edges above drawn non-edges, and NaN for a pair that does not count.
    Otherwise `edges` go with given non-edges: `shared` (k,), or `own` (k, edges).
    """
    if "items" in outcomes:
        edges, rivals = (np.sort(row[~np.isnan(row)]) for row in outcomes["items"])
    elif "edges" in outcomes:
        edges, rivals = outcomes["edges"], outcomes["own" if "own" in outcomes else "shared"]
    if not outcomes.keys() & {"items", "edges"} or not (edges.size and rivals.size):
        return {}
    pooled = np.sort(rivals, axis=None)
    at_least = len(pooled) - np.searchsorted(pooled, edges)
    edges_at_least = len(edges) - np.searchsorted(np.sort(edges), edges)
    if "own" in outcomes:
        ranks = 1 + ((rivals > edges).sum(0) + (rivals >= edges).sum(0)) / 2
    else:
        ranks = _ranks(edges, pooled)
    # Against a given list, a hit lies strictly above the K-th best, as in the Open Graph Benchmark.
    hit_ranks = 1 + at_least if "shared" in outcomes else ranks
    most = outcomes.get("non_edges", len(rivals))  # with fewer than K, every edge would be a hit
    return {
        "auc": float(1 - (ranks.mean() - 1) / len(rivals)),
        "ap": float(np.mean(edges_at_least / (edges_at_least + at_least))),
        "mrr": float(np.mean(1 / ranks)),
        **{f"hits@{k}": float(np.mean(hit_ranks <= k)) for k in HITS_AT if k <= most},
    }


def signal_metrics(outcomes: Outcomes) -> Metrics:
    """`items` is (rows, samples): readings present, then each kind of error's sum over them."""
    present, *errors = outcomes["items"].sum(1)
    names = ("charbonnier", "mse", "perturbed_mse")
    return {
        name: float(total / max(present, 1)) for name, total in zip(names, errors, strict=False)
    }


def gap_metrics(outcomes: Outcomes) -> Metrics:
    """`gaps` is (3, rows): hidden readings, and the sums of their absolute and squared errors."""
    hidden, absolute, squared = outcomes["gaps"].sum(1).tolist()
    return {"gap_mae": absolute / max(hidden, 1), "gap_mse": squared / max(hidden, 1)}


def mean_metrics(each: Iterable[Metrics]) -> Metrics:
    """Of the metrics that all have."""
    rows = list(each)
    shared = set(rows[0]).intersection(*rows)
    return {name: fmean(row[name] for row in rows) for name in rows[0] if name in shared}


def _ranks(scores: Array, sorted_rivals: Array) -> Array:
    below, at_most = (np.searchsorted(sorted_rivals, scores, side) for side in ("left", "right"))
    return np.asarray(1 + len(sorted_rivals) - (below + at_most) / 2)
