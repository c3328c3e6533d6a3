"""Suggestions against a plain dense computation, and what a split must not give away."""

import math
from collections import Counter
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
import torch

from edgenoise import study
from edgenoise.models.links import ranking
from edgenoise.models.links.heuristics import Heuristic
from edgenoise.study.data.dataset import LinkData, numbered
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.links.evaluation import HiddenEdges
from edgenoise.study.tasks.metrics import link_metrics, mean_metrics
from support import DATA, communities, dense_adjacency, graph_of, needs_data, packed, random_edges

SHORT = {"train.iterations": 20, "train.eval_every": 10, "resources.concurrency": 1}


class Given(Heuristic):
    def __init__(self, graph, scores):
        super().__init__(graph)
        self.scores = scores

    def block(self, rows):
        return torch.tensor(self.scores[rows], dtype=torch.float32)


def plainly(scores, known, hidden, sample):
    """For scores without ties."""
    linked = known.any(0)
    allowed = np.outer(linked, linked) & ~known & ~np.eye(len(known), dtype=bool)
    scores, hidden = np.where(allowed, scores, -np.inf), hidden & allowed
    asking = [node for node in sample if hidden[node].any()]
    hits = np.take_along_axis(hidden, np.argsort(-scores), 1)[asking]
    wanted, gains = hits.sum(1), 1 / np.log2(2 + np.arange(20))
    asks = np.isin(np.arange(len(known)), sample)
    pairs = np.triu(allowed & (asks | asks[:, None]))
    return {
        "recall@10": (hits[:, :10].sum(1) / wanted).mean(),
        "recall@20": (hits[:, :20].sum(1) / wanted).mean(),
        "ndcg@20": (hits[:, :20] @ gains / [gains[:w].sum() for w in wanted]).mean(),
        "precision": hidden[pairs][np.argsort(-scores[pairs])[: hidden[pairs].sum()]].mean(),
    }


@pytest.mark.parametrize("askers", [90, 35])
@pytest.mark.parametrize("levels", [1, 4, 10**6])
def test_the_metrics_equal_a_dense_computation_with_ties_broken_at_random(
    levels, askers, monkeypatch
):
    monkeypatch.setattr(ranking, "BLOCK_VALUES", 1)
    random = np.random.default_rng(levels)
    hidden, known = np.split(random.permutation(random_edges(90, 200), axis=1), [80], 1)
    graph, sample = graph_of(LinkData(numbered(90), known)), random.permutation(90)[:askers]
    known, truth = (dense_adjacency(each, 90).numpy() > 0 for each in (known, hidden))

    def symmetric(values):
        return np.triu(values) + np.triu(values, 1).T

    scores = symmetric(random.integers(levels, size=(90, 90)) + truth * (levels // 3))
    judge = HiddenEdges(graph, packed(hidden)[0], sample)
    outcomes = judge.outcomes(Given(graph, scores))
    of_lists = {name: value for name, value in link_metrics(outcomes).items() if "@" in name}
    assert link_metrics(judge.list_outcomes(Given(graph, scores))) == pytest.approx(of_lists)
    draws = range(1 if levels > 4 else 300)
    each = [
        plainly(scores + symmetric(random.random((90, 90))) / 2, known, truth, sample)
        for _ in draws
    ]
    assert not known.any(0).all()
    assert link_metrics(outcomes) == pytest.approx(
        mean_metrics(each), abs=1e-9 if levels > 4 else 0.008
    )


@pytest.mark.parametrize("model", [{"name": "gae"}, {"decoder": "mlp"}, {"structure": True}])
def test_the_reported_figures_are_those_of_predicts_suggestions(model):
    edges = np.random.default_rng(0).permutation(communities(size=20).T)
    data = {"edges": edges[50:], "test_edges": edges[:50]}
    result = study.train(SHORT, data=data, model=model, seeds=1)
    hidden = {*map(tuple, edges[:50].astype(str)), *map(tuple, edges[:50, ::-1].astype(str))}
    each, top = (
        study.predict(result, **asked).iloc[:, :2] for asked in ({"per_node": 10}, {"top": 50})
    )
    found = Counter(a for a, b in each.values if (a, b) in hidden)
    wanted = Counter(a for a, _ in hidden)
    assert result.test["recall@10"] == pytest.approx(fmean(found[n] / wanted[n] for n in wanted))
    assert result.test["precision"] == pytest.approx(fmean(tuple(p) in hidden for p in top.values))


@pytest.mark.parametrize("verb", [study.run, study.train])
@pytest.mark.parametrize("model", [{"structure": True}, {"encoder": "SAGEConv"}])
def test_a_saved_model_never_sees_given_test_edges(verb, model):
    known, *tests = np.split(np.random.default_rng(0).permutation(communities(100).T), [-30, -15])
    fixed = {
        "edges": known[40:],
        "val_edges": known[:40],
        "val_negatives": [(n, n + 50) for n in range(40)],
    }
    first, second = (
        verb(SHORT, data=fixed | {"test_edges": each}, model=model, seeds=1) for each in tests
    )
    assert first.test != second.test
    pd.testing.assert_frame_equal(*(study.predict(r, pairs=tests[0]) for r in (first, second)))


@pytest.mark.parametrize("edges", [1200, 12_000])
@pytest.mark.parametrize("preset", ["links", "cora-best"])
def test_a_random_graph_scores_chance_with_every_model_and_baseline(preset, edges):
    nodes = 1000 if edges < 2000 else 300
    settings = SHORT | {"seeds": 3, "split.resample": True, "split.test": 0.25, "model.latent": 16}
    result = study.train(preset, settings, data=random_edges(nodes, edges))
    candidates = nodes * (1 - 0.75 * edges / math.comb(nodes, 2))
    for figures in (result.test, *result.summary["baselines"].values()):
        assert figures["auc"] == pytest.approx(0.5, abs=0.04)
        assert figures["recall@20"] == pytest.approx(20 / candidates, abs=0.025)


def test_the_papers_protocol_is_what_gives_a_sparse_random_graph_away():
    def auc(protocol):
        settings = SHORT | {"split.protocol": protocol, "split.resample": True, "seeds": 4}
        result = study.train(settings, data=random_edges(2000, 1500))
        return result.summary["baselines"]["degree_product"]["auc"]

    assert auc("paper") < 0.4
    assert auc(None) == pytest.approx(0.5, abs=0.06)


def test_rows_labelled_as_non_edges_are_a_held_out_files_negatives():
    edges = communities(100).T
    far = [(n, n + 50) for n in range(30)]
    labelled = pd.DataFrame([*edges[:20], *far], columns=["source", "target"]).assign(
        label=[1] * 20 + [0] * 30
    )
    first = study.train(SHORT, data={"edges": edges, "test_edges": labelled}, seeds=1)
    apart = {"edges": edges, "test_edges": edges[:20], "test_negatives": far}
    assert first.test == study.train(SHORT, data=apart, seeds=1, out="apart").test
    assert "non-edges given for the test: 30" in first.summary["data"]["notes"]
    with pytest.raises(InputError, match=r"has shape \(19, 3, 2\).*lists 20 edges"):
        study.dry_run(data=apart | {"test_negatives": np.ones((19, 3, 2), int)})


@needs_data
@pytest.mark.parametrize(
    ("name", "negatives", "mrr"),
    [
        ("cora", "test_neg.txt", 31.87),
        ("citeseer", "test_neg.txt", 29.37),
        ("cora", "test_hard.npy", 11.91),
        ("citeseer", "test_hard.npy", 10.82),
    ],
)
def test_adamic_adar_has_its_published_mrr_on_heart(name, negatives, mrr):
    files = {
        "val_edges": "valid_pos.txt",
        "test_edges": "test_pos.txt",
        "test_negatives": negatives,
    }
    data = {key: DATA / "heart" / name / file for key, file in files.items()} | {"name": name}
    result = study.train({"train.iterations": 1, "split.ranked_nodes": 50}, data=data, seeds=1)
    assert round(100 * result.summary["baselines"]["adamic_adar"]["mrr"], 2) == mrr


@pytest.mark.parametrize("metric", ["recall@10", "precision"])
def test_a_sample_of_nodes_is_named_and_one_seed_has_an_interval_over_nodes(metric):
    settings = SHORT | {"train.metric": metric, "split.ranked_nodes": 120, "seeds": 1}
    settings |= {"split.test": 0.3, "model.name": "gnae"}
    result = study.train(settings, data=communities())
    low, high = result.summary["test_intervals"][metric]
    assert low < result.test[metric] < high
    assert result.history[f"test_{metric}"].notna().all()
    assert "a fixed sample of 120 nodes" in str(result)
