"""How much is held out, and which edges the data fixes for it. Free of PyTorch."""

from dataclasses import replace

import numpy as np
import pandas as pd

from edgenoise.noise.rates import share_of
from edgenoise.study.config.trial import Split
from edgenoise.study.data.dataset import Array, Dataset, Signals, counted_notes, simple_edges
from edgenoise.study.errors import InputError

POOL, VAL, TEST = 0, 1, 2  # an edge's role; what is not fixed is drawn from the pool


def with_held_out(graph: Dataset, val: Dataset | None, test: Dataset | None) -> Dataset:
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


def edge_roles(dataset: Dataset, split: Split) -> Array:
    """By time, edges of one moment stay together, on the later side."""
    if dataset.times is None:
        return np.full(dataset.edge_count, POOL) if dataset.roles is None else dataset.roles
    val, test = (share_of(dataset.edge_count, share) for share in (split.val, split.test))
    latest_first = np.append(np.inf, np.sort(dataset.times)[::-1])
    is_test = dataset.times >= latest_first[test]
    is_val = dataset.times >= latest_first[min(is_test.sum() + val, dataset.edge_count)]
    return np.where(is_test, TEST, np.where(is_val, VAL, POOL))


def held_out_edges(dataset: Dataset, split: Split) -> tuple[int, int]:
    """How many edges are for validation, and how many for the test."""
    _, val, test = np.bincount(edge_roles(dataset, split), minlength=3).tolist()
    total = dataset.edge_count
    return val or share_of(total, split.val), test or share_of(total, split.test)


def held_out_samples(signals: Signals, split: Split) -> tuple[int, int]:
    """How many samples are for validation, and how many for the test."""
    samples = len(signals.values) - signals.own_test
    return share_of(samples, split.val), signals.own_test or share_of(samples, split.test)
