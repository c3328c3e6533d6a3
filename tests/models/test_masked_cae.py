import numpy as np
import pandas as pd
import pytest
import torch

from edgenoise.models.signals.gap_model import GapModel
from edgenoise.models.signals.masked_cae import MaskedCae, Windows
from edgenoise.models.signals.neighbourhoods import Neighbourhoods
from edgenoise.models.signals.series import FAR, Series, Units, clock_of, interpolated, runs_of
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import EMPTY
from support import packed, random_edges

NAN = np.nan


def test_a_cells_sides_are_the_nearest_readings_in_time():
    table = np.array([[NAN, 1, NAN, NAN, 4], [NAN] * 5], np.float32)
    clock = clock_of(np.array([0, 10, 20, 30, 60]), 5)
    before, after = Series(table, clock).sides(np.arange(5))
    assert before.value.tolist() == [[1, 1, 1, 1, 4], [0] * 5]
    assert before.distance.tolist() == [[FAR, 0, 1, 2, 0], [FAR] * 5]
    assert after.value[0].tolist() == [1, 1, 4, 4, 4]
    assert after.distance[0].tolist() == [1, 0, 4, 3, 0]


def test_interpolation_is_that_of_pandas():
    random = np.random.default_rng(0)
    table = np.where(random.random((3, 40)) < 0.5, NAN, random.normal(size=(3, 40)))
    times = random.uniform(1, 5, 40).cumsum()
    expected = pd.DataFrame(table.T, times).interpolate("index", limit_direction="both")
    np.testing.assert_allclose(interpolated(table, clock_of(times, 40)), expected.T)


def test_runs_stay_within_their_series():
    runs = runs_of(np.array([[1, 0, 1, 1], [1, 1, 0, 0]], bool))
    assert np.stack(runs, 1).tolist() == [[0, 0, 1], [0, 2, 2], [1, 0, 2]]


def test_a_mark_for_missing_hardly_moves_the_units():
    table = np.random.default_rng(0).normal(50, 2, (1, 1000))
    clean, table[0, :3] = Units.of(table), 9999
    assert Units.of(table).spread == pytest.approx(clean.spread, rel=0.1)


def test_neighbours_sums_and_their_gradients_are_the_dense_formulas():
    pairs = [random_edges(7, 9, seed) for seed in (0, 1)]
    edges = packed(*pairs)
    edges[1, 4] = EMPTY
    graph = Neighbourhoods(edges, torch.arange(9).repeat(2, 1), 7, 9)
    weights = (torch.rand(2, 1, 18) + 0.1).requires_grad_()
    signals, slopes = torch.rand(2, 7, 5, requires_grad=True), torch.rand(2, 7, 5)
    dense = torch.zeros(2, 7, 7)
    for seed, (high, low) in enumerate(pairs):
        kept = weights[seed, 0] * (edges[seed] != EMPTY).repeat(2)
        dense[seed, np.r_[high, low], np.r_[low, high]] = kept
    ours = graph.sum(graph.shares(graph.entries(weights))[:, 0], signals)
    theirs = dense / (dense.sum(2, keepdim=True) + 1e-12) @ signals
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, [weights, signals], slopes) for y in (ours, theirs))
    )


def test_a_cell_is_estimated_by_the_window_that_has_it_in_its_middle():
    network = MaskedCae(5, torch.ones(6), 0.3, Draws.seeded([1, 2]), width=8, layers=2)
    model = GapModel(network, Units(np.zeros((5, 1)), np.ones((5, 1))), random_edges(5, 6), 12)
    table, clock = np.random.default_rng(0).normal(size=(5, 30)).astype(np.float32), np.arange(30.0)
    table[[0, 1, 3], [29, 10, 0]] = NAN
    estimates = model.estimate(table, clock, np.isnan(table)).expected
    for cell, (series, row, start) in enumerate([(0, 29, 18), (1, 10, 6), (3, 0, 0)]):
        rows = np.tile(np.arange(start, start + 12), (2, 1, 1))
        windows = Windows.of([Series(table, clock)] * 2, rows, torch.device("cpu"))
        alone = network.forward(windows, model.clean_graph)[0][:, series, 0, row - start]
        np.testing.assert_allclose(estimates[:, cell], alone.detach(), atol=1e-5)
