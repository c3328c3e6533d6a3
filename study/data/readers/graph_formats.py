"""A graph from any source. Another file format is one function and one line in `READERS`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import numbered
from edgenoise.study.data.readers import networkx_formats
from edgenoise.study.data.readers.adjacency_tables import graph_from_adjacency_table
from edgenoise.study.data.readers.arrays import as_array, as_floats, read_arrays
from edgenoise.study.data.readers.edge_lists import graph_from_edge_list, pair_columns
from edgenoise.study.data.readers.graphs import ListedGraph
from edgenoise.study.data.readers.pajek import is_pajek, read_pajek
from edgenoise.study.data.readers.sif import read_sif
from edgenoise.study.data.readers.sources import (
    chosen_part,
    reading,
    suffix_of,
)
from edgenoise.study.data.readers.tables import BINARY_TABLES, Table, read_table, with_index
from edgenoise.study.errors import InputError

FEATURE_NAMES = ("attr", "attributes", "features", "node_features", "x")


def read_graph(path: Path, data: Data, nodes: pd.Index | None) -> ListedGraph:
    reader = READERS.get(suffix_of(path))
    if reader is None and suffix_of(path) not in BINARY_TABLES and is_pajek(path):
        reader = read_pajek
    if reader:
        with reading(path):
            return reader(path, data)
    return graph_from_table(read_table(path, "edges", data.part), data, nodes)


def graph_from_table(table: Table, data: Data, nodes: pd.Index | None) -> ListedGraph:
    matrix = None if data.source else graph_from_adjacency_table(table, data)
    return matrix or graph_from_edge_list(table, data, nodes)


def graph_from_array(array: Any, origin: str, data: Data) -> ListedGraph:
    if sparse.issparse(array):
        return ListedGraph.from_matrix(array, origin)
    is_square = array.ndim == 2 and array.shape[0] == array.shape[1]
    if (array.ndim == 2 and min(array.shape) > 3) or (is_square and np.isin(array, (0, 1)).all()):
        return ListedGraph.from_matrix(as_floats(array, origin), origin)
    if (columns := pair_columns(array, widths=(2, 3))) is None:
        raise InputError(f"{origin} has shape {array.shape}. Give a matrix, or pairs of nodes.")
    named = columns.set_axis(["source", "target", "weight"][: columns.shape[1]], axis=1)
    return graph_from_edge_list(Table.of(named, origin), data)


def _matrix_market(path: Path, data: Data) -> ListedGraph:
    graph = ListedGraph.from_matrix(read_arrays(path)["matrix"], path.name)
    graph.ids = [str(int(node) + 1) for node in graph.ids]  # as the file counts them
    return graph


def _array_file(path: Path, data: Data) -> ListedGraph:
    arrays = read_arrays(path)
    features = next((a for name, a in arrays.items() if name.lower() in FEATURE_NAMES), None)
    tables = {name: a for name, a in arrays.items() if a.ndim == 2}
    others = {name: a for name, a in tables.items() if a is not features} or tables
    square = {name: a for name, a in others.items() if a.shape[0] == a.shape[1] > 1}
    pairs, triples = ({name: a for name, a in others.items() if n in a.shape} for n in (2, 3))
    asked = {name: a for name, a in tables.items() if name.lower() == str(data.part).lower()}
    array = chosen_part(asked or square or pairs or triples or others, "edges", data.part, path)
    graph = graph_from_array(array, path.name, data)
    graph.features = None if features is array else features
    return graph


READERS: dict[str, Callable[[Path, Data], ListedGraph]] = {
    ".adjlist": networkx_formats.read_adjacency_list,
    ".gexf": networkx_formats.read_gexf,
    ".gml": networkx_formats.read_gml,
    ".graphml": networkx_formats.read_graphml,
    ".json": networkx_formats.read_node_link,
    ".mat": _array_file,
    ".mtx": _matrix_market,
    ".npy": _array_file,
    ".npz": _array_file,
    ".sif": read_sif,
}


def graph_from(source: Any, key: str, data: Data, nodes: pd.Index | None = None) -> ListedGraph:
    """From a path or a Python object. `key` is what messages call an object.

    `nodes` help to read a few more edges of a graph that is known.
    """
    # PyG and NetworkX are recognised by their attributes: importing PyG takes seconds.
    if isinstance(source, Path):
        return read_graph(source, data, nodes)
    if isinstance(source, pd.DataFrame):
        is_matrix = len(source) == source.shape[1] > 3 and set(source.index) == set(source.columns)
        if is_matrix:
            matrix = as_floats(source.loc[source.columns].fillna(0).to_numpy(), key)
            return ListedGraph.from_matrix(matrix, key, list(map(str, source.columns)))
        # An index of numbers without a name is only what filtering the rows left behind.
        has_ids = any(source.index.names) or source.index.dtype.kind not in "iu"
        has_ids |= set(map(str, source.index[:1000])) == set(map(str, source.columns))
        return graph_from_table(
            Table.of(with_index(source) if has_ids else source, key), data, nodes
        )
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
        return networkx_formats.graph_from_networkx(source, key, data)
    if (array := as_array(source)).ndim == 0:
        raise InputError(
            f"{key} is a {type(source).__name__}, which holds no graph. Pass a path, a DataFrame, "
            "an array of pairs, an adjacency matrix, a NetworkX graph or a PyG Data."
        )
    return graph_from_array(array, key, data)
