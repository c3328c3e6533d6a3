"""The node features that a link model reads."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from edgenoise.study.data.dataset import Dataset


def input_features(dataset: Dataset, *, tfidf: bool) -> csr_array:
    """Without features each node is its own feature, so the first layer is an embedding table."""
    if dataset.features is None:
        return eye_array(dataset.nodes, dtype=np.float32, format="csr")
    if not tfidf:
        return dataset.features
    if "tfidf" not in dataset.derived:
        weighted = dataset.features.copy()
        holders = np.bincount(weighted.indices, minlength=weighted.shape[1])
        weighted.data *= (1 + np.log((1 + dataset.nodes) / (1 + holders)))[weighted.indices]
        dataset.derived["tfidf"] = unit_rows(weighted)
    features: csr_array = dataset.derived["tfidf"]
    return features


def unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.multiply(matrix).sum(1))
    values = matrix.data / np.repeat(lengths, np.diff(matrix.indptr))
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
