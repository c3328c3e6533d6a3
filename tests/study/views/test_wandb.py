import base64
import json
import re
from pathlib import Path

import numpy as np
import pytest

from edgenoise import study
from edgenoise.study import launch
from support import QUICK, RATES, random_edges, refusing_server, wandb_records, wandb_runs

write_report = launch._write_report
KEY = "0123456789" * 4
SEARCH = QUICK | RATES | {"search.trials": 3, "search.confirm": 0}


@pytest.fixture(autouse=True)
def _no_account(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("WANDB_MODE", "WANDB_API_KEY", "NETRC"):
        monkeypatch.delenv(name, raising=False)


def trial_numbers(result):
    return sorted(
        run["config"]["trial"] for run in wandb_runs(result.path) if "trial" in run["config"]
    )


def test_a_server_that_refuses_fails_nothing_and_the_runs_can_be_uploaded_later(
    monkeypatch, capsys
):
    with refusing_server() as (url, shown):
        monkeypatch.setenv("WANDB_BASE_URL", url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "*")
        result = study.run(SEARCH)
    assert base64.b64decode(shown[0].split()[1]).decode().endswith(KEY)
    assert "W&B did not answer. To upload the runs: wandb sync" in capsys.readouterr().err
    assert trial_numbers(result) == [0, 1, 2]
    assert not [p for p in Path().rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


def test_runs_are_added_later_once_and_carry_no_path_or_id():
    np.savetxt("my-graph.txt", random_edges(30, 99).T + 987654000, "%d")
    study.run(SEARCH, data="my-graph.txt", wandb={"mode": "disabled"}, out="out")
    study.run(SEARCH, data="my-graph.txt", out="out")
    result = study.run(SEARCH, {"search.trials": 4}, data="my-graph.txt", out="out")
    assert trial_numbers(result) == [0, 1, 2, 3]
    assert {run["config"].get("data.edges") for run in wandb_runs(result.path)} == {
        "my-graph.txt",
        None,
    }
    sent = b"".join(path.read_bytes() for path in Path("out").rglob("*.wandb"))
    assert b"987654" + b"0" * 2 not in sent


def summary_run(result):
    (run,) = (run for run in wandb_runs(result.path) if run["run"].job_type == "summary")
    (folder,) = result.path.glob(f"wandb/*{run['run'].run_id}")
    records = list(wandb_records(next(folder.glob("*.wandb"))))
    artifacts = [record.artifact for record in records if record.HasField("artifact")]
    return run, folder / "files", artifacts


def test_the_summary_run_has_the_leaderboard_the_charts_and_the_winner(monkeypatch):
    monkeypatch.setattr(launch, "_write_report", write_report)
    result = study.run(SEARCH)
    run, files, artifacts = summary_run(result)
    assert run["config"]["winner.noise.rate"] == result.config["noise"]["rate"]
    assert run["summary"]["test.auc"] == result.test["auc"]
    board = json.loads(next(files.rglob("leaderboard*.json")).read_text())
    ranked = result.trials.sort_values("val_auc", ascending=False).trial.tolist()
    assert [row[board["columns"].index("trial")] for row in board["data"]] == ranked
    pages = [page.read_text() for page in files.rglob("*.html")]
    images = re.findall(r'src="(data:[^"]+)"', (result.path / "report.html").read_text())
    assert len(pages) == len(images) == 2
    assert all(any(image in page for page in pages) for image in images)
    assert "model" not in {artifact.type for artifact in artifacts}
    staged = [Path(entry.local_path) for each in artifacts for entry in each.manifest.contents]
    assert staged
    assert all(path.is_file() for path in staged)  # or `wandb sync` would fail


def test_a_trials_score_has_its_goal_and_an_iteration_axis():
    result = study.train(data="digits", train={"iterations": 2}, seeds=1)
    records = wandb_records(next(result.path.glob("wandb/*/*.wandb")))
    metrics = {
        r.metric.name or r.metric.glob_name: r.metric for r in records if r.HasField("metric")
    }
    assert metrics["score"].summary.min
    assert metrics["score"].step_metric == metrics["*"].step_metric == "iteration"


def test_the_graph_and_the_weights_are_sent_only_on_request(monkeypatch):
    monkeypatch.setattr(launch, "_write_report", write_report)
    result = study.train(data="digits", train={"iterations": 2}, seeds=1, wandb={"upload": True})
    _, files, artifacts = summary_run(result)
    (model,) = (artifact for artifact in artifacts if artifact.type == "model")
    assert {"graph.npz", "weights.npz"} <= {entry.path for entry in model.manifest.contents}
    assert len(list(files.rglob("*.html"))) == 1  # the curves, and neither drawing of the graph


def test_compared_files_are_sent_by_name_alone(monkeypatch, tmp_path):
    monkeypatch.setattr(launch, "_write_report", write_report)
    for seed in (1, 2):
        np.savetxt(f"graph-{seed}.txt", random_edges(30, 99, seed).T, "%d")
    result = study.run(QUICK, {"compare.data.edges": ["graph-1.txt", "graph-2.txt"]})
    _, files, _ = summary_run(result)
    sent = [json.dumps(run["config"]) for run in wandb_runs(result.path)]
    sent += [path.read_text() for path in files.rglob("*") if path.is_file()]
    assert "graph-2.txt" in sent[-1]
    assert not [text for text in sent if tmp_path.name in text or "base64" in text]
