import io
from dataclasses import replace

import numpy as np
import pytest
import torch

from edgenoise.noise import adaptive_rate
from edgenoise.study.config.trial import Training
from edgenoise.study.data.dataset import TEST, VAL, LinkData, numbered
from edgenoise.study.tasks.links import splits
from edgenoise.study.training import worker
from edgenoise.study.training.groups import SeedGroups
from edgenoise.study.training.jobs import Row
from edgenoise.study.training.trial import Selection
from support import random_edges, reports_of, rows_of, selected_of, small_graph, small_signals

GRAPH, SIGNALS = small_graph(), small_signals()
LINK_MODELS = ["gae", "vgae", "arge", "arvge", "gnae"]
CASES = [
    *[(GRAPH, {"model.name": name, "model.dropout": 0.2}) for name in LINK_MODELS],
    (GRAPH, {"train.loss": "sampled", "noise.schedule": "random", "noise.kind": "add"}),
    (GRAPH, {"noise.kind": "drop", "noise.target": "removed", "split.resample": True}),
    (GRAPH, {"model.structure": True}),
    (SIGNALS, {"model.latent": 4, "train.lr_decay": True}),
    (SIGNALS, {"model.convolution": "chebyshev", "split.shuffle": True, "noise.kind": "add"}),
]
ADAPTIVE = {"noise.schedule": "adaptive", "train.iterations": 120, "train.eval_every": 15}


def arrays(content):
    return dict(np.load(io.BytesIO(content)))


@pytest.mark.parametrize(("dataset", "settings"), CASES)
def test_a_seed_gives_the_same_result_alone_or_beside_others(dataset, settings):
    alone = rows_of(reports_of(dataset, settings | {"seeds": [5]}))
    together = rows_of(reports_of(dataset, settings | {"seeds": [2, 5, 9]}))
    assert [row for row in together if row["seed"] == 5] == [
        pytest.approx(r, rel=1e-4) for r in alone
    ]
    assert len({row["loss"] for row in together}) == 9


@pytest.mark.parametrize(("dataset", "settings"), [*CASES, (GRAPH, ADAPTIVE), (SIGNALS, ADAPTIVE)])
def test_resuming_from_a_checkpoint_is_exact(dataset, settings):
    whole = reports_of(dataset, settings, final=True)
    resumed = reports_of(dataset, settings, final=True, state=whole[1].state)
    assert rows_of(resumed) == rows_of(whole[2:])
    assert (resumed[-1].selected, resumed[-1].conclusion) == (
        whole[-1].selected,
        whole[-1].conclusion,
    )
    np.testing.assert_equal(arrays(resumed[-1].model), arrays(whole[-1].model))


@pytest.mark.parametrize(("dataset", "settings"), CASES[:7])
def test_compiled_kernels_train_as_plain_pytorch_does(dataset, settings):
    fused, plain = (rows_of(reports_of(dataset, settings, fused=fused)) for fused in (True, False))
    assert fused == [pytest.approx(row, rel=1e-4) for row in plain]


def test_a_checkpoint_resumes_under_another_grouping_of_seeds(monkeypatch):
    whole = reports_of(GRAPH, {"seeds": 3})
    monkeypatch.setattr(worker, "CPU_BATCH_BYTES", 1)
    resumed = reports_of(GRAPH, {"seeds": 3}, state=whole[0].state)
    assert rows_of(resumed) == [pytest.approx(row, rel=1e-4) for row in rows_of(whole[1:])]


def test_running_out_of_memory_takes_fewer_seeds_at_once(monkeypatch):
    expected, advance = selected_of(reports_of(GRAPH, {"seeds": 4})), SeedGroups.advance

    def advance_two_at_most(self, first_iteration, rates):
        if first_iteration and len(self._groups) < 2:
            raise torch.OutOfMemoryError
        advance(self, first_iteration, rates)

    monkeypatch.setattr(SeedGroups, "advance", advance_two_at_most)
    selected = selected_of(reports_of(GRAPH, {"seeds": 4}))
    assert selected == [pytest.approx(row, rel=1e-4) for row in expected]


@pytest.mark.parametrize(
    "settings",
    [{"model.name": n} for n in LINK_MODELS]
    + [ADAPTIVE | {"train.patience": 1}, {"model.structure": True}]
    + [{"model.decoder": "mlp", "model.similarity": True}],
)
def test_other_test_edges_change_no_weight_and_no_decision(settings, monkeypatch):

    first, split_edges = reports_of(GRAPH, settings), splits.split_edges
    monkeypatch.setattr(
        splits, "split_edges", lambda *a: (s := split_edges(*a))._replace(test=s.test.flip(0))
    )
    second = reports_of(GRAPH, settings)

    def without_test(rows):
        return [{k: v for k, v in row.items() if not k.startswith("test_")} for row in rows]

    assert rows_of(first) != rows_of(second)
    assert without_test(rows_of(first) + selected_of(first)) == without_test(
        rows_of(second) + selected_of(second)
    )
    np.testing.assert_equal(arrays(first[-1].model), arrays(second[-1].model))


def test_training_cannot_tell_which_edges_are_held_out():
    roles = np.random.default_rng(0).choice(3, 200, p=[0.7, 0.1, 0.2]).astype(np.int8)
    fewer = (roles != TEST) | (np.arange(200) % 2 == 0)
    fewer &= (roles != VAL) | (np.arange(200) % 3 == 0)
    graphs = (
        replace(GRAPH, roles=roles),
        replace(GRAPH, edges=GRAPH.edges[:, fewer], roles=roles[fewer]),
    )
    settings = {"train.select": "last", "train.loss": "sampled", "noise.rate": 0.9}
    np.testing.assert_equal(*(arrays(reports_of(graph, settings)[-1].model) for graph in graphs))


def test_other_test_samples_change_no_weight_and_no_validation_figure():
    values = SIGNALS.signals.values.copy()
    values[-8:] *= 100
    changed = replace(SIGNALS, signals=SIGNALS.signals._replace(values=values))
    first, second = (reports_of(dataset, {})[-1] for dataset in (SIGNALS, changed))
    np.testing.assert_equal(arrays(first.model), arrays(second.model))
    assert first.selected[0].val["mse"] == second.selected[0].val["mse"]
    assert first.selected[0].test["mse"] < second.selected[0].test["mse"]


@pytest.mark.parametrize("dataset", [GRAPH, SIGNALS])
@pytest.mark.parametrize("settings", [{"noise.schedule": "random"}, ADAPTIVE])
def test_replaying_the_realised_rates_reproduces_the_run(dataset, settings):
    first = reports_of(dataset, settings)
    rates = arrays(first[-1].model)["rates"]
    assert rows_of(
        reports_of(dataset, settings | {"noise.schedule": "constant"}, rates=rates)
    ) == rows_of(first)


@pytest.mark.parametrize(
    ("dataset", "metric", "sign"),
    [(GRAPH, "auc", 1), (GRAPH, "recall@10", 1), (SIGNALS, "mse", -1)],
)
def test_each_seeds_adaptive_rate_follows_its_own_deciding_metric(dataset, metric, sign):
    settings = ADAPTIVE | {"train.metric": metric, "train.eval_every": 10, "train.lr": 0.03}
    rows = rows_of(reports_of(dataset, settings))
    for seed in (1, 2):
        own = [row for row in rows if row["seed"] == seed]
        scores = [sign * row[f"val_{metric}"] for row in own]
        expected = [adaptive_rate(scores[:seen], 10) for seen in range(len(own))]
        assert [row["noise_rate"] for row in own] == expected
        assert expected[-1] > expected[0]


def test_arms_with_one_seed_share_their_split_and_initial_weights():
    still = {"train.lr": 1e-30, "train.iterations": 1}
    quiet, noisy = (selected_of(reports_of(GRAPH, still | {"noise.rate": r}))[0] for r in (0, 0.5))
    assert (quiet["val_auc"], quiet["test_ap"]) == (noisy["val_auc"], noisy["test_ap"])
    assert quiet["loss"] != noisy["loss"]


def test_each_target_gives_another_loss():
    losses = [
        rows_of(reports_of(GRAPH, {"noise.target": t}))[0]["loss"]
        for t in ("noisy", "clean", "both", "removed")
    ]
    assert len(set(losses)) == 4


@pytest.mark.parametrize(("kind", "same"), [("drop", "clean"), ("add", "noisy")])
def test_both_graphs_together_are_the_one_that_holds_the_other(kind, same):
    both, one = (
        rows_of(reports_of(GRAPH, {"noise.kind": kind, "noise.target": t})) for t in ("both", same)
    )
    assert both == [pytest.approx(row, rel=1e-4) for row in one]


@pytest.mark.parametrize(("select", "chosen"), [("best", 1), ("last", 3)])
def test_selection_and_patience_worked_by_hand(select, chosen):
    train, selection, stops = Training(metric="auc", select=select, patience=2), Selection(), []
    for iteration, auc in enumerate([0.5, 0.7, 0.7, 0.6]):
        selection.offer(Row(1, iteration, 0, 0, {"auc": auc}, {"auc": -auc}), train)
        stops.append(selection.has_stopped(train))
    assert (selection.row.iteration, stops) == (chosen, [False, False, False, True])


def test_the_last_iteration_is_evaluated_and_training_does_not_stop_unasked():
    rows = rows_of(reports_of(GRAPH, {"train.iterations": 25, "train.eval_every": 10, "seeds": 1}))
    assert [row["iteration"] for row in rows] == [10, 20, 25]


def test_a_diverged_trial_says_so():
    assert "seed 1 diverged by iteration 2" in reports_of(GRAPH, {"train.lr": 1e30})[-1].error


@pytest.mark.parametrize("name", LINK_MODELS)
def test_no_model_predicts_a_random_graph(name):
    dataset = LinkData(numbered(300), random_edges(300, 2000))
    settings = {"model.name": name, "train.iterations": 30, "train.eval_every": 10, "seeds": 5}
    selected = reports_of(dataset, settings | {"split.resample": True, "train.loss": "sampled"})[
        -1
    ].selected
    assert np.mean([row.test["auc"] for row in selected]) == pytest.approx(0.5, abs=0.04)


def test_a_blend_fitted_on_validation_hardly_flatters_it():
    dataset = LinkData(numbered(300), random_edges(300, 3000))
    settings = {"model.structure": True, "seeds": 5, "train.iterations": 1, "split.val": 0.2}
    selected = reports_of(dataset, settings)[-1].selected
    assert np.mean([row.val["auc"] for row in selected]) == pytest.approx(0.5, abs=0.03)
