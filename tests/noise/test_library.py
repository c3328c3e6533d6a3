import re

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.transforms import Compose, RandomLinkSplit
from torch_geometric.utils import coalesce, is_undirected, to_undirected

from edgenoise.noise.draws import Draws
from edgenoise.noise.edge_index import perturb
from edgenoise.noise.edges import EdgeNoise
from edgenoise.noise.rate_tables import adaptive_rate, noise_rates
from edgenoise.noise.spaces import PairSpace
from edgenoise.noise.transform import AddEdgeNoise
from edgenoise.study.training.rates import RateController
from support import REPOSITORY, config_for, packed, pair_set, random_edges, small_graph

ONE_WAY = torch.tensor(random_edges(30, 100))
BOTH_WAYS = to_undirected(ONE_WAY)


def columns(edge_index):
    return set(map(tuple, edge_index.T.tolist()))


@pytest.mark.parametrize(
    ("kind", "lost", "new"), [("swap", 29, 29), ("drop", 29, 0), ("add", 0, 29)]
)
@pytest.mark.parametrize(
    ("graph", "nodes", "ways"), [(BOTH_WAYS, 30, 2), (ONE_WAY, None, 1), (ONE_WAY, (30, 40), 1)]
)
def test_exactly_the_share_of_edges_changes(graph, nodes, ways, kind, lost, new):
    noisy = perturb(graph, rate=0.29, num_nodes=nodes, kind=kind, seed=1)
    assert len(columns(graph) - columns(noisy)) == lost * ways
    assert len(columns(noisy) - columns(graph)) == new * ways
    assert is_undirected(noisy) == (ways == 2)
    assert noisy.equal(coalesce(noisy))


@pytest.mark.parametrize(
    ("options", "free"),
    [
        ({"num_nodes": 3}, {(0, 2), (2, 0), (1, 2), (2, 1)}),
        ({"num_nodes": 3, "directed": True}, {(0, 2), (2, 0), (1, 2), (2, 1)}),
        ({"num_nodes": (2, 3)}, {(0, 0), (1, 1), (0, 2), (1, 2)}),
    ],
)
def test_every_non_edge_and_nothing_else_can_be_added(options, free):
    graph = torch.tensor([[0, 1], [1, 0]])
    drawn = [columns(perturb(graph, 1, seed=seed, **options)) for seed in range(30)]
    assert set().union(*drawn) == free


def test_it_is_the_trainers_noise():
    draws = Draws.seeded([7]).at(3).fork("noise")
    expected = EdgeNoise(packed(ONE_WAY.numpy()), PairSpace(30))(draws, torch.tensor([[20]]), 20)
    noisy = perturb(BOTH_WAYS, 0.2, 30, seed=7, iteration=3)
    assert columns(noisy[:, noisy[0] > noisy[1]]) == pair_set(expected.edges)


def test_order_repeats_loops_and_integer_type_change_no_draw():
    untidy = torch.cat([BOTH_WAYS.flip(1), BOTH_WAYS[:, :9], torch.tensor([[0, 4], [0, 4]])], 1)
    noisy, expected = perturb(untidy.int(), seed=1), perturb(BOTH_WAYS, seed=1)
    assert noisy.dtype == torch.int32
    assert columns(noisy) == columns(expected) | {(0, 0), (4, 4)}
    assert perturb(ONE_WAY, seed=1, directed=False).equal(expected)


def test_without_a_seed_the_global_generator_decides():
    torch.manual_seed(0)
    first, second = perturb(BOTH_WAYS), perturb(BOTH_WAYS)
    torch.manual_seed(0)
    assert perturb(BOTH_WAYS).equal(first)
    assert not first.equal(second)


def test_the_ends_of_the_range():
    assert perturb(BOTH_WAYS, 0).equal(BOTH_WAYS)
    assert perturb(BOTH_WAYS, 1, kind="drop").shape == perturb(BOTH_WAYS[:, :0]).shape == (2, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: perturb(BOTH_WAYS, 20), "rate must be between 0 and 1, not 20"),
        (lambda: perturb(BOTH_WAYS, float("nan")), "not nan"),
        (lambda: AddEdgeNoise(kind="flip"), "swap, drop, add, not 'flip'"),
        (lambda: perturb(BOTH_WAYS.T), r"not \(200, 2\)"),
        (lambda: perturb(BOTH_WAYS.numpy()), "not ndarray"),
        (lambda: perturb(BOTH_WAYS, num_nodes=29), "0 to 29, outside num_nodes=29"),
        (lambda: perturb(BOTH_WAYS - 1), "from -1"),
        (lambda: perturb(BOTH_WAYS << 32), "Number the nodes from 0"),
        (lambda: perturb(torch.tensor([[0, 1], [1, 0]]), 1), "only 0 pairs are unlinked"),
        (lambda: AddEdgeNoise()(HeteroData()), "not a HeteroData"),
        (lambda: AddEdgeNoise()(Batch.from_data_list([Data(num_nodes=1)])), "before batching"),
        (lambda: noise_rates("adaptive", 9), "call adaptive_rate"),
        (lambda: noise_rates("linear", 9, rate=0.2), r"takes \['start', 'rate'\]"),
        (lambda: noise_rates("piecewise", 9, knots=[0, 2]), "knots must be between"),
        (lambda: adaptive_rate([0.5, float("nan")], 50), "scores must be finite"),
        (lambda: adaptive_rate([0.5], 0), "every must be at least 1"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_the_transform_draws_afresh_and_leaves_its_input_alone():
    data = Data(edge_index=BOTH_WAYS.clone(), num_nodes=50)
    transform = Compose([AddEdgeNoise(0.2, seed=1)])
    for call in range(2):
        assert transform(data).edge_index.equal(perturb(BOTH_WAYS, 0.2, 50, seed=1, iteration=call))
    assert data.edge_index.equal(BOTH_WAYS)


@pytest.mark.parametrize("graph", [BOTH_WAYS, ONE_WAY])
def test_attributes_follow_their_edges(graph):
    ends = graph.T.sort().values
    data = Data(edge_index=graph, edge_attr=ends, names=ends.tolist(), edge_weight=ends.numpy())
    data.num_nodes = 30
    noisy = AddEdgeNoise(0.5, seed=1, directed=False)(data)
    assert noisy.names == noisy.edge_attr.tolist() == noisy.edge_weight.tolist()
    values = dict(zip(map(tuple, noisy.edge_index.T.tolist()), noisy.names, strict=True))
    assert all(values[a, b] == values[b, a] for a, b in values)
    assert {edge for edge in values if values[edge] == sorted(edge)} == {*values} & columns(
        BOTH_WAYS
    )
    assert len(set(map(tuple, values.values()))) > 60


def test_the_labels_of_a_link_split_stay():
    train, _, _ = RandomLinkSplit(is_undirected=True)(Data(edge_index=BOTH_WAYS, num_nodes=30))
    assert len(train.edge_label) == train.num_edges  # so PyG takes it for an edge attribute
    noisy = AddEdgeNoise(0.5)(train)
    assert noisy.edge_label.equal(train.edge_label)
    assert noisy.edge_label_index.equal(train.edge_label_index)


def test_the_rates_are_a_studys():
    assert noise_rates("linear", 3, start=0, rate=0.5) == [0, 0.25, 0.5]
    config = config_for(small_graph(), {"noise.schedule": "random", "noise.rate": 0.5})
    expected = RateController(config, None).values[:, 1]
    np.testing.assert_array_equal(noise_rates("random", 6, seed=2, start=0, rate=0.5), expected)


@pytest.mark.parametrize(
    ("scores", "rate"),
    [([], 0.02), ([1, 2, 3], 0.02), ([2, 2], 0.06), ([3, 1, 2, 4], 0.1), ([0] * 99, 0.6)],
)
def test_the_adaptive_rate_rises_with_each_score_that_is_no_new_best(scores, rate):
    assert adaptive_rate(scores, 50) == pytest.approx(rate)


def test_the_documented_example_learns_the_graph():
    page = (REPOSITORY / "docs" / "library.md").read_text()
    names = {}
    torch.manual_seed(0)
    for block in re.findall(r"^```python\n(.*?)^```", page, re.S | re.M):
        exec(block, names)
    model, data = names["model"], names["data"]
    z, random_pairs = model.encode(data.x, data.edge_index), torch.randint(34, (2, 500))
    assert model.test(z, data.edge_index, random_pairs)[0] > 0.75
