"""Real Ray and real W&B files, through the command line."""

import os
import re
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
import pytest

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

ON_RAY = QUICK | {"resources.concurrency": 2}
GRID = ON_RAY | {
    "search.space.noise.rate": [0.1, 0.2, 0.3, 0.4],
    "search.sampler": "grid",
    "search.confirm": 2,
    "train.iterations": 150,
    "train.eval_every": 10,
    "resources.checkpoint_seconds": 0,
}


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """One study with default W&B settings and a fresh home, under strace where there is one."""
    folder = tmp_path_factory.mktemp("traced")
    (folder / "home").mkdir()
    (folder / "models.py").write_text("raise RuntimeError('the user has models of their own')")
    environment = {k: v for k, v in os.environ.items() if not re.match("WANDB|RAY|XDG", k)}
    calls = ["--seccomp-bpf", "-f", "-e", "trace=connect,bind,sendto", "-o", "calls.txt"]
    space = {"search.space.train.lr": [0.01, 0.02, 1e30], "search.trials": 9, "search.confirm": 2}
    done = run_cli(
        "run",
        *arguments_for(ON_RAY | RATES | space | {"search.scheduler": "asha"}),
        "--out=out",
        prefix=["strace", *calls] if shutil.which("strace") else [],
        cwd=folder,
        env=environment | {"HOME": str(folder / "home")},
    )
    return folder, done


def test_results_go_to_stdout_and_ray_stays_quiet(traced):
    _, done = traced
    assert done.stdout.startswith("Of a node's hidden links")
    assert "best val auc" in done.stderr or "trials" in done.stderr
    assert not re.search(r"INFO|WARNING|Traceback|Warning", done.stderr)


def test_every_trial_is_one_wandb_run_that_agrees_with_the_tables(traced):
    out = traced[0] / "out"
    trials, history = pd.read_csv(out / "trials.csv"), pd.read_parquet(out / "history.parquet")
    runs = {run["config"]["trial"]: run for run in wandb_runs(out) if "trial" in run["config"]}
    assert len(list(out.glob("wandb/*run-*-[0-9]*"))) >= len(runs) == len(trials) == 11
    assert len({(run["run"].project, run["run"].run_group) for run in runs.values()}) == 1
    assert {"complete", "failed"} <= set(trials.status)
    for trial in trials.to_dict("records"):
        run = runs[trial["trial"]]
        assert (run["summary"]["status"], run["exit_code"]) == (
            trial["status"],
            trial["status"] == "failed",
        )
        assert run["config"]["noise.rate"] == pytest.approx(trial["noise.rate"])
        curve = history[history.trial == trial["trial"]].groupby("iteration").mean()
        for name in ("val_auc", "loss", "noise_rate"):
            assert [step[name] for step in run["history"]] == pytest.approx(curve[name].tolist())
        if trial["status"] != "failed":
            for name in ("val_auc", "test_auc", "test_hits@10"):
                assert run["summary"][name.replace("@", "_at_")] == pytest.approx(trial[name])


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_local_study_touches_only_loopback_and_leaves_only_a_font_cache_at_home(traced):
    folder, _ = traced
    calls = (folder / "calls.txt").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    planted = [path for path in (folder / "home").rglob("*") if path.is_file()]
    assert [path for path in planted if not re.search("matplotlib|fontconfig", str(path))] == []


@pytest.mark.slow
def test_a_killed_worker_ctrl_c_and_a_killed_driver_change_no_figure(monkeypatch):
    # Reports come twice a second, and only one from a running trial carries a checkpoint.
    longer = GRID | {"train.iterations": 750, "train.eval_every": 50}
    expected = study.run(longer, {"resources.concurrency": 1}, out="whole")
    monkeypatch.setenv("WANDB_MODE", "offline")
    command = [*COMMAND, "run", *arguments_for(longer), "--out=out"]

    # A shell's background job inherits an ignored SIGINT.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed_ctrl_c
    ) as process:
        wait_for("saved", 1, process)
        family = psutil.Process(process.pid).children(recursive=True)
        next(child for child in family if "ray::_Inner" in " ".join(child.cmdline())).kill()
        wait_for("finished", 2, process)
        os.killpg(process.pid, signal.SIGINT)
        assert "interrupted" in process.stderr.read()
    assert process.returncode == 130
    assert not psutil.wait_procs(family, timeout=15)[1]

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for("finished", 4, process)
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    run_cli("run", *arguments_for(longer), "--out=out")
    assert not psutil.wait_procs(family, timeout=60)[1]

    assert_same_figures(study.load("out"), expected)
    runs = [run for run in wandb_runs(Path("out")) if "trial" in run["config"]]
    assert sorted(run["config"]["trial"] for run in runs) == [*range(7)]
    assert {len(run["history"]) for run in runs} == {15}


SCRIPT = """
import os, threading
from edgenoise import study

lock = threading.Lock()  # a function that holds this cannot be pickled
def late(progress):
    with lock:
        return 0.4 * (progress > 0.5)

before = dict(os.environ)
study.run({settings!r}, {{"compare.noise.schedule": ["constant", late]}}, out="own")
study.run({population!r}, out="population")
assert os.environ["HOME"] == before["HOME"] and "RAY_AUTH_TOKEN" not in os.environ
"""


@pytest.mark.slow
def test_two_studies_from_one_script_with_its_own_schedule_and_a_population():
    population = (
        ON_RAY | RATES | {"search.scheduler": "pbt", "search.trials": 4, "search.confirm": 2}
    )
    Path("script.py").write_text(SCRIPT.format(settings=ON_RAY, population=population))
    subprocess.run([sys.executable, "script.py"], check=True, timeout=300)
    assert study.load("own").history.query("trial == 1 and seed == 1").noise_rate.tolist() == [
        0,
        0.2,
        0.4,
    ]
    expected = study.run(population, {"resources.concurrency": 1})
    pd.testing.assert_frame_equal(study.load("population").history, expected.history)
