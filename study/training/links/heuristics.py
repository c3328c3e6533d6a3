"""Link predictors that need no training: the baselines a model has to beat."""

import numpy as np
from scipy.sparse import csr_array

from edgenoise.study.data.dataset import Array

PAIRS_AT_ONCE = 1 << 14  # bounds the memory of the gathered neighbour and feature rows


def heuristic_scores(
    graph: csr_array, features: csr_array | None, pairs: Array
) -> dict[str, Array]:
    """Scores for `pairs` (2, m), from the training graph and the features alone."""
    scores = neighbour_scores(graph, pairs)
    if features is not None:
        scores["feature_cosine"] = cosines(features, pairs)
    # Equal sums taken in another order differ in their last bits, and must still tie.
    return {name: values.astype(np.float32) for name, values in scores.items()}


def cosines(features: csr_array, pairs: Array) -> Array:
    precise = features.astype(np.float64)
    norms = np.sqrt(precise.multiply(precise).sum(1))
    dots = np.concatenate([precise[a].multiply(precise[b]).sum(1) for a, b in chunks(pairs)])
    return np.asarray(dots / np.maximum(norms[pairs].prod(0), np.finfo(float).tiny))


def neighbour_scores(graph: csr_array, pairs: Array) -> dict[str, Array]:
    parts = [_shared_neighbours(graph, chunk) for chunk in chunks(pairs)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def chunks(pairs: Array) -> list[Array]:
    return np.array_split(pairs, -(-pairs.shape[1] // PAIRS_AT_ONCE), axis=1)


def _shared_neighbours(graph: csr_array, pairs: Array) -> dict[str, Array]:
    """Walks the neighbours of each pair's smaller end, so that a hub costs nothing."""
    degrees = np.diff(graph.indptr)
    small, large = np.where(degrees[pairs[0]] <= degrees[pairs[1]], pairs, pairs[::-1])
    pair, neighbour = graph[small].tocoo().coords
    shared = graph[large[pair], neighbour] != 0 if len(pair) else np.zeros(0, bool)
    pair, degree = pair[shared], degrees[neighbour[shared]]
    weights = {
        "common_neighbours": None,
        "adamic_adar": 1 / np.log(degree.clip(2)),  # less only where a node is paired with itself
        "resource_allocation": 1 / degree,
    }
    return {name: np.bincount(pair, weight, len(small)) for name, weight in weights.items()}
