"""The archives hold folders that releases 0.1.0 and 0.2.0 wrote from generated data, and their
answers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgenoise import study
from edgenoise.study.errors import InputError
from edgenoise.study.results.migrations import replaced_keys


@pytest.fixture(autouse=True)
def _unpacked(_in_a_scratch_folder):
    for archive in Path(__file__).parent.glob("*.tar.xz"):
        shutil.unpack_archive(archive, filter="data")


def test_saved_models_give_the_same_answers():
    np.testing.assert_allclose(
        study.predict("edges", top=5).astype(float), pd.read_csv("top.csv"), atol=1e-4
    )
    np.testing.assert_allclose(
        study.embed("readings", "signals.npy").astype(float), pd.read_csv("codes.csv"), atol=1e-4
    )


@pytest.mark.parametrize("folder", ["sage", "readings"])
def test_a_finished_study_reports_and_extends(folder):
    before = pd.read_csv(f"{folder}/trials.csv")
    assert "The answer" in study.report(folder).read_text()
    after = study.run(folder, {"search.trials": 3}).trials
    assert (after.phase == "search").sum() == 3
    pd.testing.assert_frame_equal(
        *(t[before.filter(like="test_").columns].head(4) for t in (before, after))
    )


def test_an_interrupted_trial_goes_on_from_its_checkpoint():
    expected = pd.read_csv("history.csv")
    np.testing.assert_allclose(study.run("interrupted").history.loss, expected.loss, rtol=1e-4)


@pytest.mark.parametrize("is_rerun", [False, True])
def test_models_with_an_mlp_and_every_term_predict_the_same(is_rerun):
    for folder in ("terms", "sage", "speeds"):
        before = json.loads(Path(folder, "summary.json").read_text())
        after = (study.run if is_rerun else study.load)(folder).summary
        for part in ("val", "test", "baselines", "provenance", "model"):
            assert after[part] == before[part]
        assert "The answer" in study.report(folder).read_text()
    for name, value in {"top": 20, "per_node": 2, "pairs": "pairs.csv"}.items():
        assert_close(study.predict("terms", **{name: value}), f"terms-{name}.csv")
    assert_close(study.predict("sage", top=20), "sage-top.csv")
    assert_close(study.reconstruct("speeds", "speeds.csv").values.head(8), "speeds-values.csv")


def assert_close(table, name):
    pd.testing.assert_frame_equal(table, pd.read_csv(name), check_dtype=False, atol=1e-4)


def test_an_unfinished_study_goes_on_under_the_protocol_that_it_began_with():
    expected, result = pd.read_csv("plain-history.csv"), study.run("plain-unfinished")
    expected = expected.drop(columns=expected.filter(like="hits@"))  # too few non-edges for them
    pd.testing.assert_frame_equal(result.history[expected.columns], expected, atol=1e-4)
    assert result.config["split"]["protocol"] == "paper"
    assert len(study.run("plain-unfinished").trials) == 4


@pytest.mark.parametrize("schedule", ["adaptive", ["adaptive", "constant"]])
def test_the_adaptive_schedule_of_format_1_counts_as_another(schedule):
    assert replaced_keys(1, {"noise.schedule": schedule}) == "noise.schedule=adaptive"
    assert replaced_keys(2, {"noise.schedule": schedule}) == ""
    assert replaced_keys(1, {"noise.schedule": "adaptive.csv"}) == ""


@pytest.mark.parametrize(
    ("folder", "more"),
    [("terms-unfinished", {}), ("terms", {"search.trials": 3}), ("edges", {"search.trials": 3})],
)
def test_trials_with_a_ranker_are_never_added_to_those_with_linear_terms(folder, more):
    before = Path(folder, "ledger.jsonl").read_bytes()
    with pytest.raises(InputError, match="no trial can be added"):
        study.run(folder, more)
    assert Path(folder, "ledger.jsonl").read_bytes() == before
    assert "The answer" in study.report(folder).read_text()
    assert study.train("terms", out="again").config["model"]["structure"]
