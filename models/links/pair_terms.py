"""What the ranker sees: each node's shortlist of partners, and the terms of any pair."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.models.links import walks
from edgenoise.models.links.features import features_on
from edgenoise.models.links.graph import Graph
from edgenoise.models.links.heuristics import Cosine, SmoothedCosine
from edgenoise.models.links.ranking import Askers, Pairs, all_candidates, largest
from edgenoise.models.ops.dense import product
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import pack, unpack

# How a shortlist is shared: by features, by walks for a node's degree, by walks, and for hubs.
SHARES = (8, 3, 11, 2)
LEAST_SHARE = 6  # so that it has 96 nodes, or 144 with features
MOST_COSINE_ENTRIES = 2e10  # for comparing all nodes' features: some seconds
CLUSTER_NODES, PROJECTED_WIDTH = 2000, 128  # beyond that, they are compared within clusters
PAIRS_AT_ONCE = 1 << 19

# The value from which a term is read on a logarithmic scale.
_UNITS = {"walks": 1e-5, "cosine": 0.05, "likeness": 0.02, "share": 0.01, "clustering": 0.02}


class Shortlist(NamedTuple):
    columns: Tensor  # (rows, width) each asking node's partners, or −1
    pairs: Pairs  # the distinct ones
    places: Array  # (rows, width) each partner's place among those, or −1


def shortlist_width(count: int, *, with_features: bool) -> int:
    """For `count` suggestions a node."""
    return _share(count) * sum(SHARES[not with_features :])


def shortlist(askers: Askers, count: int, *, with_features: bool) -> Shortlist:
    key = (_share(count), with_features)
    if key not in askers.shortlists:
        columns = shortlist_columns(askers, count, with_features=with_features)
        rows, is_pair = askers.rows[:, None], columns >= 0
        packed = pack(np.maximum(rows, columns), np.minimum(rows, columns))[is_pair]
        distinct, listed = np.unique(packed, return_inverse=True)
        places = np.full(columns.shape, -1, np.int32)
        places[is_pair] = listed
        pairs = Pairs(askers.graph, np.stack(unpack(distinct)))
        askers.shortlists[key] = Shortlist(torch.from_numpy(columns).long(), pairs, places)
    listing: Shortlist = askers.shortlists[key]
    return listing


def shortlist_columns(askers: Askers, count: int, *, with_features: bool) -> Array:
    graph, rows = askers.graph, askers.rows
    parts = np.cumsum([SHARES[0] * with_features, *SHARES[1:]]) * _share(count)
    columns = np.full((len(rows), parts[-1]), -1, np.int32)
    if with_features:
        _fill_with_alike(graph, rows, columns[:, : parts[0]])
    popular = np.argsort(-graph.degrees, kind="stable").astype(np.int32)
    _in_threads(
        lambda part: walks.nearest(graph.rows, rows[part], popular, parts, columns[part]),
        len(rows),
        at_once=4096,
    )
    return columns


def pair_terms(graph: Graph, ends: Array, with_features: bool) -> Tensor:
    """(2, pairs, terms) float16: as seen from the end with more edges, then from the other."""
    degrees, pairs = graph.degrees, ends.shape[1]
    ends = np.stack([ends.max(0), ends.min(0)])
    ends = np.where(degrees[ends[0]] >= degrees[ends[1]], ends, ends[::-1])
    starts, others = ends.ravel(), ends[::-1].ravel()
    order = np.sort(pack(starts, np.arange(2 * pairs))) & 0xFFFFFFFF
    names = [*walks.PATH_TERMS, *walks.FEATURE_TERMS * with_features]
    units = torch.tensor([next((u for w, u in _UNITS.items() if w in n), 0.2) for n in names])
    terms = np.empty((2, pairs, len(names)), np.float16)
    rows = graph.rows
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

    _in_threads(fill, 2 * pairs, PAIRS_AT_ONCE)
    return torch.from_numpy(terms)


def _share(count: int) -> int:
    return max(LEAST_SHARE, -(-count // 4))


def _in_threads(work: Callable[[slice], object], items: int, at_once: int) -> None:
    threads = torch.get_num_threads()
    size = min(at_once, items // threads + 1)
    parts = [slice(start, start + size) for start in range(0, items, size)]
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        list(pool.map(work, parts))
    torch.set_num_threads(threads)


def _weighted(matrix: csr_array) -> walks.Weighted:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data


def _fill_with_alike(graph: Graph, rows: Array, out: Array) -> None:
    """The nodes whose features, and whose neighbourhoods' features, are most alike."""
    count, features = min(out.shape[1], graph.nodes), graph.features.tfidf
    if graph.nodes * (features.nnz + graph.normalised.nnz) > MOST_COSINE_ENTRIES:
        out[:, :count] = _alike_in_projection(graph, rows, count)
        return
    own, around, start = Cosine(graph, features), SmoothedCosine(graph), 0
    for block in all_candidates(
        Askers(graph, rows),
        lambda some: around.block(some).add_(own.block(some), alpha=0.5),
        own.row_values,
    ):
        out[start : (start := start + len(block.rows)), :count] = largest(
            block.scores, count, in_order=False
        )[1]


def _alike_in_projection(graph: Graph, rows: Array, count: int) -> Array:
    """From a random projection of the features, within the three nearest of its clusters."""
    draws, features = Draws.seeded([0]).fork("alike"), graph.features.tfidf
    directions = draws.normal(features.shape[1], PROJECTED_WIDTH)
    own = features_on("cpu", features, seeds=1).project(directions, 0, None)
    points = F.normalize((graph.adjacency.normalised @ own)[0])
    centres = points[draws.permutation(graph.nodes)[0, : 1 + graph.nodes // CLUSTER_NODES]]
    for _ in range(5):
        clusters = torch.cat([(some @ centres.T).argmax(1) for some in points.split(1 << 14)])
        centres = F.normalize(torch.zeros_like(centres).index_add_(0, clusters, points))
    alike = torch.full((len(rows), count), -1)
    for cluster, near in enumerate((centres @ centres.T).topk(min(3, len(centres))).indices):
        members = torch.isin(clusters, near).nonzero()[: 8 * CLUSTER_NODES, 0]
        pool, width = points[members].T[None], min(count, len(members))
        for some in (clusters[rows] == cluster).nonzero()[:, 0].split(256):
            if len(some):
                scores = product(points[rows[some.numpy()]][None], pool)[0]
                alike[some, :width] = members[largest(scores, width, in_order=False)[1]]
    return alike.numpy()
