"""Searches without Ray. Where only the search matters, a formula stands in for training."""

import errno
import os
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from edgenoise import study
from edgenoise.study import InputError
from edgenoise.study.results.ledger import Ledger
from edgenoise.study.search.planner import Planner
from edgenoise.study.tasks.links.task import LinkTask
from edgenoise.study.tasks.links.trainer import LinkTrainer
from edgenoise.study.tasks.task import SeedResult
from support import QUICK, RATES, assert_same_figures

SEARCH = QUICK | RATES | {"search.confirm": 0, "search.refit": False, "seeds": 1}
POPULATION = SEARCH | {"search.trials": 5, "search.scheduler": "pbt", "train.iterations": 10}


@pytest.fixture
def peak_at_a_third(monkeypatch):
    """Validation is best at rate 1/3, and the test is worst there."""

    def evaluate(self, iteration, rates):
        misses = (np.full((1, 20), abs(rate - 1 / 3)) for rate in rates)
        return [
            SeedResult(0.0, {"items": 1 - miss}, {"items": miss}, lambda: {"w": np.ones(1)})
            for miss in misses
        ]

    monkeypatch.setattr(LinkTrainer, "advance", lambda *_: None)
    monkeypatch.setattr(LinkTrainer, "evaluate", evaluate)
    monkeypatch.setattr(
        LinkTask, "metrics", staticmethod(lambda s: {"auc": float(s["items"].mean())})
    )
    monkeypatch.setattr(LinkTask, "COSTLY", ())
    monkeypatch.setattr(LinkTask, "for_use", lambda self, config, model, refitted: model)


def optuna_trials(folder, name="cell 0"):
    storage = JournalStorage(JournalFileBackend(str(Path(folder, "optuna.log"))))
    return optuna.load_study(study_name=name, storage=storage).trials


@pytest.mark.usefixtures("peak_at_a_third")
def test_tpe_homes_in_on_the_validation_peak():
    result = study.run(SEARCH, {"search.trials": 30})
    assert result.config["noise"]["rate"] == pytest.approx(1 / 3, abs=0.02)
    assert (result.trials["noise.rate"].tail(15) - 1 / 3).abs().median() < 0.1


@pytest.mark.usefixtures("peak_at_a_third")
def test_asha_stops_poor_trials_and_optuna_records_them_as_pruned():
    result = study.run(
        SEARCH, {"search.trials": 16, "search.scheduler": "asha", "search.sampler": "random"}
    )
    trials = result.trials[~result.trials.control]
    pruned = trials.status == "pruned"
    assert pruned.sum() >= 5
    assert (trials.iterations[pruned] < 6).all()
    assert result.trials.status[0] == "complete"  # the control competes only with controls
    assert trials.val_auc[pruned].max() < trials.val_auc.max()
    stored = optuna_trials(result.path)
    assert [trial.state.name.lower() for trial in stored] == trials.status.tolist()
    assert [trial.value for trial in stored] == pytest.approx(trials.val_auc.tolist())


def test_each_schedule_is_searched_with_its_own_keys():
    trials = study.run("schedules", QUICK | {"search.trials": 14, "search.confirm": 0}).trials
    searched = trials[~trials.control].set_index("noise.schedule").notna()
    assert searched.index.nunique() >= 4
    assert (searched["noise.knots"] == (searched.index == "piecewise")).all()
    assert (searched["noise.start"] == (searched.index != "piecewise")).all()
    assert (searched["noise.cycles"] == (searched.index == "cyclic")).all()


@pytest.mark.usefixtures("peak_at_a_third")
@pytest.mark.parametrize("scheduler", ["pbt", "pb2"])
def test_a_population_moves_within_its_range(scheduler):
    narrow = {"search.space.noise.rate": {"low": 0.1, "high": 0.3}, "search.scheduler": scheduler}
    result = study.run(POPULATION, narrow)
    members = Ledger(result.path / "ledger.jsonl").by_cell[0][1:]
    rates = [rate for member in members for rate in member.rates.values()]
    assert 0.1 <= min(rates) <= max(rates) <= 0.3
    assert len(set(rates)) > 4
    assert members[0].parents[2] == 4  # the worst takes over from the best


@pytest.mark.parametrize(
    "settings",
    [
        POPULATION
        | {
            "seeds": 2,
            "train.select": "last",
            "search.space.noise.rate": {"low": 0.01, "high": 0.1},
        },
        QUICK | {"noise.schedule": "random"},
        QUICK | {"noise.schedule": "adaptive", "train.iterations": 110, "train.eval_every": 55},
        QUICK | {"noise.schedule": lambda progress: progress**2 / 2},
    ],
)
def test_replaying_the_exported_schedule_reproduces_the_winners_run(settings):
    result = study.run(settings)
    replay = study.train(result.config, {"noise.schedule": result.path / "model/schedule.csv"})
    original = result.history[result.history.trial == result.summary["trial"]]
    assert replay.history.drop(columns="trial").equals(
        original.drop(columns="trial").reset_index(drop=True)
    )
    assert replay.test == result.test


def test_a_populations_winner_is_confirmed_on_its_evolved_schedule():
    result = study.run(POPULATION, {"search.confirm": 2})
    rates = result.history.groupby(["trial", "iteration"]).noise_rate.mean()
    noisy = result.summary["noisy"]
    assert rates[noisy["trial"]].equals(rates[noisy["search_trial"]])


def test_a_models_sizes_come_from_the_worker_that_built_it(monkeypatch):
    receive, heard = Planner.receive, []

    def listening(self, trial, report):
        heard.extend([report.conclusion.model_sizes] if report.conclusion else [])
        return receive(self, trial, report)

    monkeypatch.setattr(Planner, "receive", listening)
    space = {"search.space.model.coarsening_factor": {"low": 0, "high": 0.6}, "noise.rate": 0}
    short = {"train.iterations": 1, "seeds": 1, "search.trials": 2, "search.confirm": 0}
    result = study.run(space | short, data="digits", resources={"concurrency": 1})
    assert heard == [record.end.model_sizes for record in result.folder.ledger.trials.values()]
    assert heard[0]["level_sizes"][0] == 58


def test_a_written_schedule_holds_each_rate_until_the_next():
    Path("steps.csv").write_text("Iteration;rate\n1;0,1\n4;0,5\n")
    assert study.train(
        QUICK, {"noise.schedule": "steps.csv", "seeds": 1}
    ).history.noise_rate.tolist() == [0.1, pytest.approx(0.3), 0.5]
    with pytest.raises(InputError, match="one rate from 0 to 1"):
        study.train(QUICK, {"noise.schedule": lambda progress: 2 * progress})


@pytest.mark.parametrize(
    "settings",
    [
        SEARCH | {"search.trials": 7, "search.scheduler": "asha", "search.confirm": 2},
        POPULATION | {"search.refit": True},
    ],
)
def test_a_full_disk_at_any_moment_loses_and_repeats_nothing(settings, monkeypatch):
    settings = settings | {"resources.checkpoint_seconds": 0}
    expected, fsync, random = study.run(settings, out="whole"), os.fsync, np.random.default_rng(0)
    writes_left = failures = 0

    def failing_fsync(descriptor):
        nonlocal writes_left
        if (writes_left := writes_left - 1) < 0:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 3)
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", failing_fsync)
    while not Path("broken/summary.json").exists():
        writes_left = random.integers(6 + 2 * failures)
        try:
            study.run(settings, out="broken")
        except OSError:
            failures += 1
    assert failures >= 5
    assert_same_figures(study.load("broken"), expected)
    assert len(optuna_trials("broken")) == len(optuna_trials("whole"))
    assert study.embed("broken").equals(study.embed("whole"))
    assert not list(Path("broken").rglob("*-at-*"))


def test_the_logged_rate_is_each_intervals_mean():
    cyclic = {"noise.schedule": "cyclic", "noise.rate": 0.6, "noise.cycles": 4, "seeds": 1}
    result = study.train(QUICK, cyclic | {"train.iterations": 40, "train.eval_every": 10})
    rates = pd.read_csv(result.path / "model/schedule.csv").seed_1.to_numpy()
    np.testing.assert_allclose(result.history.noise_rate, rates.reshape(4, 10).mean(1))
    np.testing.assert_allclose(result.history.noise_rate, 0.3, atol=0.02)
