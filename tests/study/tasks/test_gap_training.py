from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from edgenoise.models.signals.series import runs_of
from edgenoise.noise.draws import Draws
from edgenoise.study.data.dataset import Signals
from edgenoise.study.tasks.signals.gaps.task import GapTask
from edgenoise.study.tasks.signals.patterns import Gaps
from edgenoise.study.tasks.task import Hardware
from support import config_for, sensor_readings, small_signals

CPU = Hardware(torch.device("cpu"))
SMALL = {"model.name": "masked_cae", "model.window": 8, "model.hidden": 8, "model.correlated": 3}
VALUES = sensor_readings(200, 30, missing=0.1).to_numpy()[:, :, None]
DATASET = replace(small_signals(), signals=Signals(VALUES))
CONFIG = config_for(DATASET, SMALL | {"train.batch_size": 2})


def trained(dataset, seeds, rate=0.2, config=CONFIG):
    trainer = GapTask(dataset, {}).trainer(config, seeds, CPU)
    trainer.advance(0, np.full((4, len(seeds)), rate))
    return trainer


def weights(trainer, seed=0):
    return trainer.evaluate(3, np.zeros(len(trainer.state_dict()["model.step"])))[seed].export()


def test_hidden_readings_lie_in_gaps_like_the_tables_own():
    is_known = np.ones((40, 3000), bool)
    for start in range(0, 3000, 100):
        is_known[start // 100 % 10, start : start + 7] = False
        is_known[:, start + 50] = False
    hidden = Gaps.of(is_known).hide(is_known, 0.02, Draws.seeded([1]))
    series, _, lengths = runs_of(hidden)
    assert not (hidden & ~is_known).any()
    assert hidden.sum() == pytest.approx(0.02 * is_known.sum(), rel=0.1)
    assert hidden[:, hidden.all(0)].size / hidden.sum() == pytest.approx(40 / 47, abs=0.05)
    assert np.median(lengths[lengths > 2]) == 7
    assert series[lengths > 2].max() < 10


def test_hidden_gaps_are_no_longer_than_the_real_ones_in_a_sparse_table():
    is_known = np.random.default_rng(0).random((50, 2000)) > 0.4
    hidden = Gaps.of(is_known).hide(is_known, 0.05, Draws.seeded([1]))

    def touches_a_gap(cells, gaps):
        return (np.roll(gaps, 1, 1) | np.roll(gaps, -1, 1))[cells].mean()

    real = touches_a_gap(~is_known, ~is_known)
    assert touches_a_gap(hidden, hidden | ~is_known) == pytest.approx(real, abs=0.08)


def test_no_held_out_reading_reaches_the_model_or_its_graph():
    held_out = GapTask(DATASET, {}).held_out(CONFIG.split)
    changed = VALUES.copy()
    changed[(held_out.val.scored | held_out.test.scored).T] = -500
    other = replace(DATASET, signals=Signals(changed))
    np.testing.assert_equal(weights(trained(DATASET, [1])), weights(trained(other, [1])))


def test_no_test_reading_reaches_validation():
    changed = VALUES.copy()
    changed[GapTask(DATASET, {}).held_out(CONFIG.split).test.scored.T] = -500
    first, second = (
        trained(each, [1]).evaluate(3, np.zeros(1))[0]
        for each in (DATASET, replace(DATASET, signals=Signals(changed)))
    )
    np.testing.assert_equal(first.val, second.val)
    assert second.test["gaps"][1].sum() > 50 * first.test["gaps"][1].sum()


@pytest.mark.parametrize("kind", ["swap", "drop", "add"])
def test_a_seed_trains_alike_alone_and_beside_others_and_noise_changes_it(kind):
    config = CONFIG.changed(noise={"kind": kind})
    alone, beside = (
        weights(trained(DATASET, [2], 0.2, config)),
        trained(DATASET, [1, 2], 0.2, config),
    )
    for name, array in weights(beside, 1).items():
        np.testing.assert_allclose(array, alone[name], atol=2e-4)
    assert abs(weights(trained(DATASET, [2], 0, config))["gains"] - alone["gains"]).max() > 5e-4


def test_training_resumes_exactly():
    whole, resumed = trained(DATASET, [1]), GapTask(DATASET, {}).trainer(CONFIG, [1], CPU)
    resumed.load_state_dict(whole.state_dict())
    for trainer in (whole, resumed):
        trainer.advance(4, np.full((2, 1), 0.2))
    np.testing.assert_equal(weights(whole), weights(resumed))


def test_the_baselines_are_what_they_are_called():
    random = np.random.default_rng(0)
    values = 100 + random.normal(size=(200, 2)) @ random.normal(size=(2, 30))
    task = GapTask(replace(DATASET, signals=Signals(values[:, :, None])), {})
    errors = {
        n: task.metrics(o)["gap_mae"] for n, o in task.baselines(CONFIG, 1, costly=True).items()
    }
    hidden = task.held_out(CONFIG.split).test.scored.T
    line = pd.DataFrame(values).mask(hidden).interpolate(limit_direction="both").to_numpy()
    assert errors["interpolation"] == pytest.approx(abs(line - values)[hidden].mean(), rel=1e-4)
    assert errors["low_rank"] < 0.05 * errors["interpolation"]  # the table has rank 2
    assert errors["neighbours"] < 0.2 * errors["interpolation"]
