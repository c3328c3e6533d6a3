"""Edges that the user's files set aside for validation and for the test."""

from dataclasses import replace

import numpy as np
import pandas as pd

from edgenoise.study.data.dataset import LinkData, counted_notes, simple_edges
from edgenoise.study.errors import InputError

POOL, VAL, TEST = 0, 1, 2  # an edge's role; what is not fixed is drawn from the pool


def with_held_out(graph: LinkData, val: LinkData | None, test: LinkData | None) -> LinkData:
    """One graph of all three. An edge that is held out is not trained on, even if listed there."""
    parts = {role: part for role, part in {POOL: graph, VAL: val, TEST: test}.items() if part}
    ids = pd.Index([node for part in parts.values() for node in part.ids]).unique()
    ends = [ids.get_indexer(pd.Index(part.ids))[part.edges] for part in parts.values()]
    listed_roles = np.repeat(list(parts), [part.edge_count for part in parts.values()])
    edges, places, _ = simple_edges(*np.concatenate(ends, 1))
    if shared := len(np.intersect1d(places[listed_roles == VAL], places[listed_roles == TEST])):
        raise InputError(
            f"data.val_edges and data.test_edges share {shared:,} edges. Keep each in one only."
        )
    if 2 * (len(ids) - graph.nodes) > len(np.unique(np.concatenate(ends[1:], 1))):
        raise InputError(
            f"most nodes of the held-out edges, such as {ids[graph.nodes]!r}, are not in "
            "data.edges. Use the same ids in all files."
        )
    roles = np.zeros(edges.shape[1], np.int8)
    np.maximum.at(roles, places, listed_roles.astype(np.int8))
    counts = {
        "held-out edges taken out of the training edges": len(places) - len(roles),
        "nodes that only held-out edges have": len(ids) - graph.nodes,
    }
    notes = (*graph.notes, *counted_notes(counts))
    return replace(graph, ids=ids.tolist(), edges=edges, roles=roles, notes=notes)
