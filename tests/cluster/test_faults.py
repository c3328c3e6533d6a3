"""Lost nodes and killed drivers. EDGENOISE_KILLS sets how often the driver is killed."""

import itertools
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from ray.cluster_utils import Cluster
from ray.exceptions import ObjectLostError

from edgenoise import study
from support import (
    COMMAND,
    QUICK,
    RATES,
    arguments_for,
    assert_same_figures,
    run_cli,
    wait_for,
    wandb_runs,
)

LONGER = QUICK | {
    "train.iterations": 200,
    "train.eval_every": 20,
    "resources.checkpoint_seconds": 0,
}
ON_RAY = {"resources.concurrency": 2}


@pytest.mark.parametrize("scheduler", ["asha", "pbt"])
def test_a_node_killed_mid_study_costs_no_trial(scheduler, monkeypatch, tmp_path):
    settings = (
        LONGER | RATES | {"search.scheduler": scheduler, "search.trials": 5, "search.confirm": 0}
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1")
    Path("ray_bootstrap_config.yaml").write_text(
        "{available_node_types: {}, provider: {type: local}}"
    )
    cluster = Cluster(
        initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False}
    )
    try:
        nodes = [cluster.add_node(num_cpus=1, num_gpus=1) for _ in range(2)]
        command = [
            *COMMAND,
            "run",
            *arguments_for(settings | ON_RAY),
            "--out=out",
            f"--address={cluster.address}",
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            wait_for("saved", 8, process)
            cluster.remove_node(nodes[0], allow_graceful=False)
            assert process.wait(240) == 0, process.stderr.read()
    finally:
        cluster.shutdown()
    result = study.load("out")
    assert len(result.trials) == 5
    assert set(result.trials.status) <= {"complete", "pruned"}
    if scheduler == "pbt":
        assert_same_figures(result, study.run(settings))
    else:  # which trials ASHA stops depends on their timing, so only the winner is trained again
        assert study.train(result.config).test == result.test


def test_a_report_that_is_lost_with_its_node_does_not_end_the_study(monkeypatch):
    """The node has to die within milliseconds of the report, so Tune's error is raised by hand."""
    from ray.air.execution._internal.actor_manager import RayActorManager

    settings = LONGER | {"compare.noise.rate": [0.1, 0.2, 0.3]}
    resolved, calls = RayActorManager._actor_task_resolved, itertools.count()

    def losing_one(self, tracked_actor_task, result):
        if next(calls) == 2:
            self._actor_task_failed(tracked_actor_task, ObjectLostError("00", None, ""))
        resolved(self, tracked_actor_task, result)

    monkeypatch.setattr(RayActorManager, "_actor_task_resolved", losing_one)
    assert_same_figures(study.run(settings | ON_RAY, out="out"), study.run(settings))
    assert next(calls) > 3


def test_a_grid_study_ends_with_the_same_figures_however_often_its_driver_is_killed(monkeypatch):
    kills, random = int(os.environ.get("EDGENOISE_KILLS", "3")), np.random.default_rng(0)
    rates = np.linspace(0.05, 0.6, 2 + 2 * kills).round(3).tolist()
    settings = LONGER | {
        "search.space.noise.rate": rates,
        "search.sampler": "grid",
        "search.confirm": 2,
    }
    expected = study.run(settings, out="whole")
    monkeypatch.setenv("WANDB_MODE", "offline")
    arguments, ledger = (
        ["run", *arguments_for(settings | ON_RAY), "--out=out"],
        Path("out/ledger.jsonl"),
    )
    for _ in range(kills):
        evaluated = ledger.read_text().count('"evaluated"') if ledger.exists() else 0
        with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
            if random.random() < 0.25:  # while it starts
                time.sleep(random.uniform(0.5, 4))
            else:
                wait_for("evaluated", evaluated + random.integers(1, 20), process)
                time.sleep(random.uniform(0, 0.05))
            process.kill()
    run_cli(*arguments)
    assert_same_figures(study.load("out"), expected)
    published = [run["config"].get("trial") for run in wandb_runs(Path("out"))]
    assert (
        sorted(trial for trial in published if trial is not None) == expected.trials.trial.tolist()
    )
