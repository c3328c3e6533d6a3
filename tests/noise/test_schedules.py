import numpy as np
import pytest

from edgenoise.noise.schedules import SCHEDULES, Moment, progress_through

ENDS = {"start": 0.1, "rate": 0.5}


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("constant", {"rate": 0.3}, [0.3] * 5),
        ("linear", ENDS, [0.1, 0.2, 0.3, 0.4, 0.5]),
        ("linear", {"start": 0.4, "rate": 0}, [0.4, 0.3, 0.2, 0.1, 0]),
        ("cosine", ENDS, [0.1, 0.3 - 0.2 / 2**0.5, 0.3, 0.3 + 0.2 / 2**0.5, 0.5]),
        ("cyclic", ENDS | {"cycles": 2}, [0.1, 0.5, 0.1, 0.5, 0.1]),
        ("random", ENDS, [0.2] * 5),
        ("piecewise", {"knots": [0, 0.6, 0.2]}, [0, 0.3, 0.6, 0.4, 0.2]),
    ],
)
def test_values_worked_by_hand(name, settings, expected):
    rates = [SCHEDULES[name](Moment(at, 0.25), **settings) for at in progress_through(5)]
    assert rates == pytest.approx(expected)


def test_rounding_never_leaves_the_range():
    for rate, at in np.random.default_rng(0).random((2000, 2)):
        assert SCHEDULES["linear"](Moment(at, 0), start=rate, rate=rate) == rate


def test_one_iteration_is_the_start():
    assert progress_through(1) == [0]
