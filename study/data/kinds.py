"""Whether a listed graph is undirected, two-sided or directed, and its edges as that kind."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.noise.pairs import pack, pack_unordered
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import LinkData, numbered
from edgenoise.study.data.readers.edge_ends import named_ends
from edgenoise.study.data.readers.graphs import ListedGraph, SimpleGraph
from edgenoise.study.errors import InputError

FEWEST_EDGES = 20  # fewer may keep their columns apart by chance
_ID_WORDS = re.compile(r"[\W_\d]|(id|idx|index|number|no|name|key)s?$")


def link_graph(listed: ListedGraph, data: Data, origin: str) -> LinkData:
    if data.directed and listed.rows is None:
        return _directed(listed, origin)
    if data.directed:
        raise InputError(
            f"{origin} has two sides, so all its edges run one way. Remove data.directed."
        )
    reason = "data.bipartite is true" if data.bipartite else None
    if data.bipartite is None:
        reason = _evidence_of_two_sides(listed, origin)
    if reason:
        return _two_sided(listed, origin, reason)
    graph = listed.simplified(weighted=False, origin=origin)
    notes = (*graph.notes, *_undirected_notes(listed, is_settled=data.bipartite is False))
    return LinkData(graph.ids, graph.edges, times=graph.times, notes=notes)


def _evidence_of_two_sides(listed: ListedGraph, origin: str) -> str | None:
    """Where equal numbers may or may not be one thing, the user is asked."""
    if listed.declares == "two sides":
        return "the file says so" if listed.rows is None else "its rows and columns differ"
    if listed.headers is None or len(listed.sources) < FEWEST_EDGES:
        return None
    columns = [np.flatnonzero(np.bincount(each)) for each in (listed.sources, listed.targets)]
    if not np.isin(columns[0], columns[1]).any():
        return "its two columns share no id" if min(map(len, columns)) > 1 else None
    if listed.declares or not _is_numbered(listed):
        return None
    first, second = (_ID_WORDS.sub("", name.lower()) for name in listed.headers)
    if first != second and len(first + second) > 2 and not named_ends(listed.headers):
        doubt = f"{listed.headers[0]} and {listed.headers[1]} share numbers"
    elif not first + second and _count_separately(listed, columns):
        doubt = "each column counts its own run of numbers"
    else:
        return None
    raise InputError(
        f"{origin}: {doubt}. Set data.bipartite=true if they number different things, such as "
        "users and films, or data.bipartite=false if equal numbers are one node."
    )


def _is_numbered(listed: ListedGraph) -> bool:
    return bool(listed.ids) and listed.ids[0].isdecimal() and listed.ids[-1].isdecimal()


def _count_separately(listed: ListedGraph, columns: list[Array]) -> bool:
    """Both start at the beginning and have few gaps, but one ends well before the other."""
    short, long = sorted(int(each[-1]) + 1 for each in columns)
    is_full = all(len(each) > 0.9 * (each[-1] + 1) for each in columns)
    is_rising = listed.sources <= listed.targets
    is_sorted = is_rising.all() or (listed.sources >= listed.targets).all()
    return is_full and short < 0.85 * long and not is_sorted and _mutual_share(listed) < 0.2


def _mutual_share(listed: ListedGraph) -> float:
    """Of the distinct edges without loops, as listed."""
    is_edge = listed.sources != listed.targets
    if listed.weights is not None:
        is_edge &= listed.weights != 0
    sources, targets = (each[is_edge].astype(np.int64) for each in (listed.sources, listed.targets))
    ordered, unordered = (
        np.count_nonzero(np.diff(np.sort(pairs), prepend=-1))
        for pairs in (pack(sources, targets), pack_unordered(sources, targets))
    )
    return 2 * int(ordered - unordered) / max(int(ordered), 1)


def _undirected_notes(listed: ListedGraph, *, is_settled: bool) -> Iterator[str]:
    if listed.declares == "direction":
        yield "read as undirected, though it declares a direction: data.directed=true keeps that"
    elif 0 < _mutual_share(listed) < 1:
        yield (
            "read as undirected, with one-way and mutual edges: data.directed=true tells them apart"
        )
    if listed.headers == ("", "") and _is_numbered(listed) and not is_settled:
        yield "equal numbers in both columns read as one node: data.bipartite=true keeps them apart"


def _two_sided(listed: ListedGraph, origin: str, reason: str) -> LinkData:
    ids = np.array(listed.ids, object)
    if listed.is_matrix:  # a row or a column without entries is a node too
        sources = np.arange(listed.rows or len(ids))
        targets = np.arange(listed.rows or 0, len(ids))
    else:
        sources, targets = np.unique(listed.sources), np.unique(listed.targets)
    for side in (pd.Index(ids[sources]), pd.Index(ids[targets])):
        if side.has_duplicates:
            raise InputError(
                f"{origin} has two nodes called {side[side.duplicated()][0]!r}. Rename one."
            )
    ends = sources.searchsorted(listed.sources), targets.searchsorted(listed.targets) + len(sources)
    graph = _between_vertices(listed, *ends, len(sources) + len(targets), origin)
    notes = (f"read as two-sided, since {reason}", *graph.notes)
    return LinkData(
        [*ids[sources], *ids[targets]],
        graph.edges,
        times=graph.times,
        first_target=len(sources),
        notes=notes,
    )


def _directed(listed: ListedGraph, origin: str) -> LinkData:
    nodes = len(listed.simplified(weighted=False, origin=origin).ids)  # which checks the ids
    targets = listed.targets + nodes * (listed.sources != listed.targets)  # a loop stays a loop
    graph = _between_vertices(listed, listed.sources, targets, 2 * nodes, origin)
    return LinkData(listed.ids, graph.edges, times=graph.times, directed=True, notes=graph.notes)


def _between_vertices(
    listed: ListedGraph, sources: Array, targets: Array, count: int, origin: str
) -> SimpleGraph:
    lifted = replace(
        listed, ids=numbered(count), sources=sources, targets=targets, is_matrix=False, rows=None
    )
    graph = lifted.simplified(weighted=False, origin=origin)
    return replace(graph, notes=tuple(note.replace(" or reversed", "") for note in graph.notes))


def with_nodes_of(graph: LinkData, pairs: Sequence[Array]) -> tuple[LinkData, Array]:
    """With the nodes that these (..., 2) ids add, and where each of its own nodes has gone.

    It has no features yet, or gains no node.
    """
    space = graph.space
    sides = (
        [([0], space.sources), ([1], space.targets)]
        if graph.first_target
        else [([0, 1], space.sources)]
    )
    ids = [
        pd.Index(
            [*graph.ids_of(side), *itertools.chain(*(in_id_order(p[..., ends]) for p in pairs))]
        ).unique()
        for ends, side in sides
    ]
    first_target = graph.first_target and len(ids[0])
    larger = replace(graph, ids=[*itertools.chain(*ids)], first_target=first_target)
    moved = np.arange(space.vertices)
    moved[space.targets.start :] += larger.space.targets.start - space.targets.start
    return replace(larger, edges=moved[graph.edges]), moved[: graph.nodes]


def vertices_of(graph: LinkData, pairs: Array) -> Array:
    """From (..., 2) ids of a source and a target that the graph has. A loop is a vertex twice."""
    vertices = np.empty(pairs.shape, np.int64)
    for end, side in enumerate((graph.space.sources, graph.space.targets)):
        codes, names = pd.factorize(pairs[..., end].ravel())
        own = graph.ids_of(side).get_indexer(pd.Index(names.astype(str), dtype=str)) + side.start
        vertices[..., end] = own[codes].reshape(pairs.shape[:-1])
    return np.where(
        (graph.space.twin(vertices[..., :1]) == vertices[..., 1:]), vertices[..., :1], vertices
    )


def in_id_order(pairs: Array) -> Array:
    """The distinct ids, sorted as a graph's are."""
    names = pd.Series(pd.unique(pairs.ravel()).astype(str), dtype=str)
    return np.array(ListedGraph.from_ids(names, names).ids if len(names) else [], object)
