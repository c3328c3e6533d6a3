import numpy as np
import pytest
import torch

from edgenoise.models.links import pair_terms as terms_module
from edgenoise.models.links import shortlists, walks
from edgenoise.models.links.blend import fit_weights
from edgenoise.models.links.pair_terms import pair_terms
from edgenoise.models.links.ranker import Ranker
from edgenoise.models.links.ranking import Askers, Pairs
from edgenoise.models.links.shortlists import shortlist_columns
from edgenoise.noise.draws import Draws
from edgenoise.study.data.dataset import LinkData, feature_matrix, numbered, simple_edges
from support import communities, dense_adjacency, graph_of, small_graph

DATASET = small_graph(40, 120)
GRAPH = graph_of(DATASET)


def test_every_term_equals_its_dense_formula(monkeypatch):
    a = dense_adjacency(DATASET.edges, 40).numpy()
    d, ones = a.sum(0), np.ones((40, 40))
    common, step = a @ a, a / d[:, None]
    power = {k: np.linalg.matrix_power(step, k) for k in range(2, 8)}
    close = sum(0.8 ** (k - 2) * each for k, each in power.items())
    is_unlinked = (a + np.eye(40)) == 0
    likeness = common**2 / np.outer(d, d) * (1 - np.eye(40))
    x = GRAPH.features.tfidf.toarray()
    around = GRAPH.normalised @ x
    around /= np.linalg.norm(around, axis=1, keepdims=True)
    cosine, best = x @ x.T, np.where(is_unlinked, close / d**0.5, 0).max(1, keepdims=True)
    expected = {
        "common_neighbours": common,
        "resource_allocation": a / d @ a,
        "adamic_adar": a / np.log(d.clip(2)) @ a,
        "links_among_common": (a * common) @ a,
        "paths_of_three": common @ a,
        "damped_paths_of_three": a @ (a / np.sqrt(np.outer(d, d))) @ a,
        "walks_of_three": power[3],
        "likeness_to_neighbours": likeness @ a,
        "likeness_to_nearest_neighbour": (likeness[:, :, None] * a).max(1),
        "walks_of_four": power[4],
        "walks_of_five": power[5],
        "longer_walks": power[6] + power[7],
        "share_of_best_walks": close / d**0.5 / best,
        "degree": d[:, None] * ones,
        "clustering": ((a * common).sum(1) / d**2)[:, None] * ones,
        "neighbours_degree": (step @ d)[:, None] * ones,
        "returning_walks": close.diagonal()[:, None] * ones,
        "nodes_in_two_steps": (common > 0).sum(1)[:, None] * ones,
        "share_of_likeness": likeness @ a / likeness.sum(1, keepdims=True),
        "share_of_close_likeness": likeness**3 @ a / (likeness**3).sum(1, keepdims=True),
        "likeness_to_nearest_node": likeness.max(1, keepdims=True) * ones,
        "likeness_to_common_neighbours": (likeness * a) @ a,
        "cosine": cosine,
        "smoothed_cosine": around @ around.T,
        "cosine_to_neighbourhood": around @ x.T,
        "mean_cosine_to_neighbours": cosine @ a / d,
        "cosine_to_nearest_neighbour": (cosine[:, :, None] * a).max(1),
        "cosine_to_own_neighbours": ((cosine * a).sum(1) / d)[:, None] * ones,
    }
    assert list(expected) == [*walks.PATH_TERMS, *walks.FEATURE_TERMS]
    monkeypatch.setattr(terms_module, "_UNITS", {"": 0.01})
    monkeypatch.setattr(terms_module, "PAIRS_AT_ONCE", 77)
    ends = np.stack(np.nonzero(is_unlinked & (d[:, None] > d)))
    terms = 0.01 * pair_terms(GRAPH, ends[::-1], True).double().expm1().numpy()
    for column, (name, values) in enumerate(expected.items()):
        for side, own in zip(terms, (ends, ends[::-1]), strict=True):
            np.testing.assert_allclose(
                side[:, column], values[tuple(own)], 0.02, 1e-3, err_msg=name
            )


@pytest.mark.parametrize("is_large", [False, True])
def test_a_shortlist_is_full_and_has_the_near_nodes_and_no_known_edge(is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(shortlists, "MOST_COSINE_ENTRIES", 0)
        monkeypatch.setattr(shortlists, "CLUSTER_NODES", 100)
    features = np.eye(300)[np.arange(600) % 300]  # each node has a distant twin
    graph = graph_of(LinkData(numbered(600), communities(600), feature_matrix(features)))
    columns = shortlist_columns(Askers(graph), 10, with_features=True)
    listed, known = np.zeros((600, 600), bool), graph.matrix.toarray() + np.eye(600) > 0
    np.put_along_axis(listed, columns, True, 1)
    assert (listed.sum(1) == 144).all()
    assert not (listed & known).any()
    assert (listed | known)[(graph.matrix @ graph.matrix).nonzero()].all()
    assert (listed | known)[np.arange(600), np.arange(600) - 300].mean() > 0.9


def test_a_hub_is_not_walked_through_and_its_pairs_keep_their_common_neighbours():
    star = [(leaf, 0) for leaf in range(2, 1500)] + [(2, 1), (3, 1)]
    graph = graph_of(LinkData(numbered(1500), simple_edges(*np.array(star).T)[0]))
    common = 0.2 * pair_terms(graph, np.array([[0, 5], [1, 6]]), False)[:, :, 0].double().expm1()
    np.testing.assert_allclose(common, [[2, 1], [0, 1]], atol=0.01)


def test_it_finds_edges_in_groups_with_about_their_odds():
    edges = communities(400)
    hidden = np.random.default_rng(0).random(edges.shape[1]) < 0.1
    graph = graph_of(LinkData(numbered(400), edges[:, ~hidden]))
    ranker = Ranker(graph.space, Draws.seeded([1]), with_features=False).fit(graph, 0.1)
    ends = np.stack(np.nonzero(np.tril(graph.matrix.toarray() == 0, -1)))
    chances = torch.from_numpy(ranker.logits(Pairs(graph, ends))).sigmoid().numpy()
    is_inside = ends[0] // 10 == ends[1] // 10
    assert chances[is_inside].mean() == pytest.approx(0.05 / 0.55, rel=0.35)
    assert chances[~is_inside].mean() < 0.001


def test_weights_are_found_from_partly_labelled_edges_and_are_never_negative():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(60_000, 3))
    is_edge = random.random(60_000) < 1 / (1 + np.exp(2 - inputs @ [2, 0.5, -0.1]))
    marked = is_edge & (random.random(60_000) < 1 / 3)
    weights = fit_weights(inputs, marked, np.ones(60_000), np.zeros(3), labelled=1 / 3)
    np.testing.assert_allclose(weights, [2, 0.5, 0, -2], atol=0.12)
    assert weights[2] == 0
