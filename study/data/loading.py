"""From a study's `data` section to its data set. A source is a file or a Python object."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import LinkData, SignalData
from edgenoise.study.data.held_out import read_part, with_held_out
from edgenoise.study.data.named import IMAGE_SETS, LINK_SETS
from edgenoise.study.data.readers.features import ListedFeatures, features_from, with_features
from edgenoise.study.data.readers.graph_formats import graph_from
from edgenoise.study.data.readers.signals import read_signals, with_signals
from edgenoise.study.errors import InputError


def load_links(data: Data, objects: Mapping[str, Any]) -> LinkData:
    """`objects` holds what was passed from Python, by key."""
    given, own_features = _given(data, objects), None
    if data.name:
        dataset = LINK_SETS[data.name]()
    else:
        listed = graph_from(given["data.edges"], "data.edges", data)
        if data.time and listed.times is None:
            raise InputError("data.time is set, but data.edges has no columns. Give an edge list.")
        graph = listed.simplified(
            weighted=False, origin=origin_of(given["data.edges"], "data.edges")
        )
        dataset = LinkData(graph.ids, graph.edges, times=graph.times, notes=graph.notes)
        own_features = listed.features
    if any(getattr(data, name) for name in Data.HELD_OUT):
        dataset = with_held_out(dataset, *(read_part(p, given, data) for p in ("val", "test")))
    if data.features:
        source = given["data.features"]
        features = features_from(source, dataset.ids, data)
        return with_features(dataset, features, origin_of(source, "data.features"))
    if own_features is not None:
        features = ListedFeatures(None, own_features)
        return with_features(dataset, features, origin_of(given["data.edges"], "data.edges"))
    return dataset


def load_signals(data: Data, objects: Mapping[str, Any]) -> SignalData:
    if data.name:
        return IMAGE_SETS[data.name]()
    given = _given(data, objects)
    listed = graph_from(given["data.edges"], "data.edges", data)
    graph = listed.simplified(weighted=True, origin=origin_of(given["data.edges"], "data.edges"))
    signals = read_signals(given["data.signals"], graph.ids, "data.signals", data.part)
    return with_signals(graph, signals, graph_has_names=listed.has_names)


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
