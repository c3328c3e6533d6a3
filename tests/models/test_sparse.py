import numpy as np
import pytest
import torch
from scipy.sparse import diags_array, eye_array

from edgenoise.models.ops.matrices import adjacency_of
from edgenoise.models.ops.sparse import Adjacency
from support import packed


@pytest.mark.parametrize("nodes", [4, 32_767, 32_768, 65_536, 70_000])
def test_propagation_equals_scipys_on_either_side_of_the_narrow_keys(nodes):
    edges = np.array([[nodes - 1, nodes - 1, nodes - 2, 1], [nodes - 2, 0, 1, 0]])
    ones = adjacency_of(edges, nodes) + eye_array(nodes)
    scale, features = diags_array(ones.sum(0) ** -0.5), np.random.default_rng(0).random((nodes, 2))
    graph = Adjacency(packed(edges), nodes, torch.float64)
    np.testing.assert_allclose(
        graph.propagate(torch.tensor(features)[None])[0], scale @ ones @ scale @ features
    )
