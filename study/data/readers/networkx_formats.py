"""NetworkX's graphs, and the formats that it parses."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.graphs import ListedGraph
from edgenoise.study.data.readers.size_limits import check_file_size
from edgenoise.study.data.readers.sources import (
    open_bytes,
    read_json,
    read_text,
)
from edgenoise.study.data.readers.values import as_text, times_in
from edgenoise.study.errors import InputError

_GEXF = b"http://www.gexf.net/1.2draft"


def graph_from_networkx(graph: Any, origin: str, data: Data) -> ListedGraph:
    position = {node: index for index, node in enumerate(graph)}
    ends = np.array([(position[a], position[b]) for a, b in graph.edges()], int).reshape(-1, 2)

    def attribute(name: str, default: int | None = None) -> pd.Series:
        values = pd.Series([value for *_, value in graph.edges(data=name)])
        if name in (data.weight, data.time) and values.isna().all():
            raise InputError(f"{origin} has no edge attribute {name!r}. Check its name.")
        return values if default is None else values.fillna(default)

    weights = pd.to_numeric(attribute(data.weight or "weight", 1), errors="coerce").to_numpy(float)
    times = times_in(as_text(attribute(data.time)), origin) if data.time else None
    listed = ListedGraph(list(map(str, graph)), ends[:, 0], ends[:, 1], weights, times)
    listed.declares = "direction" if graph.is_directed() else None
    sides = np.array([str(side) for _, side in graph.nodes(data="bipartite")])
    if set(sides) == {"0", "1"} and (sides[ends[:, 0]] != sides[ends[:, 1]]).all():
        listed.sources, listed.targets = np.where(sides[ends[:, :1]] == "0", ends, ends[:, ::-1]).T
        listed.declares = "two sides"
    return listed


def read_graphml(path: Path, data: Data) -> ListedGraph:
    import networkx

    parsed = networkx.read_graphml(io.BytesIO(_read_xml(path)), force_multigraph=True)
    graph = graph_from_networkx(parsed, path.name, data)
    is_made_up = all(re.fullmatch(r"n\d+", node) for node in graph.ids)  # as igraph does
    return _named_by("name", parsed, graph) if is_made_up else graph


def read_gexf(path: Path, data: Data) -> ListedGraph:
    import networkx

    # Gephi's versions differ in their namespaces, and in drawing details that are not read here.
    xml = re.sub(rb"https?://(?:www\.)?gexf\.net/1\.\d(?:draft)?(?=[\"'])", _GEXF, _read_xml(path))
    xml = re.sub(rb"(<edge\s[^>]*?)\stype=([\"'])\w+\2", rb"\1", xml)  # directions may be mixed
    return graph_from_networkx(networkx.read_gexf(io.BytesIO(xml)), path.name, data)


def read_adjacency_list(path: Path, data: Data) -> ListedGraph:
    """A line for each node, with its neighbours after it. A colon may follow the node."""
    import networkx

    # NetworkX would cut `#tag` off as a comment, and takes only one separator.
    text = re.sub(r"(?m)^#(?:[ #].*)?$|^#.*(?=\n# GMT)", "", read_text(path))
    text = re.sub(
        r"(?m)^([^\s,]+):(?=\s|$)",
        r"\1\t" if "\t" in text else r"\1," if "," in text else r"\1",
        text,
    )
    separator = next((mark for mark in "\t," if mark in text), None)
    rows = (
        [cell.strip() for cell in line.split(separator) if cell.strip()]
        for line in text.split("\n")
    )
    lines = ["\n".join(row) for row in rows if row]
    parsed = networkx.parse_adjlist(lines, "\0", "\n", create_using=networkx.MultiDiGraph)
    return ListedGraph.from_neighbours(parsed.adj)


def read_gml(path: Path, data: Data) -> ListedGraph:
    import networkx

    # NetworkX refuses a repeated edge unless the file declares that it may have some.
    text = re.sub(r"\bmultigraph\s+[01]\b", "", read_text(path))
    parsed = networkx.parse_gml(
        re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1), "id"
    )
    return _named_by("label", parsed, graph_from_networkx(parsed, path.name, data))


def read_node_link(path: Path, data: Data) -> ListedGraph:
    """As NetworkX and D3 write it."""
    import networkx

    document = read_json(path)
    parts = document if isinstance(document, dict) else {}
    key = "links" if "links" in parts else "edges"
    nodes, edges = parts.get("nodes"), parts.get(key)
    has_ends = isinstance(edges, list) and all({"source", "target"} <= set(e) for e in edges)
    if not isinstance(nodes, list) or not has_ends:
        raise InputError(
            f'{path.name} is not node-link JSON: a list of "nodes", and a list of "edges" or '
            '"links" that each have a "source" and a "target". Save the edges as a CSV table.'
        )
    parsed = networkx.node_link_graph(parts | {"multigraph": True}, edges=key)
    if len(parsed) > len(nodes):
        raise InputError(
            f"{path.name} has an edge to {list(parsed)[-1]!r}, which is no node's id. "
            'Give each node the "id" that its edges use.'
        )
    graph = graph_from_networkx(parsed, path.name, data)
    return graph if all("id" in node for node in nodes) else _named_by("name", parsed, graph)


def _read_xml(path: Path) -> bytes:
    check_file_size(path)
    with open_bytes(path) as file:
        return file.read()


def _named_by(attribute: str, parsed: Any, graph: ListedGraph) -> ListedGraph:
    labels = [label for _, label in parsed.nodes(data=attribute)]
    if None not in labels and len(set(map(str, labels))) == len(labels):
        graph.ids = list(map(str, labels))
    return graph
