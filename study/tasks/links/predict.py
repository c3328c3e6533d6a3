"""Node embeddings and link scores from every known edge, in the user's ids."""

import logging
import math
from collections.abc import Callable
from numbers import Integral
from typing import Any, NoReturn

import pandas as pd
import torch
from torch import Tensor

from edgenoise.models.links.graph import Graph, NodeFeatures
from edgenoise.models.links.ranking import Ranked, best_overall, best_per_node, shortlist_size
from edgenoise.models.links.terms import Pairs
from edgenoise.noise.pairs import pack
from edgenoise.study.config.links import LinkConfig
from edgenoise.study.data.dataset import LinkData
from edgenoise.study.data.readers.edge_lists import read_pairs
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.links.building import saved_link_model
from edgenoise.study.tasks.task import SavedModel

MAX_ROWS = 50_000_000


class LinkPredictor:
    def __init__(self, saved: SavedModel) -> None:
        config, data, arrays = saved
        assert isinstance(config, LinkConfig)
        assert isinstance(data, LinkData)
        self._data, self._ids = config.data, pd.Index(data.ids)
        features = NodeFeatures(data.features, data.nodes, arrays.get("idf"))
        graph = Graph(pack(*torch.tensor(data.edges)), features)
        self._scorer = saved_link_model(config.model, features, arrays).bind(graph)

    def predict(self, top: int | None, per_node: int | None, pairs: Any) -> pd.DataFrame:
        nodes = len(self._ids)
        if top is not None:
            _check_rows("top", top, min(top, math.comb(nodes, 2)))
            return self._ranked(best_overall, top, -(-top // nodes))
        if per_node is not None:
            _check_rows("per-node", per_node, nodes * min(per_node, nodes))
            return self._ranked(best_per_node, per_node, per_node)
        ends = read_pairs(pairs, self._ids, self._data)
        scores = self._scorer.pairs(Pairs(self._scorer.graph, ends))
        return self._table(
            torch.from_numpy(ends[0]), torch.from_numpy(ends[1]), torch.from_numpy(scores).float()
        )

    def reconstruct(self, signals: Any) -> NoReturn:
        raise InputError("this model predicts links. Use predict, or embed without a file.")

    def embed(self, signals: Any) -> pd.DataFrame:
        if signals is not None:
            self.reconstruct(signals)
        table = pd.DataFrame(self._scorer.z.numpy()).add_prefix("z")
        table.insert(0, "node", self._ids)
        return table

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
