"""`search.minutes`, on a clock that only training moves."""

import time

import pytest

from edgenoise import study
from edgenoise.study.tasks.links.trainer import LinkTrainer
from support import QUICK, RATES

SEARCH = (
    QUICK
    | RATES
    | {"train.iterations": 20, "train.eval_every": 10, "seeds": 1, "search.confirm": 2}
)


@pytest.fixture
def clock(monkeypatch):
    """An iteration of a seed takes a second."""
    now, advance = [0.0], LinkTrainer.advance

    def slowly(self, first_iteration, rates):
        now[0] += rates.size
        advance(self, first_iteration, rates)

    monkeypatch.setattr(LinkTrainer, "advance", slowly)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


@pytest.mark.parametrize(("minutes", "is_confirmed"), [(8, True), (2.5, False), (0.3, False)])
def test_a_study_ends_in_time_with_a_model(clock, minutes, is_confirmed):
    result = study.run(SEARCH, {"search.minutes": minutes})
    assert 0.6 * 60 * minutes - 4 < clock[0] <= 60 * minutes
    assert result.summary["confirmed"] == is_confirmed
    assert result.summary["refit"] == "complete" or minutes < 1
    assert len(study.predict(result, top=3, explain=True)) == 3
    assert "recall@10" in result.test


def test_an_ample_budget_changes_nothing(clock):
    few = SEARCH | {"search.trials": 3}
    assert study.run(few, {"search.minutes": 60}, out="timed").test == study.run(few).test


@pytest.mark.parametrize(
    "settings",
    [
        {"compare.model.name": ["gae", "vgae", "gnae"]},
        {"search.scheduler": "pbt", "search.trials": 4},
    ],
)
def test_every_cell_and_a_population_get_a_model_however_short_the_time(clock, settings):
    result = study.run(SEARCH, settings | {"search.minutes": 0.2})
    assert all(cell.answer for cell in result.findings.cells)
    assert clock[0] <= 12
