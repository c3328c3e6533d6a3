"""Weighing scores against each other on held-out edges, and turning them into log odds.

The autoencoder has seen the training edges, so its logit would look far too reliable there.
"""

import numpy as np
from scipy.special import expit

from edgenoise.models.ops.matrices import Array


def fit_weights(
    inputs: Array,
    is_edge: Array,
    counts: Array,
    start: Array,
    labelled: float = 1.0,
    prior: float = 2.0,
) -> Array:
    """Weights, none below 0, for `inputs` (pairs, scores), and then a bias.

    Each pair stands for `counts` of its like. Only the share `labelled` of the missing edges are
    marked in `is_edge`, and the rest pass for non-edges (Elkan and Noto, 2008). `prior` is the
    precision of a pull towards `start`, which decides where held-out edges are few.
    """
    from scipy.optimize import minimize  # takes a tenth of a second to import

    centre = inputs[is_edge].mean(0) if is_edge.any() else np.zeros(inputs.shape[1])
    spread = inputs.std(0, dtype=float) + 1e-9
    design = np.column_stack([(inputs - centre) / spread, np.ones(len(inputs))])
    first = np.append(start * spread, start @ centre)
    pull = np.append(np.full(len(start), prior), 1e-3)

    def loss(weights: Array) -> tuple[float, Array]:
        missing = expit(design @ weights).clip(1e-12, 1 - 1e-12)
        marked, away = labelled * missing, weights - first
        value = -counts @ np.log(np.where(is_edge, marked, 1 - marked))
        slopes = counts * (1 - missing) * np.where(is_edge, -1, marked / (1 - marked))
        return value + pull @ away**2 / 2, slopes @ design + pull * away

    bounds = [(0, None)] * len(start) + [(None, None)]
    *weights, bias = minimize(loss, np.append(first[:-1], 0), jac=True, bounds=bounds).x
    return np.append(weights / spread, bias - (weights / spread) @ centre)
