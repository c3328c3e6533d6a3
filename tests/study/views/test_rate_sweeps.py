import re
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

from edgenoise import study
from edgenoise.study.results.rate_sweeps import RateSweep
from edgenoise.study.views.page.sweep_sections import sweep_sections
from edgenoise.study.views.values import Stat
from support import QUICK

# For each rate and seed: validation and test at iteration 200, then at iteration 500.
BY_HAND = {
    (0.0, 1): [(0.90, 0.80), (0.70, 0.60)],
    (0.0, 2): [(0.80, 0.84), (0.85, 0.66)],
    (0.1, 1): [(0.60, 0.50), (0.95, 0.70)],
    (0.1, 2): [(0.60, 0.50), (0.95, 0.74)],
    (0.5, 1): [(0.50, 0.40), (0.60, 0.90)],
    (0.5, 2): [(0.50, 0.40), (0.60, 0.92)],
}


def test_the_tables_agree_with_a_case_worked_by_hand():
    rows = [
        (rate, seed, iteration, *scores)
        for (rate, seed), both in BY_HAND.items()
        for iteration, scores in zip((200, 500), both, strict=True)
    ]
    history = pd.DataFrame(rows, columns=["rate", "seed", "iteration", "val_mrr", "test_mrr"])
    best, _, gains, control = (
        s.table.map(lambda v: str(v) if isinstance(v, Stat) else v) if s.figure is None else None
        for s in sweep_sections([RateSweep({}, "mrr", "max", history)])
    )
    assert best["mrr: rate chosen on test"].tolist() == [0, 0.5]
    assert best["mrr: rate chosen on validation"].tolist() == [0, 0.1]
    assert best["test mrr"][1].startswith("72.0 ±")
    margin = stats.ttest_rel([0.70, 0.74], [0.60, 0.66]).confidence_interval().high - 0.09
    assert gains["0.1"][1] == f"+9.0 ± {100 * margin:.1f}"
    assert control["early stopping"][0].startswith("73.0 ±")  # 0.80 at 200, and 0.66 at 500
    assert control["noise less early stopping"][0].startswith("-1.0 ±")


@pytest.mark.parametrize(("preset", "models"), [("paper-noise", 4), ("paper-noise-small", 6)])
def test_the_papers_presets_report_in_its_form(preset, models):
    result = study.run(preset, QUICK | {"compare.noise.rate": [0, 0.2, 0.5]})
    page = study.report(result, export="paper").read_text()
    assert re.findall(r"<h2>(.*?)</h2>", page)[:4] == [
        "The best noise rates",
        "Test score by noise rate and iterations",
        "Each rate less no noise",
        "Noise against early stopping",
    ]
    table = pd.read_csv(next(Path("paper").glob("*best-noise-rates.csv")))
    scores = result.trials.set_index("noise.rate").test_ap
    expected = [scores.iloc[3 * model : 3 * model + 3].idxmax() for model in range(models)]
    assert table["ap: rate chosen on test"].tolist() == expected
    assert len(str(result).splitlines()) == 3 * models + 4


@pytest.mark.parametrize(
    ("settings", "absent"),
    [
        ({"noise.schedule": "linear", "noise.start": 0.6}, "Each rate less no noise"),
        ({"train.patience": 1}, "Noise against early stopping"),
    ],
)
def test_no_arm_is_labelled_as_what_it_is_not(settings, absent):
    result = study.run(QUICK, settings | {"compare.noise.rate": [0, 0.3]})
    page = study.report(result, export="paper").read_text()
    assert "The best noise rates" in page
    assert absent not in page
    table = pd.read_csv(next(Path("paper").glob("*best-noise-rates.csv")))
    assert {"test auc", "test auc ±"} <= set(table.select_dtypes("number"))


def test_one_rate_written_two_ways_is_refused():
    with pytest.raises(study.InputError, match="different values"):
        study.dry_run(QUICK, {"compare.noise.rate": [0, 0.0, 0.2]})
