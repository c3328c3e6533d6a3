"""Adding a pair's neighbourhood to its score, which an inner product of codes cannot express.

The score is a weighted sum of the model's logit and three terms. The four weights come from a
logistic regression on the validation pairs: the model has seen the training edges, and its logit
would look far too reliable there.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from edgenoise.study.data.dataset import Array
from edgenoise.study.training.heuristics import neighbour_scores

FOLDS = 4


class Blend(NamedTuple):
    weights: Array  # (4,): the logit's, then each term's
    val: Array
    test: Array


def structural_terms(graph: csr_array, pairs: Array) -> Array:
    """(pairs, 3) from (2, pairs): common neighbours, resource allocation and degree, compressed."""
    scores, sizes = neighbour_scores(graph, pairs), np.log1p(np.diff(graph.indptr))
    shared = np.log1p(scores["common_neighbours"]), np.sqrt(scores["resource_allocation"])
    return np.stack([*shared, sizes[pairs].sum(0)], 1)


def structural_block(graph: csr_array, rows: slice, weights: Array) -> Array:
    """The weighted terms of these nodes against all nodes."""
    degrees = np.diff(graph.indptr)
    common = graph[rows] @ graph
    allocated = graph[rows] @ diags_array(1 / degrees.clip(1)) @ graph
    shared = weights[1] * common.log1p() + weights[2] * allocated.sqrt()
    sizes = (weights[3] * np.log1p(degrees)).astype(np.float32)
    block: Array = shared.astype(np.float32).toarray()
    block += sizes[rows, None]
    block += sizes
    return block


def blended(val: Array, test: Array, val_terms: Array, test_terms: Array) -> Blend:
    """The logits are (2, pairs), and the terms (2, pairs, 3).

    A validation pair is scored by weights that were fitted without it, or adding the terms would
    always look like a gain.
    """
    inputs = np.dstack([val, val_terms])
    weights = _fitted(inputs)
    scores = inputs @ weights
    for fold in range(FOLDS if val.shape[1] >= FOLDS else 0):
        is_out = np.arange(val.shape[1]) % FOLDS == fold
        own = _fitted(inputs[:, ~is_out])
        scores[:, is_out] = (inputs[:, is_out] - inputs[:, ~is_out].mean((0, 1))) @ own
    return Blend(weights, scores, np.dstack([test, test_terms]) @ weights)


def _fitted(inputs: Array) -> Array:
    from sklearn.linear_model import LogisticRegression  # takes a second to import

    rows = inputs.reshape(-1, inputs.shape[2])
    spread = np.where(rows.std(0) > 0, rows.std(0), 1)
    labels = np.repeat([1, 0], inputs.shape[1])
    regression = LogisticRegression(solver="newton-cholesky").fit(
        (rows - rows.mean(0)) / spread, labels
    )
    return np.asarray(regression.coef_[0] / spread)
