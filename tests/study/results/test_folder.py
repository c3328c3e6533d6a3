import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

from edgenoise import study
from edgenoise.study import InputError, StudyFailedError
from edgenoise.study.results.folder import locked
from edgenoise.study.results.output import csv_text
from support import QUICK, RATES, assert_same_figures, random_edges

SEARCH = QUICK | RATES | {"search.trials": 4, "search.confirm": 3}


def test_the_files_agree_with_each_other():
    result = study.run(SEARCH, out="out")
    summary = json.loads(Path("out/summary.json").read_text())
    trials, history = pd.read_csv("out/trials.csv"), pd.read_parquet("out/history.parquet")
    assert (summary["format"], summary["data"]["nodes"], summary["data"]["edges"]) == (2, 800, 1764)
    assert trials.phase.tolist() == ["search"] * 4 + ["confirm"] * 2
    assert trials[trials.control]["noise.rate"].tolist() == [0, 0]
    assert len(history) == 3 * (4 * 2 + 2 * 3)

    best = history.loc[history.groupby(["trial", "seed"]).val_auc.idxmax()]
    np.testing.assert_allclose(best.groupby("trial").test_ap.mean(), trials.test_ap)
    assert summary["search_trial"] == trials.head(4).val_auc.idxmax()
    assert summary["config"]["noise"]["rate"] == pytest.approx(
        trials["noise.rate"][summary["search_trial"]]
    )
    assert summary["config"]["seeds"] == [3, 4, 5]
    assert summary["test"] == result.test
    assert summary["test"]["auc"] == pytest.approx(trials.test_auc[summary["trial"]])
    paired = stats.ttest_rel(*(best[best.trial == trial].test_auc for trial in (4, 5)))
    assert summary["noise_effect"]["over_seeds"] == pytest.approx(
        list(paired.confidence_interval())
    )
    assert set(summary["baselines"]) == {
        "common_neighbours",
        "adamic_adar",
        "resource_allocation",
        "degree_product",
        "three_steps",
        "pagerank",
        "feature_cosine",
        "smoothed_cosine",
    }
    assert "95% interval" in str(result)


def test_the_winners_configuration_reproduces_its_figures():
    result = study.run(SEARCH)
    assert study.train(result.config).test == result.test


def test_compared_cells_each_have_a_result_and_are_set_against_the_first():
    result = study.run(QUICK, {"compare.model.name": ["gae", "vgae", "arge"], "seeds": 3})
    cells, comparisons = result.summary["cells"], result.summary["comparisons"]
    assert [cell["config"]["model"]["name"] for cell in cells] == ["gae", "vgae", "arge"]
    gains = [cell["test"]["auc"] - cells[0]["test"]["auc"] for cell in cells[1:]]
    assert [row["mean"] for row in comparisons] == pytest.approx(gains)
    smallest = min(comparisons, key=lambda row: row["p"])
    assert smallest["p_holm"] == pytest.approx(min(2 * smallest["p"], 1))
    assert len(study.embed(result.path / "model" / "2").columns) == 33


def test_running_again_adds_nothing_and_more_trials_extend():
    first = study.run(SEARCH, out="out").trials
    assert study.run(SEARCH, out="out").trials.equals(first)
    extended = study.run(SEARCH, {"search.trials": 9}, out="out").trials
    assert extended.head(6).equals(first)
    assert extended[extended.phase == "search"]["noise.rate"].nunique() == 9


def test_a_different_study_is_refused_with_the_difference_and_nothing_is_lost():
    study.train(QUICK, out="out")
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    with pytest.raises(InputError, match=r"train\.lr: 0\.01 there, 0\.5 here"):
        study.train(QUICK, {"train.lr": 0.5}, out="out")
    assert {path: path.read_bytes() for path in before} == before


def test_changed_data_is_a_different_study():
    np.savetxt("e.txt", random_edges(30, 99).T, "%d")
    first = study.train(QUICK, data="e.txt")
    np.savetxt("e.txt", random_edges(30, 99, seed=1).T, "%d")
    with pytest.raises(InputError, match="data: "):
        study.train(QUICK, data="e.txt", out=first)
    assert study.train(QUICK, data="e.txt").path != first.path


def test_a_moved_folder_reruns_without_its_data_file():
    np.savetxt("e.txt", random_edges(30, 99).T, "%d")
    study.run(SEARCH, data="e.txt", out="out")
    Path("e.txt").unlink()
    shutil.move("out", "moved")
    assert (study.run("moved", {"search.trials": 5}).trials.phase == "search").sum() == 5


def test_a_folder_with_other_files_or_another_writer_is_refused():
    Path("mine/model").mkdir(parents=True)
    with pytest.raises(InputError, match="holds other files"):
        study.train(QUICK, out="mine")
    with locked(Path("out")), pytest.raises(InputError, match="another process"):
        study.train(QUICK, out="out")


def test_a_diverged_trial_is_recorded_and_the_study_goes_on():
    space = {"search.space.train.lr": [1e30, 0.01], "search.sampler": "grid", "noise.rate": 0}
    result = study.run(QUICK, space | {"search.confirm": 0})
    assert result.trials.status.tolist() == ["failed", "complete"]
    assert "diverged" in result.trials.error[0]
    with pytest.raises(StudyFailedError, match="every trial failed: seed 1 diverged"):
        study.run(SEARCH, {"train.lr": 1e30})


def test_a_dry_run_writes_nothing():
    assert "Trials: 4 with 2 seeds each, 1 without noise" in study.dry_run(SEARCH)
    assert not list(Path().iterdir())


def test_formulas_are_made_inert_and_ordinary_ids_left_alone():
    formulas = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "-A1"]
    ordinary = ["-1", "@name", "a=b", "-1.5e-3", "007"]
    text = csv_text(pd.DataFrame({"=id": formulas + ordinary}))
    assert text.splitlines() == ["'=id", *(f"'{cell}" for cell in formulas), *ordinary]


def test_running_a_finished_study_again_keeps_its_provenance(monkeypatch):
    first = study.run(SEARCH, out="out").summary["provenance"]
    monkeypatch.setattr("edgenoise.study.search.recording.version", lambda package: "99")
    assert study.run(SEARCH, out="out").summary["provenance"] == first
    assert "torch 99" not in study.report("out").read_text()
    page = study.report(study.run(SEARCH, {"search.trials": 5}, out="out")).read_text()
    assert "torch 99" in page
    assert f"torch {first['versions']['torch']}" in page


def test_a_key_that_an_earlier_release_lacked_counts_as_its_default():
    first = study.train(QUICK)
    launched, *rest = (first.path / "ledger.jsonl").read_text().splitlines(keepends=True)
    launched = json.loads(launched)
    del launched["identity"]["model.tfidf"], launched["identity"]["search.reduction"]
    (first.path / "ledger.jsonl").write_text("".join([json.dumps(launched) + "\n", *rest]))
    older = first.path.rename("results/study-000000")
    assert study.train(QUICK).path == older
    with pytest.raises(InputError, match=r"model\.tfidf: False there, True here"):
        study.train(QUICK, {"model.tfidf": True}, out=older)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return study.run(SEARCH, {"search.trials": 3}, out=tmp_path_factory.mktemp("whole"))


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 1))
def test_a_ledger_cut_at_any_byte_resumes_to_the_same_figures(whole, share):
    shutil.rmtree("cut", ignore_errors=True)
    shutil.copytree(whole.path, "cut")
    content = Path("cut/ledger.jsonl").read_bytes()
    Path("cut/ledger.jsonl").write_bytes(content[: round(share * len(content))])
    assert_same_figures(study.run(SEARCH, {"search.trials": 3}, out="cut"), whole)
