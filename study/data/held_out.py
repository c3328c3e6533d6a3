"""Edges and non-edges that the user's files set aside for validation and for the test."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import POOL, TEST, VAL, LinkData, counted_notes, simple_edges
from edgenoise.study.data.kinds import in_id_order, vertices_of, with_nodes_of
from edgenoise.study.data.readers.arrays import as_array, read_arrays
from edgenoise.study.data.readers.graph_formats import graph_from
from edgenoise.study.data.readers.sources import chosen_part, suffix_of
from edgenoise.study.errors import InputError


class GivenPart(NamedTuple):
    """For validation, or for the test. Pairs are two nodes' ids along the last axis."""

    edges: Array  # (edges, 2), in the file's order
    negatives: Array | None  # (k, 2) for all edges, or (edges, k, 2) for each
    notes: list[str]


def read_part(name: str, given: Mapping[str, Any], data: Data, nodes: pd.Index) -> GivenPart:
    """`name` is `val` or `test`. Rows labelled as non-edges are the part's negatives."""
    edges_key, negatives_key = f"data.{name}_edges", f"data.{name}_negatives"
    edges, negatives = np.zeros((0, 2), object), None
    notes: list[str] = []
    if edges_key in given:
        pairs, is_edge = _listed_pairs(given[edges_key], edges_key, data, nodes, notes)
        edges, negatives = pairs[is_edge], None if is_edge.all() else pairs[~is_edge]
        if not len(edges):
            raise InputError(f"{edges_key} holds only non-edges. Give it as {negatives_key}.")
    if negatives_key in given:
        if negatives is not None:
            raise InputError(f"{edges_key} has rows labelled as non-edges. Remove {negatives_key}.")
        negatives = _negatives(given[negatives_key], negatives_key, data, nodes, notes)
        if negatives.ndim == 3 and (len(negatives), negatives.shape[2]) != (len(edges), 2):
            raise InputError(
                f"{negatives_key} has shape {negatives.shape}, and {edges_key} lists "
                f"{len(edges):,} edges. Give (edges, k, 2) in their order, or a list of pairs."
            )
    return GivenPart(edges, negatives, notes)


def with_held_out(graph: LinkData, val: GivenPart, test: GivenPart) -> LinkData:
    """One graph of all three. An edge that is held out is not trained on, even if listed there."""
    listed = [val.edges, test.edges, *(p.negatives for p in (val, test) if p.negatives is not None)]
    known, (graph, _) = graph, with_nodes_of(graph, listed)
    for names in filter(len, map(in_id_order, listed)):
        unknown = names[~pd.Index(names).isin(known.ids)]
        if 2 * len(unknown) > len(names) or (len(unknown) and graph.features is not None):
            raise InputError(
                f"{'most' if graph.features is None else 'some'} nodes of the held-out edges, such "
                f"as {unknown[0]!r}, are not in the graph. Use the same ids in all files."
            )
    positions = partial(vertices_of, graph)

    ends = [graph.edges, positions(val.edges).T, positions(test.edges).T]
    listed_roles = np.repeat([POOL, VAL, TEST], [each.shape[1] for each in ends])
    edges, places, _ = simple_edges(*np.concatenate(ends, 1))
    in_val, in_test = (places[(listed_roles == role) & (places >= 0)] for role in (VAL, TEST))
    if shared := len(np.intersect1d(in_val, in_test)):
        raise InputError(
            f"data.val_edges and data.test_edges share {shared:,} edges. Keep each in one only."
        )
    roles = np.zeros(edges.shape[1], np.int8)
    roles[in_val], roles[in_test] = VAL, TEST

    def negatives_of(part: GivenPart, role: int) -> Array | None:
        if part.negatives is None:
            return None
        own, first = np.unique(places[listed_roles == role], return_index=True)
        return positions(
            part.negatives[first[own >= 0]] if part.negatives.ndim == 3 else part.negatives
        )

    counts = {
        "held-out edges taken out of the training edges": roles[places[: graph.edge_count]]
        .astype(bool)
        .sum(),
        "nodes that only held-out pairs have": graph.nodes - known.nodes,
        "non-edges given for validation": 0 if val.negatives is None else val.negatives.size // 2,
        "non-edges given for the test": 0 if test.negatives is None else test.negatives.size // 2,
    }
    return replace(
        graph,
        edges=edges,
        roles=roles if roles.any() else None,
        val_negatives=negatives_of(val, VAL),
        test_negatives=negatives_of(test, TEST),
        notes=(*graph.notes, *val.notes, *test.notes, *counted_notes(counts)),
    )


def _listed_pairs(
    source: Any, key: str, data: Data, nodes: pd.Index, notes: list[str]
) -> tuple[Array, Array]:
    """(pairs, 2), and which are edges."""
    listed = graph_from(source, key, data.model_copy(update={"time": None}), nodes)
    notes += [f"{key}: {note}" for note in listed.notes]
    return listed.pairs()


def _negatives(source: Any, key: str, data: Data, nodes: pd.Index, notes: list[str]) -> Array:
    if isinstance(source, Path) and suffix_of(source) in (".npy", ".npz"):
        source = chosen_part(read_arrays(source), key.removeprefix("data."), data.part, source)
    if not isinstance(source, Path | pd.DataFrame) and (source := as_array(source)).ndim == 3:
        return np.asarray(source.astype(np.int64) if source.dtype.kind == "f" else source)
    return _listed_pairs(source, key, data, nodes, notes)[0]
