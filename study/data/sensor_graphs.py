"""Graphs that link each sensor to its nearest: by position, by distance or by correlation."""

import numpy as np

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.series import mean_known
from edgenoise.study.data.dataset import simple_edges

NEAREST = 12
CORRELATED_ROWS = 8192  # evenly spaced; more would hardly change the ranking
LIGHTEST = 0.01  # an edge's least weight, so that a remote sensor still has neighbours
_BLOCK = 512  # series or edges whose correlations are held at once

WeightedEdges = tuple[Array, Array]  # (2, edges) as a data set has them, and (edges,)


def neighbours_among(nodes: int) -> int:
    """How many each node links to. A small graph keeps pairs unlinked, for edge noise to add."""
    return min(NEAREST, max(3, nodes // 3), nodes - 1)


def from_points(points: Array) -> WeightedEdges:
    """From (nodes, dimensions)."""
    from scipy.spatial import KDTree

    nearest = KDTree(points).query(points, list(range(1, neighbours_among(len(points)) + 2)))[1]
    edges = _to_each(np.asarray(nearest))
    return edges, _closeness(np.linalg.norm(points[edges[0]] - points[edges[1]], axis=1))


def from_distances(edges: Array, distances: Array, nodes: int) -> WeightedEdges:
    """Of the pairs given, those that are among the nearest of either end."""
    ends, doubled = edges.ravel(), np.tile(distances, 2)
    order = np.lexsort((doubled, ends))
    ranks = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order])
    kept = np.unique(order[ranks < neighbours_among(nodes)] % len(distances))
    return edges[:, kept], _closeness(distances[kept])


def _closeness(distances: Array) -> Array:
    """A Gaussian kernel, as wide as the median distance."""
    width = np.median(distances[distances > 0]) if distances.any() else 1.0
    return np.asarray(np.exp(-((distances / width) ** 2)).clip(LIGHTEST))


def _to_each(nearest: Array) -> Array:
    """The edges from each node to those in its row."""
    return simple_edges(np.arange(len(nearest)).repeat(nearest.shape[1]), nearest.ravel())[0]


class Correlations:
    """Between the series of a table (series, rows), over the rows in which both have a reading."""

    def __init__(self, table: Array) -> None:
        table = table[:, :: -(-table.shape[1] // CORRELATED_ROWS)].astype(float)
        for _ in range(2):  # the second time, without the pull of wild readings
            table = table - mean_known(table, 1)[:, None]
            spread = np.sqrt(mean_known(table**2, 1))[:, None]
            table = (table / np.where(spread > 0, spread, 1)).clip(-5, 5)
        self._known = (~np.isnan(table)).astype(np.float32)
        self._values = np.nan_to_num(table).astype(np.float32)
        self._squares = self._values**2

    def strongest(self, count: int, *, signed: bool = False) -> Array:
        """The edges from each series to the `count` that are most like it, or like its mirror."""
        nodes, nearest = len(self._values), []
        for start in range(0, nodes, _BLOCK):
            own = slice(start, start + _BLOCK)
            strengths = _correlation(*(a[own] @ b.T for a, b in self._factors()))
            strengths = strengths if signed else abs(strengths)
            np.fill_diagonal(strengths[:, start:], -2)
            nearest.append((-strengths).argsort(1, kind="stable")[:, : min(count, nodes - 1)])
        return _to_each(np.concatenate(nearest))

    def along(self, edges: Array) -> Array:
        """(edges,)."""
        parts = [
            _correlation(*(np.einsum("er,er->e", a[high], b[low]) for a, b in self._factors()))
            for high, low in np.array_split(edges, edges.shape[1] // _BLOCK + 1, 1)
        ]
        return np.concatenate(parts).astype(float)

    def _factors(self) -> list[tuple[Array, Array]]:
        values, squares, known = self._values, self._squares, self._known
        return [(values, values), (squares, known), (known, squares)]


def _correlation(products: Array, own_squares: Array, other_squares: Array) -> Array:
    # The 1 keeps a pair that shares few rows from looking perfect.
    return np.asarray(products / (np.sqrt(own_squares * other_squares) + 1))
