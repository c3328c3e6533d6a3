"""Node embeddings and link scores from every known edge, in the user's ids."""

import math
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from edgenoise.models.features import features_on
from edgenoise.models.sparse import Adjacency
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import pack
from edgenoise.study.config.links import LinkConfig
from edgenoise.study.data.arrays import as_array
from edgenoise.study.data.cells import is_number, whole_ids
from edgenoise.study.data.dataset import adjacency_of
from edgenoise.study.data.edge_headers import named_ends
from edgenoise.study.data.edge_lists import edge_ends, edge_rows
from edgenoise.study.data.tables import Table, read_table
from edgenoise.study.errors import InputError
from edgenoise.study.prediction.ranking import best_overall, best_per_node
from edgenoise.study.prediction.saved import SavedModel
from edgenoise.study.training.link_models import build_encoder, input_features
from edgenoise.study.training.structure import structural_block, structural_terms

MAX_ROWS = 50_000_000


class LinkPredictor:
    def __init__(self, saved: SavedModel) -> None:
        if not isinstance(saved.config, LinkConfig):
            raise InputError(
                "this model reconstructs signals. Use reconstruct, or embed with a file."
            )
        self._graph, self._data = (
            adjacency_of(saved.graph.edges, saved.graph.nodes),
            saved.config.data,
        )
        self._weights = saved.arrays.get("structure_weights")
        self._ids = pd.Index(saved.graph.ids)
        features = features_on(
            "cpu", input_features(saved.graph, tfidf=saved.config.model.tfidf), seeds=1
        )
        encoder = build_encoder(saved.config, features.width, Draws.seeded([0]))
        saved.load_into(encoder)
        graph = Adjacency(pack(*torch.tensor(saved.graph.edges))[None], saved.graph.nodes)
        self._z = encoder.embed(features, graph)[0]

    def embeddings(self) -> pd.DataFrame:
        table = pd.DataFrame(self._z.numpy()).add_prefix("z")
        table.insert(0, "node", self._ids)
        return table

    def top(self, count: int) -> pd.DataFrame:
        _check_rows("top", count, min(count, math.comb(len(self._ids), 2)))
        return self._table(*best_overall(self._block, self._graph, count))

    def per_node(self, count: int) -> pd.DataFrame:
        _check_rows("per-node", count, len(self._ids) * min(count, len(self._ids)))
        return self._table(*best_per_node(self._block, self._graph, count))

    def pairs(self, source: Any) -> pd.DataFrame:
        """In the order given. A pair that is a known edge is scored like any other."""
        if isinstance(source, Path):
            table = read_table(source, "pairs")
        else:
            frame = source if isinstance(source, pd.DataFrame) else _two_columns(as_array(source))
            table = Table.of(frame, "pairs")
        top = table.cells.iloc[0].astype(str)
        wanted = self._data.source or "0"
        is_named = not wanted.isdigit() and wanted.lower() in set(top.str.lower())
        is_unknown = not self._ids.isin(top).any() and not is_number(top.head(2)).all()
        is_header = is_named or is_unknown or bool(named_ends(top.tolist()))
        unnamed = {} if is_named else {"source": None, "target": None}
        data = self._data.model_copy(update=unnamed | {"header": is_header})
        rows, names = edge_rows(table, data)
        ends = edge_ends(rows, names, table.origin, data)
        sources, targets = (self._positions(rows[end], table.origin) for end in ends)
        scores = (self._z[sources] * self._z[targets]).sum(1)
        if self._weights is not None:
            terms = structural_terms(self._graph, np.stack([sources, targets]))
            scores = scores.new_tensor(np.column_stack([scores, terms]) @ self._weights)
        return self._table(sources, targets, scores)

    def _positions(self, ids: pd.Series, origin: str) -> Tensor:
        positions = self._ids.get_indexer(pd.Index(ids))
        for spelling in (ids.str.removeprefix("'"), whole_ids(ids)):  # `'=x` as we write it; `7.0`
            positions = np.where(
                positions < 0, self._ids.get_indexer(pd.Index(spelling)), positions
            )
        for line in ids.index[positions < 0][:1]:
            raise InputError(f"{origin}, line {line}: the graph has no node {ids[line]!r}.")
        return torch.from_numpy(positions)

    def _block(self, rows: slice) -> Tensor:
        if self._weights is None:
            return self._z[rows] @ self._z.T
        terms = torch.from_numpy(structural_block(self._graph, rows, self._weights))
        return terms.addmm_(self._z[rows], self._z.T, alpha=self._weights[0])

    def _table(self, sources: Tensor, targets: Tensor, scores: Tensor) -> pd.DataFrame:
        ends = {"source": self._ids[sources.numpy()], "target": self._ids[targets.numpy()]}
        return pd.DataFrame(ends | {"score": scores.numpy()})


def _two_columns(pairs: Any) -> pd.DataFrame:
    if pairs.ndim != 2 or 2 not in pairs.shape:
        raise InputError(f"pairs has shape {pairs.shape}. Give two nodes for each pair.")
    return pd.DataFrame(pairs if pairs.shape[1] == 2 else pairs.T).infer_objects()


def _check_rows(option: str, count: int, rows: int) -> None:
    if not isinstance(count, Integral) or count < 1 or rows > MAX_ROWS:
        raise InputError(
            f"{option} {count}: ask for a whole number, from 1 to {MAX_ROWS:,} rows in all."
        )
