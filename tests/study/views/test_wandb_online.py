"""The real W&B client, against a stand-in for its server."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from wandb_server import KEY, wandb_server

from edgenoise import study
from edgenoise.study.views.tracking import process
from support import QUICK, RATES, wandb_runs

SEARCH = QUICK | RATES | {"search.trials": 3, "search.confirm": 0, "search.refit": False}


@pytest.fixture
def server(monkeypatch, tmp_path):
    with wandb_server() as server:
        monkeypatch.delenv("WANDB_MODE")
        account = {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": KEY, "HOME": str(tmp_path)}
        for name, value in (account | {"no_proxy": "*", "WANDB_ERROR_REPORTING": "false"}).items():
            monkeypatch.setenv(name, value)
        yield server
    services = [each for each in psutil.process_iter() if _is_service_of(each, server)]
    assert not psutil.wait_procs(services, timeout=10)[1]


def _is_service_of(each, server):
    try:
        return each.name() == "wandb-core" and each.environ().get("WANDB_BASE_URL") == server.url
    except psutil.Error:
        return False


def sync(folder):
    command = [sys.executable, "-P", "-m", "wandb", "sync", f"{folder}/wandb"]
    subprocess.run(command, check=True, timeout=120)


def assert_all_arrived(server, result):
    """Each trial is one run, with each evaluation once, and the summary has its leaderboard."""
    runs = {name.partition("-")[2]: run for name, run in server.runs.items()}
    summary = runs.pop(f"summary-{len(result.trials)}")
    board = json.loads(summary.files[summary.summary["leaderboard"]["path"]])
    assert len(board["data"]) == len(runs) == len(result.trials)
    for trial in result.trials.itertuples():
        run = runs[str(trial.trial)]
        curve = result.history.query(f"trial == {trial.trial}").groupby("iteration").val_auc.mean()
        assert [row["iteration"] for row in run.history] == curve.index.tolist()
        assert [row["val_auc"] for row in run.history] == pytest.approx(curve.tolist())
        assert run.summary["test_auc"] == pytest.approx(trial.test_auc)
        assert run.exit_codes[-1] == 0


@pytest.mark.slow
def test_a_slow_server_that_limits_the_rate_gets_every_run_once(server, capsys):
    server.delay, refusals = 0.2, [429] * 3
    server.refuses = lambda operation: operation == "file_stream" and refusals and refusals.pop()
    result = study.run(SEARCH, {"search.trials": 40}, out="out")
    assert f"W&B: {server.url}/team/edgenoise\n" in capsys.readouterr().err
    assert_all_arrived(server, result)
    assert {len(run.exit_codes) for run in server.runs.values()} == {1}
    assert len(server.artifacts) == 1
    assert not wandb_runs(result.path)


@pytest.mark.slow
def test_history_that_is_rate_limited_is_kept_for_sync_even_in_a_moved_folder(
    server, monkeypatch, capsys
):
    monkeypatch.setattr(process, "PATIENCE_SECONDS", 2)
    server.refuses = lambda operation: operation == "file_stream" and 429
    study.run(SEARCH, out="out")
    assert "W&B failed: HTTP 429" in capsys.readouterr().err
    assert not any(run.history for run in server.runs.values())
    server.refuses = lambda *_: None
    shutil.move("out", "moved")
    sync("moved")
    assert_all_arrived(server, study.load("moved"))
    (summary,) = (run.summary for run in server.runs.values() if "leaderboard" in run.summary)
    assert "artifact_path" not in summary["leaderboard"]  # it would lead to the old folder
    server.requests.clear()
    study.run(SEARCH, out="moved")
    assert "W&B: no new runs.\n" in capsys.readouterr().err
    assert not server.requests["UpsertBucket"]


@pytest.mark.slow
@pytest.mark.parametrize("refused", ["file_stream", "upload"])
def test_a_rerun_completes_the_runs_that_were_refused_in_part(server, capsys, refused):
    server.refuses = lambda operation: operation == refused and 403
    study.run(SEARCH, out="out")
    assert "403" in capsys.readouterr().err.partition("W&B failed: ")[2]
    server.refuses = lambda *_: None
    for run in server.runs.values():  # as if only the first request had got through
        run.lines = {offset: line for offset, line in run.lines.items() if offset == 0}
        run.summary = {}
    result = study.run(SEARCH, out="out")
    assert_all_arrived(server, result)
    assert not wandb_runs(result.path)


def test_only_a_silent_server_is_said_not_to_answer(server, monkeypatch, capsys):
    monkeypatch.setattr(process, "PATIENCE_SECONDS", 0.5)
    server.delay = 60
    result = study.train(QUICK)
    assert "W&B failed: no answer for 0.5 seconds." in capsys.readouterr().err
    assert [len(run["history"]) for run in wandb_runs(result.path)] == [3]


@pytest.mark.parametrize(
    ("key", "entity", "cause"),
    [
        ("9" * 40, None, "401"),
        pytest.param(KEY, "tema", "entity tema not found", marks=pytest.mark.slow),
        pytest.param("short", None, "40+ characters", marks=pytest.mark.slow),
    ],
)
def test_a_wrong_account_is_named_and_the_runs_go_to_disk(
    server, monkeypatch, capsys, key, entity, cause
):
    """Without `exec`, which on Windows splits arguments at spaces and drops their quotes."""
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("import os; del os.execv, os.execve")
    monkeypatch.setattr(sys, "path", [sys.path[0], str(Path("site").absolute()), *sys.path[1:]])
    monkeypatch.setenv("WANDB_API_KEY", key)
    project = 'my "best" graphs'
    result = study.run(SEARCH, wandb={"entity": entity, "project": project}, out="my résults")
    said = capsys.readouterr().err
    assert cause in said.partition("W&B failed: ")[2]
    assert f"To upload the runs: wandb sync '{result.path.absolute()}/wandb'" in said
    assert [run["run"].project for run in wandb_runs(result.path)] == [project] * 4
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert len(key) < 40 or not [path for path in files if key.encode() in path.read_bytes()]
