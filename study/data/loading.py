"""From a study's `data` section to its data set. A source is a file or a Python object."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.arrays import ARRAY_SUFFIXES, as_array, as_floats, read_arrays
from edgenoise.study.data.dataset import Dataset, numbered
from edgenoise.study.data.feature_tables import features_from_table
from edgenoise.study.data.graph_formats import (
    graph_from_array,
    graph_from_networkx,
    graph_from_table,
    read_graph,
)
from edgenoise.study.data.graphs import ListedGraph
from edgenoise.study.data.held_out import with_held_out
from edgenoise.study.data.named import NAMED
from edgenoise.study.data.node_features import ListedFeatures, read_musae, with_features
from edgenoise.study.data.node_signals import with_signals
from edgenoise.study.data.signal_tables import read_signals
from edgenoise.study.data.sources import chosen_part, suffix_of
from edgenoise.study.data.tables import Table, read_table, with_index
from edgenoise.study.errors import InputError


def load_dataset(data: Data, objects: Mapping[str, Any]) -> Dataset:
    """`objects` holds what was passed from Python, by key."""
    if data.name:
        return NAMED[data.name]()
    for key, name in missing_sources(data, objects).items():
        if name == IN_MEMORY:
            raise InputError(f"{key} was passed from Python. Pass it again, or give a file.")
        raise InputError(f"{key}: there is no file {name}. Check the path.")
    given = {k: objects[k] if v == IN_MEMORY else Path(v) for k, v in _sources(data).items()}

    def simple_graph(key: str) -> tuple[ListedGraph, Dataset]:
        listed = _graph(given[key], key, data)
        if data.time and listed.times is None:
            raise InputError(f"data.time is set, but {key} has no columns. Give an edge list.")
        return listed, listed.simplified(weighted=data.has_signals, origin=_origin(given[key], key))

    graph, dataset = simple_graph("data.edges")
    if data.signals:
        signals = read_signals(given["data.signals"], dataset.ids, "data.signals", data.part)
        return with_signals(dataset, signals, graph_has_names=graph.has_names)
    if data.val_edges or data.test_edges:
        keys = ("data.val_edges", "data.test_edges")
        dataset = with_held_out(
            dataset, *(simple_graph(k)[1] if k in given else None for k in keys)
        )
    if data.features:
        source = given["data.features"]
        features = _features(source, dataset.ids, data)
        return with_features(dataset, features, _origin(source, "data.features"))
    if graph.features is not None:
        features = ListedFeatures(None, graph.features)
        return with_features(dataset, features, _origin(given["data.edges"], "data.edges"))
    return dataset


def missing_sources(data: Data, objects: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: source
        for key, source in _sources(data).items()
        if not (key in objects if source == IN_MEMORY else Path(source).is_file())
    }


def _sources(data: Data) -> dict[str, str]:
    return {f"data.{name}": getattr(data, name) for name in Data.FILES if getattr(data, name)}


def _origin(source: Any, key: str) -> str:
    return source.name if isinstance(source, Path) else key


def _graph(source: Any, key: str, data: Data) -> ListedGraph:
    # PyG and NetworkX are recognised by their attributes: importing PyG takes seconds.
    if isinstance(source, Path):
        return read_graph(source, data)
    if isinstance(source, pd.DataFrame):
        is_matrix = len(source) == source.shape[1] > 3 and set(source.index) == set(source.columns)
        if is_matrix:
            matrix = as_floats(source.loc[source.columns].fillna(0).to_numpy(), key)
            return ListedGraph.from_matrix(matrix, key, list(map(str, source.columns)))
        # An index of numbers without a name is only what filtering the rows left behind.
        has_ids = any(source.index.names) or source.index.dtype.kind not in "iu"
        has_ids |= set(map(str, source.index[:1000])) == set(map(str, source.columns))
        return graph_from_table(Table.of(with_index(source) if has_ids else source, key), data)
    if getattr(source, "edge_index", None) is not None:
        x, weights = (getattr(source, name, None) for name in ("x", "edge_weight"))
        graph = ListedGraph(numbered(source.num_nodes), *as_array(source.edge_index))
        if graph.sources.size and max(graph.sources.max(), graph.targets.max()) >= len(graph.ids):
            raise InputError(f"{key} has an edge to a node beyond its num_nodes. Correct that.")
        return replace(
            graph,
            has_names=False,
            features=None if x is None else as_array(x),
            weights=None if weights is None else as_array(weights),
        )
    if hasattr(source, "adjacency"):
        return graph_from_networkx(source, key, data)
    if (array := as_array(source)).ndim == 0:
        raise InputError(
            f"{key} is a {type(source).__name__}, which holds no graph. Pass a path, a DataFrame, "
            "an array of pairs, an adjacency matrix, a NetworkX graph or a PyG Data."
        )
    return graph_from_array(array, key, data)


def _features(source: Any, nodes: list[str], data: Data) -> ListedFeatures:
    if isinstance(source, Mapping):
        source = pd.DataFrame(list(source.values()), pd.Index(list(source)))
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = with_index(pd.DataFrame(source))
        if frame.shape == pd.DataFrame(source).shape and not data.id:  # row numbers may be the ids
            frame = frame.reset_index(names="", allow_duplicates=True)
        return features_from_table(Table.of(frame, "data.features"), nodes, data)
    if not isinstance(source, Path):
        return ListedFeatures(None, as_floats(as_array(source), "data.features"))
    if suffix_of(source) == ".json":
        return read_musae(source)
    if suffix_of(source) in ARRAY_SUFFIXES:
        tables = {name: a for name, a in read_arrays(source).items() if np.ndim(a) == 2}
        return ListedFeatures(None, chosen_part(tables, "features", data.part, source))
    table = read_table(source, "features", data.part)
    if suffix_of(source) == ".content":  # LINQS ends each row with the node's class
        table = table._replace(cells=table.cells.iloc[:, :-1])
    return features_from_table(table, nodes, data)
