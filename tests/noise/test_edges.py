import math
from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats

from edgenoise.noise.draws import Draws
from edgenoise.noise.edges import EdgeNoise, NonEdges, edge_counts
from edgenoise.noise.pairs import EMPTY, unpack
from edgenoise.noise.rates import share_of
from edgenoise.noise.spaces import PairSpace
from support import packed, pair_set, random_edges


def perturb(edges, nodes, kind, rates, draws=None):
    counts, capacity = edge_counts(edges, np.array(rates))
    return EdgeNoise(edges, PairSpace(nodes), kind)(
        draws or Draws.seeded(range(len(edges))), counts, capacity
    )


@pytest.mark.parametrize(
    ("total", "rate", "count"), [(100, 0.29, 29), (4488, 0.001, 4), (7, 1, 7), (999, 0.001, 0)]
)
def test_the_count_is_the_floor_of_the_typed_rate(total, rate, count):
    assert share_of(total, rate) == count


@pytest.mark.parametrize("kind", ["swap", "drop", "add"])
@pytest.mark.parametrize("case", range(12))
def test_counts_are_exact_on_sparse_and_dense_graphs(kind, case):
    random = np.random.default_rng(case)
    nodes = int(random.integers(5, 40))
    total = int(random.integers(1, math.comb(nodes, 2) // 2 + 1))
    edges = packed(*(random_edges(nodes, total, seed) for seed in range(3)))
    rates = [0, random.random(), 1]
    noisy = perturb(edges, nodes, kind, rates)
    for clean, after, removed, rate in zip(edges, noisy.edges, noisy.removed, rates, strict=True):
        count, before, pairs = math.floor(rate * total), pair_set(clean), pair_set(after)
        assert len(before - pairs) == (0 if kind == "add" else count)
        assert len(pairs - before) == (0 if kind == "drop" else count)
        assert len(pairs) == (after != EMPTY).sum()
        assert pair_set(removed) == before - pairs
        assert all(0 <= low < high < nodes for high, low in pairs)


@pytest.mark.parametrize(("nodes", "total"), [(12, 10), (7, 10)])
def test_removals_and_additions_are_uniform(nodes, total):
    edges = packed(random_edges(nodes, total)).repeat(4000, 1)
    noisy, clean = perturb(edges, nodes, "swap", [0.3] * 4000), pair_set(edges[0])
    removed = Counter(pair for row in noisy.removed for pair in pair_set(row))
    added = Counter(pair for row in noisy.edges for pair in pair_set(row) - clean)
    assert (len(removed), len(added)) == (total, math.comb(nodes, 2) - total)
    assert min(stats.chisquare(list(c.values())).pvalue for c in (removed, added)) > 0.001


def test_noise_is_fresh_and_never_accumulates():
    edges = packed(random_edges(40, 100))
    noise, counts = EdgeNoise(edges, PairSpace(40)), torch.tensor([[20]])
    graphs = [
        frozenset(pair_set(noise(Draws.seeded([1]).at(i), counts, 20).edges)) for i in range(30)
    ]
    assert len(set(graphs)) == 30
    assert {len(graph & pair_set(edges)) for graph in graphs} == {80}


@pytest.mark.parametrize("kind", ["swap", "drop", "add"])
def test_spare_capacity_changes_no_graph(kind):
    noise, counts = (
        EdgeNoise(packed(random_edges(40, 100)), PairSpace(40), kind),
        torch.tensor([[20]]),
    )
    tight, loose = (noise(Draws.seeded([1]), counts, capacity) for capacity in (20, 90))
    assert pair_set(tight.edges) == pair_set(loose.edges)


def test_non_edges_of_a_huge_graph_are_valid_pairs():
    nodes = 50_000_000
    edges = packed(np.stack([np.arange(1, 5001), np.arange(5000)]))
    high, low = unpack(NonEdges(edges, PairSpace(nodes)).sample(Draws.seeded([1]), 5000))
    assert ((low >= 0) & (low < high) & (high < nodes)).all()
    assert (high / nodes).mean() == pytest.approx(2 / 3, abs=0.02)
