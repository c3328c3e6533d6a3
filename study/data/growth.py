"""Next week's graph and features, for a model that was trained on this week's."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csr_array

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import LinkData, counted_notes, feature_matrix, simple_edges
from edgenoise.study.data.kinds import vertices_of, with_nodes_of
from edgenoise.study.data.loading import origin_of
from edgenoise.study.data.readers.features import feature_rows, features_from
from edgenoise.study.data.readers.graph_formats import graph_from
from edgenoise.study.errors import InputError


def grown(saved: LinkData, data: Data, edges: Any, features: Any) -> tuple[LinkData, Array]:
    """A saved graph with more edges or other features, and the place of each saved node in it."""
    dataset, places = replace(saved, notes=()), np.arange(saved.nodes)
    if edges is not None:
        untimed, known = data.model_copy(update={"time": None}), pd.Index(saved.ids).unique()
        listed = graph_from(edges, "edges", untimed, known)
        if not known.isin(listed.ids).any():
            raise InputError(
                f"{origin_of(edges, 'edges')} has no node of the model's graph. Use the same ids."
            )
        pairs, is_edge = listed.pairs()
        dataset, places = with_nodes_of(dataset, [pairs])
        own = simple_edges(*vertices_of(dataset, pairs[is_edge]).T)[0]
        merged = simple_edges(*np.hstack([dataset.edges, own]))[0]
        counts = {
            "new nodes": dataset.nodes - saved.nodes,
            "new edges": merged.shape[1] - saved.edge_count,
            "saved edges that are not listed, and are kept": merged.shape[1] - own.shape[1],
        }
        dataset = replace(dataset, edges=merged, notes=counted_notes(counts))
    if features is not None and (saved.features is None or saved.first_target):
        cause = "was trained without features" if saved.features is None else "has two sides"
        raise InputError(
            f"this model {cause}, and takes no new features. Train it again with them."
        )
    if saved.features is not None:
        return _with_other_features(dataset, saved.features, places, features, data)
    note = "a new node has no learned embedding: it is placed by its edges alone"
    return replace(dataset, notes=dataset.notes + (note,) * (dataset.nodes > saved.nodes)), places


def _with_other_features(
    graph: LinkData, saved: csr_array, places: Array, source: Any, data: Data
) -> tuple[LinkData, Array]:
    """A node that `source` does not describe keeps its saved features, or has zeros."""
    blocks, own, linked = [saved], np.full(graph.nodes, -1), graph.nodes
    if source is not None:
        origin, transform = origin_of(source, "features"), graph.feature_transform
        listed = features_from(source, graph.ids, data, transform)
        if listed.transform != transform or listed.matrix.shape[1] != saved.shape[1]:
            raise InputError(
                f"{origin} does not give the features that the model was trained on. "
                "Train it again."
            )
        graph, moved = with_nodes_of(graph, [np.array([listed.ids or []] * 2, object).T])
        matrix, own = feature_rows(graph, listed, origin)
        blocks, places = [saved, matrix], moved[places]
    rows = np.full(graph.nodes, -1)
    rows[places] = np.arange(len(places))
    rows = np.where(own >= 0, own + saved.shape[0], rows)
    stacked = sparse.vstack([*blocks, csr_array((1, saved.shape[1]))], format="csr")
    counts = {
        "new nodes without edges, placed by their features alone": graph.nodes - linked,
        "new nodes without features, given zeros": (rows < 0).sum(),
    }
    notes = (*graph.notes, *counted_notes(counts))
    return replace(graph, features=feature_matrix(stacked[rows]), notes=notes), places
