"""From a study's `data` section to its data set. A source is a file or a Python object."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse
from scipy.sparse import eye_array

from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import LinkData, SignalData, feature_matrix
from edgenoise.study.data.held_out import read_part, with_held_out
from edgenoise.study.data.kinds import link_graph
from edgenoise.study.data.named import IMAGE_SETS, LINK_SETS
from edgenoise.study.data.readers.coordinates import read_places
from edgenoise.study.data.readers.features import ListedFeatures, features_from, with_features
from edgenoise.study.data.readers.graph_formats import graph_from
from edgenoise.study.data.readers.graphs import ListedGraph
from edgenoise.study.data.readers.signal_columns import with_signals
from edgenoise.study.data.readers.signals import ListedSignals, read_signals
from edgenoise.study.data.signal_graphs import on_places, with_distances_understood, without_graph
from edgenoise.study.errors import InputError


def load_links(data: Data, objects: Mapping[str, Any]) -> LinkData:
    """`objects` holds what was passed from Python, by key."""
    given, features = _given(data, objects), None
    if data.name:
        dataset = LINK_SETS[data.name]()
    else:
        listed = _listed_graph(given["data.edges"], data)
        with explained(listed.notes):
            dataset = link_graph(listed, data, origin_of(given["data.edges"], "data.edges"))
        features = None if listed.features is None else ListedFeatures(None, listed.features)
    with explained(dataset.notes):
        if any(getattr(data, name) for name in Data.HELD_OUT):
            parts = (
                read_part(part, given, data, pd.Index(dataset.ids).unique())
                for part in ("val", "test")
            )
            dataset = with_held_out(dataset, *parts)
        if data.target_features and not dataset.first_target:
            raise InputError(
                "data.target_features is for a two-sided graph. Set data.bipartite=true."
            )
        if data.features and not dataset.first_target:
            features = features_from(given["data.features"], dataset.ids, data)
    if dataset.first_target and (data.features or data.target_features):
        return _with_each_sides_features(dataset, given, data)
    if features is None or dataset.first_target:
        return dataset
    key = "data.features" if data.features else "data.edges"
    with explained((*dataset.notes, *features.notes)):
        return with_features(dataset, features, origin_of(given[key], key))


def _listed_graph(source: Any, data: Data) -> ListedGraph:
    with explained():
        listed = graph_from(source, "data.edges", data)
    with explained(listed.notes):
        if data.time and listed.times is None:
            raise InputError("data.time is set, but data.edges has no columns. Give an edge list.")
    return listed


def _with_each_sides_features(graph: LinkData, given: Mapping[str, Any], data: Data) -> LinkData:
    """Side by side in one matrix. A side without a table has a feature for each of its nodes."""
    blocks, notes = [], list(graph.notes)
    for key, side in {
        "data.features": graph.space.sources,
        "data.target_features": graph.space.targets,
    }.items():
        nodes = LinkData(graph.ids_of(side).tolist(), graph.edges[:, :0])
        if key in given:
            with explained(notes):
                listed = features_from(given[key], nodes.ids, data)
                nodes = with_features(nodes, listed, origin_of(given[key], key))
            notes += [f"{key}: {note}" for note in nodes.notes]
        blocks.append(eye_array(len(side)) if nodes.features is None else nodes.features)
    return replace(graph, features=feature_matrix(sparse.block_diag(blocks)), notes=tuple(notes))


def load_signals(data: Data, objects: Mapping[str, Any], *, in_time: bool = False) -> SignalData:
    """`in_time` sorts the rows by their times, and keeps those and every digit of the readings."""
    if data.name:
        return IMAGE_SETS[data.name]()
    given = _given(data, objects)

    def read(nodes: list[str], notes: Sequence[str] = ()) -> ListedSignals:
        with explained(notes):
            signals = read_signals(given["data.signals"], nodes, "data.signals", data.part)
        return signals.in_time() if in_time else signals.narrowed()._replace(times=None)

    if data.edges:
        listed = _listed_graph(given["data.edges"], data)
        with explained(listed.notes):
            origin = origin_of(given["data.edges"], "data.edges")
            graph = listed.simplified(weighted=True, origin=origin)
        signals = read(graph.ids, graph.notes)
        with explained((*graph.notes, *signals.notes)):
            dataset = with_signals(graph, signals, graph_has_names=listed.has_names)
            return with_distances_understood(dataset, listed, data)
    places = read_places(given["data.coordinates"], data.part) if data.coordinates else None
    signals = read((places and places.ids) or [])
    with explained(signals.notes):
        return on_places(places, signals) if places else without_graph(signals)


@contextmanager
def explained(notes: Sequence[str] = ()) -> Iterator[None]:
    """Add to a refusal what loading has noted so far, since that is often its cause."""
    try:
        yield
    except MemoryError:
        raise InputError("the data does not fit in memory. Use a part of it.") from None
    except InputError as error:
        if notes:
            raise InputError("\n  ".join([f"{error}\nLoading noted:", *notes])) from None
        raise


def _given(data: Data, objects: Mapping[str, Any]) -> dict[str, Any]:
    """Each source's path or object, by key."""
    for key, name in missing_sources(data, objects).items():
        if name == IN_MEMORY:
            raise InputError(f"{key} was passed from Python. Pass it again, or give a file.")
        raise InputError(f"{key}: there is no file {name}. Check the path.")
    return {k: objects[k] if v == IN_MEMORY else Path(v) for k, v in _sources(data).items()}


def missing_sources(data: Data, objects: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: source
        for key, source in _sources(data).items()
        if not (key in objects if source == IN_MEMORY else Path(source).is_file())
    }


def _sources(data: Data) -> dict[str, str]:
    return {f"data.{name}": getattr(data, name) for name in Data.FILES if getattr(data, name)}


def origin_of(source: Any, key: str) -> str:
    return source.name if isinstance(source, Path) else key
