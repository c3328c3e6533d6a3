"""Node embeddings and link scores from every known edge, in the user's ids."""

import logging
import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from edgenoise.study.config.links import LinkConfig
from edgenoise.study.data.node_pairs import read_pairs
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
        sources, targets = torch.from_numpy(read_pairs(source, self._ids, self._data))
        return self._table(sources, targets, self._scorer.pairs(sources, targets))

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


def _check_rows(option: str, count: int, rows: int) -> None:
    if not isinstance(count, Integral) or count < 1 or rows > MAX_ROWS:
        raise InputError(
            f"{option} {count}: ask for a whole number, from 1 to {MAX_ROWS:,} rows in all."
        )
