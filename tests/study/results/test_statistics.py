import numpy as np
import pytest
from scipy import stats

from edgenoise.study.results.statistics import holm, over_seeds, over_seeds_and_items


def test_a_paired_difference_equals_scipys():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 10))
    estimate, expected = over_seeds(ours - theirs), stats.ttest_rel(ours, theirs)
    assert (*estimate.interval, estimate.p) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )


def test_one_seed_gives_no_interval_and_equal_arms_no_finding():
    assert over_seeds([0.3]) == (0.3, None, None)
    assert over_seeds([0, 0]) == (0, (0, 0), 1)


def test_only_the_wide_interval_covers_the_truth_when_seeds_share_a_test_set():
    random, covered = np.random.default_rng(0), []
    for _ in range(600):
        errors = random.normal(size=(1, 20)) + random.normal(
            scale=0.3, size=(6, 1)
        )  # seeds × folds
        jackknife = (errors.sum(1, keepdims=True) - errors).mean(0) / 19
        estimates = over_seeds(errors.mean(1)), over_seeds_and_items(errors.mean(1), jackknife)
        covered.append([low < 0 < high for _, (low, high), _ in estimates])
    narrow, wide = np.mean(covered, 0)
    assert narrow < 0.85
    assert wide == pytest.approx(0.95, abs=0.025)


def test_holm_worked_by_hand():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
