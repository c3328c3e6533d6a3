import numpy as np
import pytest
import torch
from scipy import sparse

from edgenoise.models.signals.hierarchy import METHODS, Hierarchy, coarse_graph, prolongation
from edgenoise.models.signals.pooling import Pooling
from support import grid_weights


def awkward_graph(seed):
    """Uneven weights, several components and isolated nodes."""
    upper = sparse.triu(sparse.random_array((50, 50), density=0.06, rng=seed) ** 4, 1)
    return sparse.csr_array(sparse.block_diag([upper + upper.T, grid_weights(3, 3), [[0]]]))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factor", [0, 0.05, 0.6])
@pytest.mark.parametrize("seed", range(3))
def test_pooling_and_unpooling_keep_constants(method, factor, seed):
    hierarchy = Hierarchy([awkward_graph(seed)]).coarsened(method, factor, levels=5)
    assert hierarchy.sizes[1] < hierarchy.sizes[0]
    for matrix in hierarchy.prolongations:
        assert matrix.min() >= 0
        pooling, (fine, coarse) = Pooling(matrix, 2, torch.zeros(())), matrix.shape
        torch.testing.assert_close(pooling.pool(torch.ones(2, fine, 3)), torch.ones(2, coarse, 3))
        torch.testing.assert_close(pooling.unpool(torch.ones(2, coarse, 3)), torch.ones(2, fine, 3))


@pytest.mark.parametrize("method", METHODS)
def test_no_coarse_node_spans_two_components(method):
    weights = awkward_graph(0)
    _, component = sparse.csgraph.connected_components(weights)
    members = prolongation(weights, method, 0.05).toarray().T > 0
    assert all(len(set(component[row])) == 1 for row in members)


def test_aggregation_interpolates_from_seed_neighbours_by_weight():
    weights = awkward_graph(1).toarray()
    shares = prolongation(sparse.csr_array(weights), "aggregation", 0.05).toarray()
    to_seeds, seeds = np.zeros(60), []
    for node in np.random.RandomState(0).permutation(60):
        if to_seeds[node] <= 0.05 * weights[node].sum():
            seeds.append(node)
            to_seeds += weights[node]
    expected = weights[:, sorted(seeds)]
    expected[sorted(seeds)] = np.eye(len(seeds))
    np.testing.assert_allclose(shares, expected / expected.sum(1, keepdims=True))


def test_the_coarse_graph_of_a_path_worked_by_hand():
    shares = sparse.csr_array([[1, 0], [0.5, 0.5], [0, 1]])
    assert coarse_graph(grid_weights(1, 3), shares).toarray().tolist() == [[0, 1], [1, 0]]
