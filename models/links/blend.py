"""Weighing a model's logit against terms that it cannot express, such as common neighbours.

The weights come from a logistic regression on the validation pairs: the model has seen the training
edges, and its logit would look far too reliable there.
"""

import numpy as np

from edgenoise.models.ops.matrices import Array

FOLDS = 4


def fit_blend(inputs: Array) -> tuple[Array, Array]:
    """The weights, and the pairs' scores, from (2, pairs, 1 + terms): edges, then non-edges.

    Each pair is scored by weights that were fitted without it, or adding the terms would always
    look like a gain.
    """
    weights, pairs = _fitted(inputs), inputs.shape[1]
    scores = inputs @ weights
    for fold in range(FOLDS if pairs >= FOLDS else 0):
        is_out = np.arange(pairs) % FOLDS == fold
        own = _fitted(inputs[:, ~is_out])
        scores[:, is_out] = (inputs[:, is_out] - inputs[:, ~is_out].mean((0, 1))) @ own
    return weights, scores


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
