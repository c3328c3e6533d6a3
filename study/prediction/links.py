"""Node embeddings and link scores from every known edge, in the user's ids."""

import logging
import math
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from edgenoise.study.config.links import LinkConfig
from edgenoise.study.data.arrays import as_array
from edgenoise.study.data.cells import is_number, whole_ids
from edgenoise.study.data.edge_headers import named_ends
from edgenoise.study.data.edge_lists import edge_ends, edge_rows
from edgenoise.study.data.tables import Table, read_table
from edgenoise.study.errors import InputError
from edgenoise.study.prediction.ranking import Ranked, best_overall, best_per_node, shortlist_size
from edgenoise.study.prediction.saved import SavedModel
from edgenoise.study.prediction.scoring import Scorer

MAX_ROWS = 50_000_000


class LinkPredictor:
    def __init__(self, saved: SavedModel) -> None:
        if not isinstance(saved.config, LinkConfig):
            raise InputError(
                "this model reconstructs signals. Use reconstruct, or embed with a file."
            )
        self._data, self._ids = saved.config.data, pd.Index(saved.graph.ids)
        self._scorer = Scorer(saved, saved.config.model)

    def embeddings(self) -> pd.DataFrame:
        table = pd.DataFrame(self._scorer.z.numpy()).add_prefix("z")
        table.insert(0, "node", self._ids)
        return table

    def top(self, count: int) -> pd.DataFrame:
        _check_rows("top", count, min(count, math.comb(len(self._ids), 2)))
        return self._ranked(best_overall, count, -(-count // len(self._ids)))

    def per_node(self, count: int) -> pd.DataFrame:
        _check_rows("per-node", count, len(self._ids) * min(count, len(self._ids)))
        return self._ranked(best_per_node, count, count)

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
        return self._table(sources, targets, self._scorer.pairs(sources, targets))

    def _positions(self, ids: pd.Series, origin: str) -> Tensor:
        positions = self._ids.get_indexer(pd.Index(ids))
        for spelling in (ids.str.removeprefix("'"), whole_ids(ids)):  # `'=x` as we write it; `7.0`
            positions = np.where(
                positions < 0, self._ids.get_indexer(pd.Index(spelling)), positions
            )
        for line in ids.index[positions < 0][:1]:
            raise InputError(f"{origin}, line {line}: the graph has no node {ids[line]!r}.")
        return torch.from_numpy(positions)

    def _ranked(self, rank: Callable[..., Ranked], count: int, per_node: int) -> pd.DataFrame:
        shortlist = shortlist_size(self._scorer, per_node)
        is_partial = shortlist < len(self._ids)
        if is_partial:
            logging.getLogger("edgenoise").warning(
                f"This ranks a shortlist, not all pairs: the MLP scores the {shortlist:,} partners "
                "of each node that score highest without it."
            )
        table = self._table(*rank(self._scorer, count, shortlist))
        table.attrs["shortlist"] = shortlist if is_partial else None
        return table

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
