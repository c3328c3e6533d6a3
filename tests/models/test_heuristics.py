import networkx as nx
import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import cosine_similarity

from edgenoise.models.links.sided_heuristics import heuristics_for
from support import dense_adjacency, graph_of, random_edges, small_graph

DATASET = small_graph()
GRAPH = graph_of(DATASET)


def expected_scores():
    network = nx.empty_graph(60)
    network.add_edges_from(DATASET.edges.T.tolist())
    a = dense_adjacency(DATASET.edges, 60).numpy()
    degrees, pairs = a.sum(0), [(i, j) for i in range(60) for j in range(60) if i != j]

    def matrix(triples):
        scores = np.zeros((60, 60))
        for i, j, score in triples:
            scores[i, j] = score
        return scores

    walk = 0.8 * a / degrees[:, None]
    looped = (a + np.eye(60)) / np.sqrt(np.outer(degrees + 1, degrees + 1))
    return {
        "common_neighbours": matrix((*p, len(nx.common_neighbors(network, *p))) for p in pairs),
        "adamic_adar": matrix(nx.adamic_adar_index(network, pairs)),
        "resource_allocation": matrix(nx.resource_allocation_index(network, pairs)),
        "degree_product": matrix(nx.preferential_attachment(network, pairs)),
        "three_steps": a @ (a / np.sqrt(np.outer(degrees, degrees))) @ a,
        "pagerank": a @ sum(np.linalg.matrix_power(walk, k) for k in range(8)),
        "feature_cosine": cosine_similarity(DATASET.features),
        "smoothed_cosine": cosine_similarity(
            looped @ TfidfTransformer().fit_transform(DATASET.features).toarray()
        ),
    }


def test_each_equals_networkxs_or_its_formula_for_pairs_and_for_rows(monkeypatch):
    monkeypatch.setattr("edgenoise.models.links.ranking.BLOCK_VALUES", 1)
    expected, heuristics = expected_scores(), heuristics_for(GRAPH)
    ends, rows = random_edges(60, 300, seed=5), np.array([3, 4, 41])
    assert heuristics.keys() == expected.keys()
    for name, scores in expected.items():
        np.testing.assert_allclose(heuristics[name].pairs(ends), scores[tuple(ends)], 1e-5, 1e-6)
        others = np.arange(60) != rows[:, None]
        block = heuristics[name].block(rows).numpy()
        np.testing.assert_allclose(block[others], scores[rows][others], 1e-5, 1e-6)
