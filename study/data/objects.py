"""Graphs and features that are passed from Python."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from edgenoise.study.data.cells import as_text
from edgenoise.study.data.dataset import numbered
from edgenoise.study.data.edge_lists import graph_from_frame
from edgenoise.study.data.graphs import ListedGraph
from edgenoise.study.data.node_features import ListedFeatures
from edgenoise.study.errors import InputError


def graph_from_object(given: Any, origin: str) -> ListedGraph:
    # PyG and NetworkX are recognised by their attributes: importing PyG takes seconds.
    if isinstance(given, pd.DataFrame):
        return graph_from_frame(given, origin)
    if hasattr(given, "edge_index"):
        sources, targets = given.edge_index.cpu().numpy()
        features = None if given.x is None else _matrix(given.x)
        return ListedGraph(numbered(given.num_nodes), sources, targets, features)
    if hasattr(given, "adjacency"):
        return from_networkx(given, origin)
    if sparse.issparse(given):
        return ListedGraph.from_matrix(given, origin)
    pairs = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
    if pairs.ndim == 2 and pairs.shape[0] == pairs.shape[1] > 2:
        return ListedGraph.from_matrix(pairs.astype(float), origin)
    if pairs.ndim == 2 and 2 in pairs.shape:
        return graph_from_frame(pd.DataFrame(pairs if pairs.shape[1] == 2 else pairs.T), origin)
    raise InputError(
        f"{origin} is a {type(given).__name__} that holds no graph. Pass a path, a DataFrame or "
        "array of edges, an adjacency matrix, a NetworkX graph or a PyG Data."
    )


def from_networkx(graph: Any, origin: str) -> ListedGraph:
    ids = list(map(str, graph))
    if len(set(ids)) < len(ids):
        raise InputError(
            f"{origin} has nodes that are written alike, such as 1 and '1'. Rename one."
        )
    position = {node: index for index, node in enumerate(graph)}
    ends = np.array([(position[a], position[b]) for a, b in graph.edges()], np.int64).reshape(-1, 2)
    return ListedGraph(ids, *ends.T)


def features_from_object(given: Any, origin: str) -> ListedFeatures:
    if isinstance(given, pd.DataFrame):
        return ListedFeatures(as_text(given.index.to_series()).tolist(), _matrix(given))
    return ListedFeatures(None, _matrix(given))


def _matrix(values: Any) -> Any:
    if hasattr(values, "to_sparse_coo"):  # a tensor, dense or sparse
        entries = values.detach().cpu().to_sparse_coo().coalesce()
        places = tuple(entries.indices().numpy())
        return sparse.coo_array((entries.values().float().numpy(), places), shape=entries.shape)
    return values if sparse.issparse(values) else np.asarray(values, np.float32)
