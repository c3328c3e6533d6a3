"""Why a pair may be a link, in words."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse import diags_array

from edgenoise.models.links.graph import Graph
from edgenoise.models.links.heuristics import Cosine, common_neighbours
from edgenoise.models.links.sided_heuristics import ReverseEdge
from edgenoise.models.ops.matrices import Array

NAMED_NEIGHBOURS = 3
HUB_EDGES = 1000


def reasons(graph: Graph, ends: Array, ids: pd.Index) -> list[str]:
    """What speaks for each pair, from the graph and the features."""
    if graph.undirected:
        is_reversed = ReverseEdge(graph).pairs(ends) if ends.size else np.zeros(0)
        others = reasons(graph.undirected, ends % graph.undirected.nodes, ids)
        return [
            "the reverse edge exists; " * bool(r) + text
            for r, text in zip(is_reversed, others, strict=True)
        ]
    pair, neighbour = common_neighbours(graph, ends)
    order = np.lexsort((graph.degrees[neighbour], pair))  # a rare neighbour says most
    starts, names = (
        np.searchsorted(pair[order], np.arange(ends.shape[1] + 1)),
        ids.to_numpy()[neighbour[order]],
    )
    paths, is_far = np.zeros(ends.shape[1], int), np.diff(starts) == 0
    paths[is_far] = three_step_paths(graph, ends[:, is_far])
    cosines = np.zeros(len(paths))
    if graph.features.are_given:
        cosines = Cosine(graph, graph.features.tfidf).pairs(ends)

    def sentence(index: int, shared: Array) -> str:
        parts = []
        if len(shared):
            more = ", …" * (len(shared) > NAMED_NEIGHBOURS)
            parts.append(
                f"{_counted(len(shared), 'shared neighbour')}: "
                f"{', '.join(shared[:NAMED_NEIGHBOURS])}{more}"
            )
        elif paths[index]:
            parts.append(f"{_counted(paths[index], 'path')} of three steps")
        if cosines[index] >= 0.1:
            parts.append(f"alike features (cosine {cosines[index]:.2f})")
        source, target = graph.degrees[ends[:, index]]
        return "; ".join(parts) or f"no short path; {source:,} and {_counted(target, 'known link')}"

    return [sentence(i, names[a:b]) for i, (a, b) in enumerate(pairwise(starts))]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def three_step_paths(graph: Graph, ends: Array) -> Array:
    """How many join each pair, apart from those through hubs."""
    ordinary = graph.matrix @ diags_array((graph.degrees <= HUB_EDGES).astype(np.float32))
    ordinary.eliminate_zeros()
    chunks = np.array_split(ends, 1 + ends.shape[1] // 1024, axis=1)
    counts = [(ordinary[a] @ ordinary).multiply(ordinary[b]).sum(1) for a, b in chunks]
    return np.concatenate(counts).astype(int)
