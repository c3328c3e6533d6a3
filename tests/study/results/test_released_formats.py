"""The archive holds folders that release 0.1.0 wrote from generated data, and its answers."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgenoise import study


@pytest.fixture(autouse=True)
def _unpacked(_in_a_scratch_folder):
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), filter="data")


def test_saved_models_give_the_same_answers():
    np.testing.assert_allclose(
        study.predict("edges", top=5).astype(float), pd.read_csv("top.csv"), atol=1e-4
    )
    np.testing.assert_allclose(
        study.embed("readings", "signals.npy").astype(float), pd.read_csv("codes.csv"), atol=1e-4
    )


@pytest.mark.parametrize("folder", ["edges", "readings"])
def test_a_finished_study_reports_and_extends(folder):
    before = pd.read_csv(f"{folder}/trials.csv")
    assert "The answer" in study.report(folder).read_text()
    after = study.run(folder, {"search.trials": 3}).trials
    assert (after.phase == "search").sum() == 3
    pd.testing.assert_frame_equal(*(t.filter(like="test_").head(4) for t in (before, after)))


def test_an_interrupted_trial_goes_on_from_its_checkpoint():
    expected = pd.read_csv("history.csv")
    np.testing.assert_allclose(study.run("interrupted").history.loss, expected.loss, rtol=1e-4)
