"""The reader of each graph format. Another format is one function and one line in `READERS`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from edgenoise.study.config.trial import Data
from edgenoise.study.data.arrays import read_arrays
from edgenoise.study.data.cells import flattened, is_missing, is_number, numbers_in
from edgenoise.study.data.delimited import read_text
from edgenoise.study.data.edge_lists import counts_rows, graph_from_edge_list
from edgenoise.study.data.graphs import ListedGraph
from edgenoise.study.data.sources import chosen_part, reading, suffix_of
from edgenoise.study.data.tables import Table, read_table
from edgenoise.study.errors import InputError

SMALLEST_MATRIX = 6  # a square table with fewer columns is taken for an edge list


def read_graph(path: Path, data: Data) -> ListedGraph:
    if reader := READERS.get(suffix_of(path)):
        with reading(path):
            return reader(path, data)
    return graph_from_table(read_table(path, "edges", data.part), data)


def graph_from_table(table: Table, data: Data) -> ListedGraph:
    return (not data.source and _adjacency_table(table)) or graph_from_edge_list(table, data)


def graph_from_array(array: Any, origin: str, data: Data) -> ListedGraph:
    if sparse.issparse(array) or (array.ndim == 2 and array.shape[0] == array.shape[1] > 3):
        return ListedGraph.from_matrix(
            array if sparse.issparse(array) else array.astype(float), origin
        )
    if array.ndim != 2 or not {2, 3} & set(array.shape):
        raise InputError(
            f"{origin} has shape {array.shape}. Give a square adjacency matrix, or pairs of nodes."
        )
    columns = pd.DataFrame(array if array.shape[1] in (2, 3) else array.T).infer_objects()
    named = columns.set_axis(["source", "target", "weight"][: columns.shape[1]], axis=1)
    return graph_from_edge_list(Table.of(named, origin), data)


def graph_from_networkx(graph: Any) -> ListedGraph:
    position = {node: index for index, node in enumerate(graph)}
    links = [(position[a], position[b], w) for a, b, w in graph.edges(data="weight", default=1)]
    sources, targets, weights = np.array(links, object).reshape(-1, 3).T
    numbers = pd.to_numeric(pd.Series(weights), errors="coerce").to_numpy(float)
    return ListedGraph(list(map(str, graph)), sources.astype(int), targets.astype(int), numbers)


def _adjacency_table(table: Table) -> ListedGraph | None:
    """A square block of numbers, with or without names above it and beside it."""
    cells, origin = table.cells, table.origin
    height, width = cells.shape
    if width < SMALLEST_MATRIX or height - width not in (0, 1):
        return None
    inner = flattened(cells.iloc[1:, 1:])
    if not (is_number(inner) | is_missing(inner)).all():
        return None
    above, beside = cells.iloc[0].astype(str), cells[0].iloc[1:]
    if height > width:
        is_numbered = counts_rows(above) and above.iloc[0] == "0"
        return _matrix(cells.iloc[1:], None if is_numbered else above.tolist(), origin)
    # R writes no cell above the row names, which moves the header one to the left.
    names = above.iloc[:-1] if above.iloc[-1] == "" and above.iloc[0] != "" else above.iloc[1:]
    if names.is_unique and set(names) == set(beside) and not is_number(above).all():
        order = pd.Index(beside).get_indexer(pd.Index(names))
        return _matrix(cells.iloc[1 + order, 1:], names.tolist(), origin)
    if not (is_number(above) | is_missing(above)).all():
        raise InputError(f"{origin} is square, but its rows and columns name different nodes.")
    return _matrix(cells, None, origin)


def _matrix(cells: pd.DataFrame, ids: list[str] | None, origin: str) -> ListedGraph:
    return ListedGraph.from_matrix(np.nan_to_num(numbers_in(cells, origin)), origin, ids)


def _matrix_market(path: Path, data: Data) -> ListedGraph:
    graph = ListedGraph.from_matrix(read_arrays(path)["matrix"], path.name)
    graph.ids = [str(node + 1) for node in range(len(graph.ids))]  # as the file counts them
    return graph


def _array_file(path: Path, data: Data) -> ListedGraph:
    arrays = read_arrays(path)
    square = {name: a for name, a in arrays.items() if a.ndim == 2 and a.shape[0] == a.shape[1] > 1}
    pairs = {name: a for name, a in arrays.items() if a.ndim == 2 and 2 in a.shape}
    graph = graph_from_array(
        chosen_part(square or pairs, "edges", data.part, path), path.name, data
    )
    for name, array in arrays.items():
        if name.lower() in ("attr", "attributes", "features", "node_features", "x"):
            graph.features = array
    return graph


def _graphml(path: Path, data: Data) -> ListedGraph:
    import networkx

    return graph_from_networkx(networkx.read_graphml(path, force_multigraph=True))


def _gml(path: Path, data: Data) -> ListedGraph:
    import networkx

    # NetworkX refuses a repeated edge unless the file declares that it may have some.
    text = re.sub(r"\bmultigraph\s+[01]\b", "", read_text(path))
    parsed = networkx.parse_gml(
        re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1), "id"
    )
    graph = graph_from_networkx(parsed)
    labels = [label for _, label in parsed.nodes(data="label")]
    if None not in labels and len(set(map(str, labels))) == len(labels):
        graph.ids = list(map(str, labels))
    return graph


READERS: dict[str, Callable[[Path, Data], ListedGraph]] = {
    ".gml": _gml,
    ".graphml": _graphml,
    ".mat": _array_file,
    ".mtx": _matrix_market,
    ".npy": _array_file,
    ".npz": _array_file,
}
