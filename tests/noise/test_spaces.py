"""Pair spaces against their pairs written out, and noise within them."""

import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats

from edgenoise.noise.draws import Draws
from edgenoise.noise.edges import EdgeNoise, edge_counts
from edgenoise.noise.spaces import Ordered, PairSpace, TwoSided
from support import packed, pair_set

SPACES = {
    PairSpace(7): [(b, a) for a, b in itertools.combinations(range(7), 2)],
    TwoSided(9, 4): list(itertools.product(range(4, 9), range(4))),
    Ordered(6): [(6 + b, a) for a, b in itertools.permutations(range(6), 2)],
}


@pytest.mark.parametrize("space", SPACES)
def test_numbers_run_through_the_pairs_in_order(space):
    pairs = torch.tensor(sorted(SPACES[space])).T
    assert space.count == pairs.shape[1]
    assert torch.equal(space.number(*pairs), torch.arange(space.count))
    assert torch.equal(torch.stack(space.pair(torch.arange(space.count))), pairs)


@pytest.mark.parametrize("space", SPACES)
def test_it_allows_those_pairs_and_no_others(space):
    for a, b in itertools.product(range(space.vertices), repeat=2):
        assert space.allows(a, b) == ((max(a, b), min(a, b)) in SPACES[space])


@pytest.mark.parametrize("space", SPACES)
def test_noise_adds_each_of_the_other_pairs_equally_often(space):
    known, others = SPACES[space][::2], SPACES[space][1::2]
    edges = packed(np.array(sorted(known)).T).repeat(2000, 1)
    counts = edge_counts(edges, np.full(2000, 0.3))
    noisy = EdgeNoise(edges, space, "add")(Draws.seeded(range(2000)), *counts)
    added = Counter(pair for row in noisy.edges for pair in pair_set(row) - set(known))
    assert set(added) == set(others)
    assert stats.chisquare(list(added.values())).pvalue > 0.001
