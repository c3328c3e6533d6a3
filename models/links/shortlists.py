"""Each node's likely partners, from the graph and the features alone."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from edgenoise.models.links import walks
from edgenoise.models.links.features import features_on
from edgenoise.models.links.graph import Graph
from edgenoise.models.links.heuristics import Cosine, SmoothedCosine
from edgenoise.models.links.pair_terms import for_walks, in_threads
from edgenoise.models.links.ranking import Askers, Pairs, all_candidates, largest
from edgenoise.models.ops.dense import product
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import pack_unordered, unpack

# How a shortlist is shared: by features, by walks for a node's degree, by walks, and for hubs.
SHARES = (8, 3, 11, 2)
LEAST_SHARE = 6  # so that it has 96 nodes, or 144 with features
SIDED_SHARE = 10  # with two sides there are far more nodes within reach
MOST_COSINE_ENTRIES = 2e10  # for comparing all nodes' features: some seconds
CLUSTER_NODES, PROJECTED_WIDTH = 2000, 128  # beyond that, they are compared within clusters


class Shortlist(NamedTuple):
    columns: Tensor  # (rows, width) each asking node's partners, or −1
    pairs: Pairs  # the distinct ones
    places: Array  # (rows, width) each partner's place among those, or −1


def shortlist_width(graph: Graph, count: int, *, with_features: bool) -> int:
    """For `count` suggestions a node."""
    return int(_parts(graph, count, with_features)[-1])


def shortlist(askers: Askers, count: int, *, with_features: bool) -> Shortlist:
    key = (shortlist_width(askers.graph, count, with_features=with_features), with_features)
    if key not in askers.shortlists:
        columns = shortlist_columns(askers, count, with_features=with_features)
        rows, is_pair = askers.rows[:, None], columns >= 0
        packed = pack_unordered(rows, columns)[is_pair]
        distinct, listed = np.unique(packed, return_inverse=True)
        places = np.full(columns.shape, -1, np.int32)
        places[is_pair] = listed
        pairs = Pairs(askers.graph, np.stack(unpack(distinct)))
        askers.shortlists[key] = Shortlist(torch.from_numpy(columns).long(), pairs, places)
    listing: Shortlist = askers.shortlists[key]
    return listing


def shortlist_columns(askers: Askers, count: int, *, with_features: bool) -> Array:
    graph, rows, partners = askers.graph, askers.rows, np.array(askers.partners, np.int32)
    parts = _parts(graph, count, with_features)
    columns = np.full((len(rows), parts[-1]), -1, np.int32)
    if graph.undirected:
        _fill_with_undirected(
            askers, graph.undirected, count, with_features, columns[:, : parts[0]]
        )
    elif with_features:
        _fill_with_alike(graph, rows, columns[:, : parts[0]])
    popular = partners[np.argsort(-graph.degrees[partners], kind="stable")]
    edges, twins = for_walks(graph), graph.space.twin(rows)
    in_threads(
        lambda part: walks.nearest(edges, rows[part], twins[part], popular, parts, columns[part]),
        len(rows),
        at_once=4096,
    )
    return columns


def _parts(graph: Graph, count: int, with_features: bool) -> Array:
    """Where each part of a shortlist ends."""
    is_two_sided = graph.space.has_sides and not graph.undirected
    share = max(SIDED_SHARE if is_two_sided else LEAST_SHARE, -(-count // 4))
    listed = share * SHARES[0] * with_features
    if graph.undirected:
        listed = share * SHARES[1] + _parts(graph.undirected, count, with_features)[-1]
    return np.cumsum([listed, *(share * each for each in SHARES[1:])])


def _fill_with_undirected(
    askers: Askers, undirected: Graph, count: int, with_features: bool, out: Array
) -> None:
    """The shortlist without directions, and then the nodes that link the other way already."""
    graph, nodes = askers.graph, Askers(undirected, askers.rows % undirected.nodes)
    near = shortlist_columns(nodes, count, with_features=with_features)
    out[:, : near.shape[1]] = np.where(near < 0, -1, near + askers.partners.start)
    reverse = graph.matrix[graph.space.twin(askers.rows)]
    row, vertex = reverse.tocoo().coords
    place = near.shape[1] + np.arange(len(row)) - reverse.indptr[row]
    fits = place < out.shape[1]
    out[row[fits], place[fits]] = graph.space.twin(vertex[fits])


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
    own = features_on("cpu", features, seeds=1).products(0, None)[0](directions)
    points = F.normalize(graph.adjacency.propagate(own)[0])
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
