"""Next week's graph and features, for a model that was trained on this week's."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csr_array

from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import LinkData, counted_notes, feature_matrix, simple_edges
from edgenoise.study.data.loading import origin_of
from edgenoise.study.data.readers.features import feature_rows, features_from
from edgenoise.study.data.readers.graph_formats import graph_from
from edgenoise.study.errors import InputError


def grown(saved: LinkData, data: Data, edges: Any, features: Any) -> LinkData:
    """A saved graph with more edges or other features. Its nodes keep their places."""
    dataset = replace(saved, notes=())
    if edges is not None:
        listed = graph_from(
            edges, "edges", data.model_copy(update={"time": None}), pd.Index(saved.ids)
        )
        graph = listed.simplified(weighted=False, origin=origin_of(edges, "edges"))
        ids = pd.Index([*saved.ids, *graph.ids]).unique()
        places = ids.get_indexer(pd.Index(graph.ids))
        if (places >= saved.nodes).all():
            raise InputError(
                f"{origin_of(edges, 'edges')} has no node of the model's graph. Use the same ids."
            )
        merged = simple_edges(*np.hstack([saved.edges, places[graph.edges]]))[0]
        counts = {
            "new nodes": len(ids) - saved.nodes,
            "new edges": merged.shape[1] - saved.edge_count,
            "edges of the model's graph that are not listed, and are kept": merged.shape[1]
            - graph.edges.shape[1],
        }
        dataset = replace(dataset, ids=ids.tolist(), edges=merged, notes=counted_notes(counts))
    if saved.features is not None:
        return _with_other_features(dataset, saved.features, features, data)
    if features is not None:
        raise InputError("this model was trained without features. Leave them out, or train again.")
    note = "a new node has no learned embedding: it is placed by its edges alone"
    return replace(dataset, notes=dataset.notes + (note,) * (dataset.nodes > saved.nodes))


def _with_other_features(graph: LinkData, saved: csr_array, source: Any, data: Data) -> LinkData:
    """A node that `source` does not describe keeps its saved features, or has zeros."""
    rows = np.where(np.arange(graph.nodes) < saved.shape[0], np.arange(graph.nodes), -1)
    blocks = [saved]
    if source is not None:
        origin, transform = origin_of(source, "features"), graph.feature_transform
        listed = features_from(source, graph.ids, data, transform)
        if listed.transform != transform or listed.matrix.shape[1] != saved.shape[1]:
            raise InputError(
                f"{origin} does not give the features that the model was trained on. "
                "Train it again."
            )
        matrix, own = feature_rows(graph, listed, origin)
        blocks, rows = [saved, matrix], np.where(own >= 0, own + saved.shape[0], rows)
    stacked = sparse.vstack([*blocks, csr_array((1, saved.shape[1]))], format="csr")
    notes = counted_notes({"new nodes without features, given zeros": (rows < 0).sum()})
    return replace(graph, features=feature_matrix(stacked[rows]), notes=(*graph.notes, *notes))
