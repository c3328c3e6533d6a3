"""The baselines that a Graph-CAE has to beat."""

import numpy as np
import torch
from sklearn.decomposition import PCA

from edgenoise.study.data.dataset import Array
from edgenoise.study.training.signals.samples import Readings, error_sums


def linear_baselines(readings: Readings, code_size: int) -> dict[str, Array]:
    """One seed's test errors under PCA of the code's size, and under the training mean."""
    scaling, test = readings.scaling, readings.at(readings.test)
    fitted, given = (
        scaling.inputs(part)[0].transpose(0, 1).flatten(1).numpy()
        for part in (readings.at(readings.train), test)
    )
    pca = PCA(min(code_size, *fitted.shape), random_state=0).fit(fitted)

    def errors(guesses: Array) -> Array:
        outputs = torch.tensor(guesses).view(len(given), test.size(1), -1).transpose(0, 1)
        return error_sums(test, scaling.readings(outputs))[0].numpy()

    return {
        "pca": errors(pca.inverse_transform(pca.transform(given))),
        "mean": errors(np.broadcast_to(pca.mean_, given.shape)),
    }
