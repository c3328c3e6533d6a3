"""Weighing a model's logit against terms that it cannot express, such as common neighbours.

The weights come from a logistic regression on the validation pairs: the model has seen the training
edges, and its logit would look far too reliable there.
"""

from typing import NamedTuple

import numpy as np

from edgenoise.study.data.dataset import Array

FOLDS = 4


class Blend(NamedTuple):
    weights: Array  # the logit's, then each term's
    val: Array
    test: Array


def blended(val: Array, test: Array, val_terms: Array, test_terms: Array) -> Blend:
    """The logits are (2, pairs), and the terms (2, pairs, terms).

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
    weights: Array = regression.coef_[0] / spread
    if weights[0] < 0 and rows[:, 0].any():  # on few pairs, chance can turn the model upside down
        return _fitted(np.dstack([np.zeros_like(inputs[:, :, 0]), inputs[:, :, 1:]]))
    return weights
