"""What the ranker sees of a pair: its paths, its features and its ends."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.models.links import walks
from edgenoise.models.links.graph import Graph
from edgenoise.models.links.heuristics import common_neighbours
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.pairs import pack
from edgenoise.noise.spaces import PairSpace

WALK_EDGES, SIDED_WALK_EDGES = 4000, 30_000  # in a step. Across sides, a partner is three away.
PAIRS_AT_ONCE = 1 << 19

_DIRECTION_TERMS = 7
# The value from which a term is read on a logarithmic scale.
_UNITS = {"walks": 1e-5, "cosine": 0.05, "likeness": 0.02, "share": 0.01, "clustering": 0.02}


def term_count(space: PairSpace, *, with_features: bool) -> int:
    """From each end."""
    directed = (len(walks.PATH_TERMS) + _DIRECTION_TERMS) * (space.vertices > space.nodes)
    return len(walks.PATH_TERMS) + len(walks.FEATURE_TERMS) * with_features + directed


def pair_terms(graph: Graph, ends: Array, with_features: bool) -> Tensor:
    """(2, pairs, terms) float16: as seen from one end, then from the other.

    The first is the source, or without sides the end with more edges.
    """
    ends = np.stack([ends.max(0), ends.min(0)])
    is_turned = graph.space.has_sides | (graph.degrees[ends[0]] < graph.degrees[ends[1]])
    ends = np.where(is_turned, ends[::-1], ends)
    if graph.undirected is None:
        return _walk_terms(graph, ends, with_features)
    either_way = _walk_terms(graph.undirected, ends % graph.space.nodes, with_features)
    return torch.cat(
        [_walk_terms(graph, ends, False), either_way, _direction_terms(graph, ends)], 2
    )


def _direction_terms(graph: Graph, ends: Array) -> Tensor:
    """For a → b: the reverse edge, the four kinds of path of two steps, and the four degrees."""
    (a_out, b_in), (a_in, b_out) = ends, graph.space.twin(ends)

    def paths(first: Array, second: Array, *, as_twins: bool) -> list[Array]:
        pair, middle = common_neighbours(graph, np.stack([first, second]), as_twins=as_twins)
        shares = 1 / (graph.degrees[middle] + graph.degrees[graph.space.twin(middle)])
        return [np.bincount(pair, weights, len(first)) for weights in (None, 10 * shares)]

    reverse = graph.links(b_out, a_in)
    sides = (
        [reverse, *paths(own, other, as_twins=True), *paths(own, twin, as_twins=False)]
        for own, other, twin in ((a_out, b_in, b_out), (a_in, b_out, b_in))
    )
    degrees = graph.degrees[np.array([[a_out, a_in], [b_out, b_in]])]
    terms = np.concatenate([np.array(list(sides), np.float32), degrees], 1, dtype=np.float32)
    return torch.from_numpy(terms).log1p_().mT.half()


def _walk_terms(graph: Graph, ends: Array, with_features: bool) -> Tensor:
    pairs = ends.shape[1]
    starts, others = ends.ravel(), ends[::-1].ravel()
    order = np.sort(pack(starts, np.arange(2 * pairs))) & 0xFFFFFFFF
    names = [*walks.PATH_TERMS, *walks.FEATURE_TERMS * with_features]
    units = torch.tensor([next((u for w, u in _UNITS.items() if w in n), 0.2) for n in names])
    terms = np.empty((2, pairs, len(names)), np.float16)
    rows = for_walks(graph)
    if with_features:
        smoothing, features = _weighted(graph.normalised), _weighted(graph.features.tfidf)
        about = smoothing, features, graph.smoothed_lengths, graph.features.tfidf.shape[1]

    def fill(part: slice) -> None:
        own = starts[order[part]], others[order[part]]
        values = np.empty((len(own[0]), len(names)), np.float32)
        walks.path_terms(rows, *own, values)
        if with_features:
            walks.feature_terms(*about, *own, values, len(walks.PATH_TERMS))
        compressed = torch.from_numpy(values).div_(units)
        compressed = compressed.abs().log1p_().copysign_(compressed).half()
        terms.reshape(-1, len(names))[order[part]] = compressed.numpy()

    in_threads(fill, 2 * pairs, PAIRS_AT_ONCE)
    return torch.from_numpy(terms)


def for_walks(graph: Graph) -> walks.Csr:
    budget = SIDED_WALK_EDGES if graph.space.has_sides else WALK_EDGES
    return *_weighted(graph.matrix)[:2], budget


def in_threads(work: Callable[[slice], object], items: int, at_once: int) -> None:
    threads = torch.get_num_threads()
    size = min(at_once, items // threads + 1)
    parts = [slice(start, start + size) for start in range(0, items, size)]
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        list(pool.map(work, parts))
    torch.set_num_threads(threads)


def _weighted(matrix: csr_array) -> walks.Weighted:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
