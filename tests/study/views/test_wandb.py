import json
import re
from pathlib import Path

import numpy as np
import pytest

from edgenoise import study
from edgenoise.study import launch
from support import QUICK, RATES, random_edges, wandb_records, wandb_runs

write_report = launch._write_report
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
    assert run["summary"]["test_auc"] == result.test["auc"]
    board = json.loads(next(files.rglob("leaderboard*.json")).read_text())
    ranked = result.trials.sort_values("val_auc", ascending=False).trial.tolist()
    assert [row[board["columns"].index("trial")] for row in board["data"]] == ranked
    pages = [page.read_text() for page in files.rglob("*.html")]
    images = re.findall(r'src="(data:[^"]+)"', (result.path / "report.html").read_text())
    assert len(pages) == len(images) == 2
    assert all(any(image in page for page in pages) for image in images)
    assert not artifacts
    names = {
        name
        for run in wandb_runs(result.path)
        for row in (run["summary"], *run["history"])
        for name in row
        if not name.startswith(("_wandb", "leaderboard.", "chart_0"))  # nested values
    }
    assert {"val_hits_at_50", "test_hits_at_50"} <= names
    assert [name for name in names if not re.fullmatch("[_a-zA-Z][_a-zA-Z0-9]*", name)] == []
    assert all(re.fullmatch(r"chart_0\d_\w+", page.stem) for page in files.rglob("*.html"))


def test_names_and_tags_tell_the_trials_apart():
    space = {"search.space.noise.rate": [0.123456], "search.sampler": "grid", "search.confirm": 2}
    result = study.run(QUICK | space, {"compare.model.name": ["gae", "vgae"]})
    tags = {run["run"].display_name: list(run["run"].tags) for run in wandb_runs(result.path)}
    assert len(tags) == len(result.trials) + 1
    unnumbered = {re.sub(r"^#\d+ ", "", name): each for name, each in tags.items()}
    assert unnumbered["vgae rate=0.123"] == ["search", "vgae", "data:citations", "noise:constant"]
    control = ["confirm", "control", "gae", "data:citations", "noise:none"]
    assert unnumbered["gae confirm control rate=0"] == control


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
    assert all(Path(entry.local_path).is_file() for entry in model.manifest.contents)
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
