"""The graph that goes with readings: from distances, from positions, or from the readings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from edgenoise.models.signals.series import as_series
from edgenoise.study.config.trial import Data
from edgenoise.study.data import sensor_graphs
from edgenoise.study.data.dataset import SignalData, numbered
from edgenoise.study.data.readers.coordinates import Places
from edgenoise.study.data.readers.edge_weights import is_distance_name
from edgenoise.study.data.readers.graphs import ListedGraph, SimpleGraph
from edgenoise.study.data.readers.signal_columns import with_signals
from edgenoise.study.data.readers.signals import ListedSignals
from edgenoise.study.errors import InputError

EARLY_SHARE = 0.5  # of the rows: loading may look at these, as a split in row order trains on them
_TRIANGLE_NODES = 100


def with_distances_understood(dataset: SignalData, listed: ListedGraph, data: Data) -> SignalData:
    """A weight is large between close sensors, so a distance in its place would turn the graph
    inside out."""
    if dataset.weights is None or not dataset.edge_count:
        return dataset
    said = [data.distances, is_distance_name(data.weight or "") or None, listed.are_distances]
    are_distances = next((each for each in said if each is not None), None)
    if are_distances is None:
        has_diagonal = listed.is_matrix and (listed.sources == listed.targets).any()
        are_distances = not has_diagonal and _look_like_distances(dataset)
        if not are_distances and not has_diagonal and dataset.weights.max() > 1:
            note = "a larger number links more closely: set data.distances=true if it is a distance"
            return replace(dataset, notes=(*dataset.notes, note))
    if not are_distances:
        return dataset
    edges, weights = sensor_graphs.from_distances(dataset.edges, dataset.weights, dataset.nodes)
    note = "the graph's numbers are taken as distances (unless data.distances=false)"
    note += f": each sensor keeps its {sensor_graphs.neighbours_among(dataset.nodes)} nearest"
    return replace(dataset, edges=edges, weights=weights, notes=(*dataset.notes, note))


def _look_like_distances(dataset: SignalData) -> bool:
    """Either larger numbers clearly join less alike sensors, or they obey the triangle inequality
    between all pairs and the readings do not speak against it."""
    assert dataset.weights is not None
    some = slice(None, None, dataset.edge_count // 5000 + 1)
    both = pd.DataFrame([dataset.weights[some], _early(dataset).along(dataset.edges[:, some])]).T
    agreement = np.nan_to_num(both.corr("spearman").to_numpy()[0, 1])
    deviations = agreement * len(both) ** 0.5  # about standard normal, if the two are unrelated
    if agreement < -0.15 and deviations < -4:
        return True
    nodes = dataset.nodes
    if nodes < 4 or dataset.edge_count < 0.45 * nodes * (nodes - 1) or deviations > 2:
        return False
    direct = dataset.adjacency()[:_TRIANGLE_NODES, :_TRIANGLE_NODES].toarray()
    holds = direct[:, None] <= 1.001 * (direct[:, :, None] + direct)
    return bool(holds.mean() > 0.97 and np.ptp(dataset.weights) > 0)


def _early(dataset: SignalData) -> sensor_graphs.Correlations:
    values = dataset.signals.values
    return sensor_graphs.Correlations(
        as_series(values[: int(EARLY_SHARE * len(values)) or 1, :, 0])
    )


def on_places(places: Places, signals: ListedSignals) -> SignalData:
    places = places.among(signals.names)
    ids = places.ids or numbered(len(places.numbers))
    note = (
        f"{places.note}; each sensor links to its "
        f"{sensor_graphs.neighbours_among(len(ids))} nearest"
    )
    graph = SimpleGraph(ids, *sensor_graphs.from_points(places.points), None, (note,))
    dataset = with_signals(graph, signals, graph_has_names=places.ids is not None)
    rows = pd.Index(ids).get_indexer(pd.Index(dataset.ids)) if places.ids else np.arange(len(ids))
    return replace(dataset, positions=places.on_a_map[rows] if (rows >= 0).all() else None)


def without_graph(signals: ListedSignals) -> SignalData:
    if (width := signals.values.shape[1]) < 2:
        raise InputError(
            f"{signals.origin} has one column of readings. Give a column for each sensor, or the "
            "header time,node,value."
        )
    graph = SimpleGraph(
        signals.names or numbered(width), np.zeros((2, 0), np.int64), None, None, ()
    )
    return with_signals(graph, signals, graph_has_names=signals.names is not None)


def with_correlation_graph(dataset: SignalData) -> SignalData:
    correlations, count = _early(dataset), sensor_graphs.neighbours_among(dataset.nodes)
    edges = correlations.strongest(count, signed=True)
    weights = correlations.along(edges).clip(sensor_graphs.LIGHTEST)
    note = (
        f"no graph given: each sensor links to the {count} that it correlates with most in the "
        "first half of the rows"
    )
    return replace(dataset, edges=edges, weights=weights, notes=(*dataset.notes, note))
