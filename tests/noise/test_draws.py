import numpy as np
import pytest
import torch
from scipy import stats

from edgenoise.noise.draws import Draws, _mix


def test_the_mixer_gives_splitmix64s_published_outputs():
    states = (np.arange(1, 4, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)).view(np.int64)
    outputs = _mix(torch.tensor(states)).numpy().view(np.uint64).tolist()
    assert outputs == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


def test_a_seed_draws_the_same_alone_or_beside_others():
    alone, together = (Draws.seeded(seeds).fork("a").at(3).words(9) for seeds in ([7], [1, 7, 9]))
    assert torch.equal(alone[0], together[1])


def test_seeds_streams_and_iterations_share_no_number():
    draws = Draws.seeded([1, 2])
    streams = [draws.fork(name).at(i).words(500) for name in "ab" for i in range(20)]
    assert len(torch.cat(streams).unique()) == 2 * 2 * 20 * 500


@pytest.mark.parametrize(
    ("method", "law"), [("uniform", stats.uniform(-1, 2)), ("normal", stats.norm)]
)
def test_floats_follow_their_law(method, law):
    values = getattr(Draws.seeded([1]), method)(50_001)[0]
    assert values.isfinite().all()
    assert stats.kstest(values, law.cdf).pvalue > 0.001


def test_dropout_keeps_the_mean():
    mask = Draws.seeded([1]).dropout_mask(0.3, 100_000)
    assert (mask == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert mask.mean() == pytest.approx(1, abs=0.01)


def test_every_permutation_is_equally_likely():
    orders, counts = Draws.seeded(range(4000)).permutation(4).unique(dim=0, return_counts=True)
    assert len(orders) == 24
    assert stats.chisquare(counts).pvalue > 0.001


def test_distinct_draws_are_distinct_and_a_shorter_one_is_a_prefix():
    draws = Draws.seeded(range(50))
    longer, shorter = draws.distinct(400, 100), draws.distinct(400, 30)
    assert all(len(row.unique()) == 100 for row in longer)
    assert torch.equal(longer[:, :30], shorter)
