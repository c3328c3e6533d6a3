import networkx as nx
import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity

from edgenoise.study.tasks.links.splits import Splits, heuristic_scores
from edgenoise.study.tasks.metrics import link_metrics, separation, signal_metrics
from support import random_edges, small_graph


@pytest.mark.parametrize("levels", [1, 2, 7, 10**6])
@pytest.mark.parametrize("seed", range(3))
def test_link_metrics_equal_scikit_learns_and_scipys_with_ties(levels, seed):
    scores = np.random.default_rng(seed).integers(levels, size=(2, 150)).astype(np.float32)
    labels = np.repeat([1, 0], 150)
    ranks = np.array([rankdata(-np.append(edge, scores[1]))[0] for edge in scores[0]])
    expected = {
        "auc": roc_auc_score(labels, scores.ravel()),
        "ap": average_precision_score(labels, scores.ravel()),
        "mrr": (1 / ranks).mean(),
    } | {f"hits@{k}": (ranks <= k).mean() for k in (10, 50, 100)}
    assert link_metrics(scores) == pytest.approx(expected)
    assert separation(*scores) == pytest.approx(2 * expected["auc"] - 1)


def test_signal_errors_are_means_over_the_readings_present():
    assert signal_metrics(np.array([[3, 1], [2, 2], [5, 3]])) == {"charbonnier": 1, "mse": 2}


def test_heuristics_equal_networkxs():
    dataset, pairs = small_graph(), random_edges(60, 300, seed=5)
    graph, listed = nx.Graph(dataset.edges.T.tolist()), pairs.T.tolist()
    graph.add_nodes_from(range(60))
    expected = {
        "common_neighbours": [len(nx.common_neighbors(graph, *pair)) for pair in listed],
        "adamic_adar": [score for *_, score in nx.adamic_adar_index(graph, listed)],
        "resource_allocation": [score for *_, score in nx.resource_allocation_index(graph, listed)],
        "feature_cosine": cosine_similarity(dataset.features)[tuple(pairs)],
    }
    scores = heuristic_scores(Splits(dataset).whole, pairs)
    assert scores.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(scores[name], values, atol=1e-6)
