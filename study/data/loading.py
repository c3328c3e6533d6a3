"""From a study's `data` section to its data set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.data.delimited import read_delimited
from edgenoise.study.data.edge_lists import graph_from_cells
from edgenoise.study.data.named import NAMED
from edgenoise.study.data.node_features import ListedFeatures, read_musae, with_features
from edgenoise.study.data.objects import features_from_object, graph_from_object
from edgenoise.study.errors import InputError


def load_dataset(data: Data, objects: Mapping[str, Any]) -> Dataset:
    """`objects` holds what was passed from Python, by key."""
    if data.name:
        return NAMED[data.name]()
    for key, source in missing_sources(data, objects).items():
        if source == IN_MEMORY:
            raise InputError(f"{key} was passed from Python. Pass it again, or give a file.")
        raise InputError(f"{key}: there is no file {source}. Check the path.")
    if data.edges == IN_MEMORY:
        graph = graph_from_object(objects["data.edges"], "data.edges")
    else:
        path = Path(str(data.edges))
        graph = graph_from_cells(read_delimited(path), path.name, data)
    dataset = graph.simplified()
    if data.features == IN_MEMORY:
        features = features_from_object(objects["data.features"], "data.features")
        return with_features(dataset, features, "data.features")
    if data.features:
        path = Path(data.features)
        return with_features(dataset, read_musae(path), path.name)
    if graph.features is not None:
        return with_features(dataset, ListedFeatures(graph.ids, graph.features), "data.edges")
    return dataset


def missing_sources(data: Data, objects: Mapping[str, Any]) -> dict[str, str]:
    sources = {f"data.{name}": getattr(data, name) for name in Data.FILES}
    return {
        key: source
        for key, source in sources.items()
        if source and not (key in objects if source == IN_MEMORY else Path(source).is_file())
    }
