import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, roc_auc_score

from edgenoise import study
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.metrics import link_metrics, signal_metrics
from support import random_edges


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
    assert link_metrics({"items": scores}) == pytest.approx(expected)


def test_signal_errors_are_means_over_the_readings_present():
    assert signal_metrics({"items": np.array([[3, 1], [2, 2], [5, 3]])}) == {
        "charbonnier": 1,
        "mse": 2,
    }


def test_hits_are_left_out_where_every_edge_would_be_one():
    scores = np.random.default_rng(0).random((2, 49))
    assert {m for m in link_metrics({"items": scores}) if "hits" in m} == {"hits@10"}
    with pytest.raises(InputError, match=r"hits@50 would always be 1.*only 49"):
        study.dry_run({"train.metric": "hits@50"}, data=random_edges(100, 990))


def test_given_negatives_worked_by_hand():
    edges = np.array([3.0, 1.0])
    own = link_metrics({"edges": edges, "own": np.array([[5, 0], [3, 0], [1, 0.0]])})
    assert (own["mrr"], own["auc"]) == pytest.approx(((1 / 2.5 + 1) / 2, (0.5 + 1) / 2))
    shared = link_metrics({"edges": edges, "shared": np.array([9.0] * 9 + [1, 0])})
    assert shared["hits@10"] == 0.5  # a tie with the tenth is no hit
    assert shared["mrr"] == pytest.approx((1 / 10 + 1 / 10.5) / 2)
