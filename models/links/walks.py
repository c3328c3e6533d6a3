"""Numba kernels that look at a graph from one node at a time, with bounded work for each.

A walk spreads probability from its start. Beyond two steps only a node with enough of it for each
of its edges passes it on (Andersen, Chung and Lang, 2006), so the graph's size does not matter.
"""

import numpy as np

from edgenoise.models.ops.lanes import kernel
from edgenoise.models.ops.matrices import Array

HUB = 1000  # a node with more edges is not walked through: each of its paths says next to nothing
STEPS = 7
DECAY = 0.8

# A walk's state has a row for each node. Column s, from 2, is the probability after s steps.
_COMMON, _DAMPED = 0, 1

PATH_TERMS = (
    "common_neighbours",
    "resource_allocation",
    "adamic_adar",
    "links_among_common",
    "paths_of_three",
    "damped_paths_of_three",
    "walks_of_three",
    "likeness_to_neighbours",
    "likeness_to_nearest_neighbour",
    "walks_of_four",
    "walks_of_five",
    "longer_walks",
    "share_of_best_walks",
    "degree",
    "clustering",
    "neighbours_degree",
    "returning_walks",
    "nodes_in_two_steps",
    "share_of_likeness",
    "share_of_close_likeness",
    "likeness_to_nearest_node",
    "likeness_to_common_neighbours",
)
FEATURE_TERMS = (
    "cosine",
    "smoothed_cosine",
    "cosine_to_neighbourhood",
    "mean_cosine_to_neighbours",
    "cosine_to_nearest_neighbour",
    "cosine_to_own_neighbours",
)

# Where each node's edges start, their other ends, and about how many a walk follows in a step.
Csr = tuple[Array, Array, int]
Weighted = tuple[Array, Array, Array]  # and its values


@kernel
def _walk(graph: Csr, start: int, state: Array, reached: Array, is_reached: Array) -> int:
    """Fills the zeroed `state`, and returns how many nodes it listed in `reached`."""
    offsets, columns, budget = graph
    degree, count = offsets[start + 1] - offsets[start], 0
    for middle in columns[offsets[start] : offsets[start + 1]]:
        size = offsets[middle + 1] - offsets[middle]
        if size <= HUB:
            damped, share = np.float32(size**-0.5), np.float32(1 / size / degree)
            for node in columns[offsets[middle] : offsets[middle + 1]]:
                reached[count] = node
                count += 1 - is_reached[node]
                is_reached[node] = 1
                state[node, _COMMON] += 1
                state[node, _DAMPED] += damped
                state[node, 2] += share
    floor = 1 / (budget + 16 * degree)
    for step in range(3, STEPS + 1):
        for index in range(count):
            middle = reached[index]
            size = offsets[middle + 1] - offsets[middle]
            if state[middle, step - 1] >= floor * size:
                share = np.float32(state[middle, step - 1] / size)
                for node in columns[offsets[middle] : offsets[middle + 1]]:
                    reached[count] = node
                    count += 1 - is_reached[node]
                    is_reached[node] = 1
                    state[node, step] += share
    return count


@kernel
def _closeness(state: Array, node: int) -> float:
    """Personalised PageRank without its first step, up to a factor."""
    total = 0.0
    for step in range(STEPS, 1, -1):
        total = DECAY * total + state[node, step]
    return total


@kernel
def _clear(state: Array, reached: Array, is_reached: Array, count: int) -> None:
    for node in reached[:count]:
        is_reached[node] = 0
        for column in range(STEPS + 1):
            state[node, column] = 0


@kernel
def _offer(nodes: Array, scores: Array, node: int, score: float) -> None:
    """Keeps the best in a heap, whose root is the worst of them."""
    place = 0
    while 2 * place + 1 < len(nodes):
        child = 2 * place + 1
        if child + 1 < len(nodes) and scores[child + 1] < scores[child]:
            child += 1
        if scores[child] >= score:
            break
        nodes[place], scores[place], place = nodes[child], scores[child], child
    nodes[place], scores[place] = node, score


@kernel
def nearest(
    graph: Csr, starts: Array, twins: Array, popular: Array, parts: Array, out: Array
) -> None:
    """Fills each start's row of `out`, which is −1 where empty, with nodes that it does not link.

    `parts` are where three runs of columns end. The first holds any nodes that are listed already.
    The second gets those closest for their degree, and the third those that walks reach most.
    The rest, and any place still empty, get the first of the `popular` nodes, which are all the
    possible partners.
    """
    offsets, columns, _ = graph
    nodes = len(offsets) - 1
    state, reached = np.zeros((nodes, STEPS + 1), np.float32), np.empty(nodes + 1, np.int32)
    is_reached, barred_for = np.zeros(nodes, np.uint8), np.full(nodes, len(starts), np.int32)
    for node in popular:  # the others stay barred for every row
        barred_for[node] = -1
    scores = np.empty(out.shape[1])
    for row, start in enumerate(starts):
        listed = out[row]
        barred_for[twins[row]] = max(barred_for[twins[row]], row)
        for node in columns[offsets[start] : offsets[start + 1]]:
            barred_for[node] = row
        count = _walk(graph, start, state, reached, is_reached)
        for part in range(3):
            begin = parts[part - 1] if part else 0
            heap, keys = listed[begin : parts[part]], scores[begin : parts[part]]
            keys.fill(0)
            for node in reached[: count if part else 0]:
                if barred_for[node] < row:
                    size = offsets[node + 1] - offsets[node] if part == 1 else 1
                    score = _closeness(state, node) / size
                    if score > keys[0]:
                        _offer(heap, keys, node, score)
            for place, node in enumerate(heap):
                if node >= 0 and barred_for[node] >= row:
                    heap[place] = -1
                elif node >= 0:
                    barred_for[node] = row
        _clear(state, reached, is_reached, count)
        rank = 0
        for place in range(len(listed)):
            while listed[place] < 0 and rank < len(popular):
                if barred_for[popular[rank]] < row:
                    listed[place] = popular[rank]
                rank += 1


@kernel
def path_terms(graph: Csr, starts: Array, ends: Array, out: Array) -> None:
    """Writes `PATH_TERMS` of each pair, as seen from its start, to its row of `out`.

    Pairs with one start come together, and share its walk.
    """
    offsets, columns, _ = graph
    nodes = len(offsets) - 1
    state, reached = np.zeros((nodes, STEPS + 1), np.float32), np.empty(nodes + 1, np.int32)
    is_reached, neighbour_of = np.zeros(nodes, np.uint8), np.full(nodes, -1, np.int32)
    inverse = np.empty(nodes, np.float32)
    for node in range(nodes):  # no term may tell a node without edges from one with one edge
        inverse[node] = 1 / max(offsets[node + 1] - offsets[node], 1)
    root, last, count = np.sqrt(inverse), -1, 0
    triangles = sizes = best = near = all_alike = all_close = twin = 0.0
    for pair, start in enumerate(starts):
        if start != last:
            _clear(state, reached, is_reached, count)
            count, last = _walk(graph, start, state, reached, is_reached), start
            triangles = sizes = best = near = all_alike = all_close = twin = 0.0
            for node in columns[offsets[start] : offsets[start + 1]]:
                neighbour_of[node] = start
                triangles += state[node, _COMMON]
                sizes += 1 / inverse[node]
            for node in reached[:count]:
                near += state[node, _COMMON] > 0
                likeness = (
                    (node != start) * state[node, _COMMON] ** 2 * inverse[start] * inverse[node]
                )
                all_alike, all_close = all_alike + likeness, all_close + likeness**3
                twin = max(twin, likeness)
                if node != start and neighbour_of[node] != start:
                    best = max(best, _closeness(state, node) * root[node])
        end, own = ends[pair], inverse[start]
        common = allocated = adamic = among = paths = damped = walks = alike = nearest = 0.0
        four = close = bonds = 0.0
        # A hub's edges are not read for each of its pairs. Its own walk gives it these terms.
        for node in columns[offsets[end] : offsets[end + 1] if inverse[end] * HUB > 0.9995 else 0]:
            if neighbour_of[node] == start:
                common += 1
                allocated += inverse[node]
                adamic -= 1 / np.log(min(inverse[node], 0.5))
                among += state[node, _COMMON]
            if is_reached[node] and node != start:
                paths += state[node, _COMMON]
                damped += state[node, _DAMPED] * root[node]
                walks += state[node, 2] * inverse[node]
                four += state[node, 3] * inverse[node]
                likeness = state[node, _COMMON] ** 2 * own * inverse[node]
                alike, nearest = alike + likeness, max(nearest, likeness)
                close += likeness**3
                bonds += likeness * (neighbour_of[node] == start)
        row = out[pair]
        row[0], row[1], row[2], row[3], row[4] = common, allocated, adamic, among, paths
        row[5], row[6], row[7], row[8], row[9] = damped, walks, alike, nearest, four
        row[10], row[11] = state[end, 5], state[end, 6] + state[end, 7]
        row[12] = _closeness(state, end) * root[end] / max(best, 1e-9)
        row[13], row[14], row[15] = 1 / own, triangles * own * own, max(sizes * own, 1)
        row[16], row[17] = _closeness(state, start) if count else 1, max(near, 1)
        row[18], row[19] = alike / max(all_alike, 1e-12), close / max(all_close, 1e-24)
        row[20], row[21] = twin, bonds


@kernel
def feature_terms(
    smoothing: Weighted,
    features: Weighted,
    lengths: Array,
    width: int,
    starts: Array,
    ends: Array,
    out: Array,
    column: int,
) -> None:
    """Writes `FEATURE_TERMS` likewise, from `column` on.

    It takes Â, features X with rows of length 1, the lengths of Â · X's rows, and X's width.
    """
    offsets, columns, weights = smoothing
    row_starts, words, values = features
    nodes, last = len(offsets) - 1, -1
    own, around = np.zeros(width, np.float32), np.zeros(width, np.float32)
    products, known_for = np.empty((nodes, 2), np.float32), np.full(nodes, -1, np.int32)
    usual = 0.0
    for pair, start in enumerate(starts):
        if start != last:
            for node in columns[offsets[last] : offsets[last + 1] if last >= 0 else 0]:
                for word in words[row_starts[node] : row_starts[node + 1]]:
                    own[word] = around[word] = 0
            for edge in range(offsets[start], offsets[start + 1]):
                for entry in range(row_starts[columns[edge]], row_starts[columns[edge] + 1]):
                    around[words[entry]] += weights[edge] * values[entry] / lengths[start]
                    own[words[entry]] += values[entry] * (columns[edge] == start)
        for turn in range(0 if start != last else 1, 2):  # first its own neighbours, once
            end = ends[pair] if turn else start
            size = offsets[end + 1] - offsets[end]
            smoothed = total = best = cosine = to_around = 0.0
            for edge in range(offsets[end], offsets[end + 1]):
                node = columns[edge]
                if size > HUB and node != end:
                    continue
                if known_for[node] != start:
                    first = second = np.float32(0)
                    for entry in range(row_starts[node], row_starts[node + 1]):
                        first += values[entry] * own[words[entry]]
                        second += values[entry] * around[words[entry]]
                    products[node, 0], products[node, 1], known_for[node] = first, second, start
                smoothed += weights[edge] * products[node, 1]
                if node == end:
                    cosine, to_around = products[node, 0], products[node, 1]
                else:
                    total, best = total + products[node, 0], max(best, products[node, 0])
            if turn:
                row = out[pair, column:]
                row[0], row[1], row[2] = cosine, smoothed / lengths[end], to_around
                row[3], row[4], row[5] = total / max(size - 1, 1), best, usual
            else:
                usual = total / max(size - 1, 1)
        last = start
