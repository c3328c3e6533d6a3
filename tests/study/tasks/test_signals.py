import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch

from edgenoise.noise.draws import Draws
from edgenoise.noise.edges import EdgeNoise
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.signals import SampleSplit
from edgenoise.study.data.dataset import Signals
from edgenoise.study.tasks.signals.samples import fit_scaling, split_samples
from edgenoise.study.tasks.task import Hardware
from support import config_for, packed, random_edges, reports_of, small_signals, task_of

SIGNALS = small_signals()


def with_values(values):
    return replace(SIGNALS, signals=Signals(values.astype(np.float32)))


def test_splits_follow_row_order():
    rows = split_samples(SIGNALS.signals, SampleSplit(), seed=1)
    assert [part.tolist() for part in rows] == [[*range(64)], [*range(64, 72)], [*range(72, 80)]]


@pytest.mark.parametrize("own_test", [0, 20])
def test_shuffled_splits_seal_the_test_rows(own_test):
    signals = SIGNALS.signals._replace(own_test=own_test)
    first, second = (split_samples(signals, SampleSplit(shuffle=True), seed) for seed in (1, 2))
    assert sorted(np.concatenate(first)) == [*range(80)]
    assert first.test.tolist() == second.test.tolist()
    assert (first.test.tolist() == [*range(60, 80)]) == bool(own_test)
    assert first.val.tolist() != second.val.tolist()


def test_scaling_is_fitted_on_the_training_rows_that_are_present():
    values = np.array([[1, 10], [3, np.nan], [1000, 1000]], np.float32)[:, :, None]
    scaling = fit_scaling(Signals(values), np.array([0, 1]))
    assert scaling.centre.flatten().tolist() == [2, 10]
    assert scaling.spread.item() == pytest.approx((2 / 3) ** 0.5)


def test_the_baseline_is_pca_at_the_codes_size_in_the_datas_units():
    values = np.random.default_rng(0).normal(100, 7, (80, 30, 1))
    baselines = reports_of(with_values(values), {"model.latent": 3})[-1].conclusion.baselines
    train, test = values[:64, :, 0], values[72:, :, 0] - values[:64, :, 0].mean(0)
    components = np.linalg.svd(train - train.mean(0))[2][:3]
    residual = test - test @ components.T @ components
    assert baselines["pca"][0]["mse"] == pytest.approx((residual**2).mean(), rel=1e-4)
    assert baselines["mean"][0]["charbonnier"] == pytest.approx(abs(test).mean(), rel=1e-4)


def test_errors_are_in_the_datas_units():
    plain, scaled = (
        reports_of(with_values(SIGNALS.signals.values * factor + 7), {})[-1].selected[0]
        for factor in (1, 10)
    )
    assert scaled.test["mse"] == pytest.approx(100 * plain.test["mse"], rel=1e-3)


@pytest.mark.parametrize("convolution", ["spectral", "chebyshev"])
def test_it_learns_several_channels_with_readings_missing(convolution):
    values = small_signals(channels=2).signals.values.copy()
    values[np.random.default_rng(0).random(values.shape) < 0.1] = np.nan
    values[:, 3] = np.nan
    settings = {"model.convolution": convolution, "model.latent": 4, "model.dropout": 0, "seeds": 1}
    settings |= {
        "model.leak": 0.2,
        "train.iterations": 300,
        "train.eval_every": 150,
        "train.lr": 0.01,
        "noise.rate": 0,
    }
    last = reports_of(with_values(values), settings)[-1]
    assert last.selected[0].test["mse"] < last.conclusion.baselines["mean"][0]["mse"] / 5
    assert last.selected[0].test["perturbed_mse"] > last.selected[0].test["mse"]


def test_added_edges_take_their_weights_uniformly_from_the_existing_ones():
    edges = packed(random_edges(20, 10)).repeat(3000, 1)
    noisy = EdgeNoise(edges, PairSpace(20), "add")(
        Draws.seeded(range(3000)), torch.full((3000, 1), 3), 3
    )
    assert torch.equal(edges.gather(1, noisy.origins[:, :10]), noisy.edges[:, :10])
    assert noisy.origins[:, 10:].flatten().bincount().tolist() == pytest.approx(
        [900] * 10, rel=0.12
    )


def test_a_hierarchy_is_worked_out_once_and_its_sizes_are_shown():
    config, task = config_for(SIGNALS, {}), task_of(SIGNALS)
    assert task.hierarchy(config.model) is task.hierarchy(config.changed(model={"units": 2}).model)
    sizes = task.model_sizes(config)
    assert sizes["compression"] == 30 / (sizes["level_sizes"][2] * 20)


def test_a_worker_keeps_the_prepared_hierarchies_and_only_the_last_of_the_others():
    dataset = small_signals()
    configs = [config_for(dataset, {"model.coarsening_factor": f / 10}) for f in range(3, 8)]
    task, built = task_of(dataset), []
    task.prepare(configs[0])
    prepared = task.hierarchy(configs[0].model)
    for config in configs[1:]:
        task.trainer(config, [1], Hardware(torch.device("cpu")))
        built.append(weakref.ref(task.hierarchy(config.model)))
    gc.collect()
    assert [each() is not None for each in built] == [False, False, False, True]
    assert task.hierarchy(configs[0].model) is prepared
