"""A saved link model's suggestions, scores and embeddings, in the user's ids."""

import logging
import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from edgenoise.models.links.graph import Graph, NodeFeatures
from edgenoise.models.links.model import Scorer
from edgenoise.models.links.ranking import Askers, Pairs, Ranked, best_overall, best_per_node
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.pairs import pack
from edgenoise.study.config.links import LinkConfig
from edgenoise.study.data.dataset import LinkData
from edgenoise.study.data.growth import grown
from edgenoise.study.data.node_lists import read_nodes
from edgenoise.study.data.readers.edge_lists import read_pairs
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.links.building import saved_link_model
from edgenoise.study.tasks.links.reasons import reasons
from edgenoise.study.tasks.task import Query, SavedModel

MAX_ROWS = 50_000_000
PER_LISTED_NODE = 10

_tell = logging.getLogger("edgenoise").warning


class LinkPredictor:
    def __init__(self, saved: SavedModel) -> None:
        config, data, self._arrays = saved
        assert isinstance(config, LinkConfig)
        assert isinstance(data, LinkData)
        self._config, self._data = config, data

    def predict(self, query: Query) -> pd.DataFrame:
        if query.explain and "calibration" not in self._arrays:
            raise InputError(
                "this model has no probabilities. Train it again: edgenoise train DIR."
            )
        data = self._data
        if query.edges is not None or query.features is not None:
            if "embedding" in self._arrays:
                raise InputError(
                    f"model.encoder={self._config.settings()['model.encoder']} is saved as "
                    "the embedding of "
                    "its own graph. Train on the new one: edgenoise train DIR data.edges=FILE."
                )
            data = grown(data, self._config.data, query.edges, query.features)
            for note in data.notes:
                _tell(note)
        ids, scorer, shortlist = pd.Index(data.ids), self._bound(data), None
        if query.pairs is None:
            (*ends, scores), shortlist = _suggestions(scorer, ids, query)
            names = ids[ends[0]], ids[ends[1]]
        else:
            names, ends, scores = self._listed_pairs(scorer, ids, query.pairs)
        table = pd.DataFrame({"source": names[0], "target": names[1], "score": scores})
        if query.explain:
            is_scored = ~np.isnan(scores)
            table["probability"] = _probabilities(scores, self._arrays)
            table["reasons"] = ""
            table.loc[is_scored, "reasons"] = reasons(
                scorer.graph, np.stack(ends)[:, is_scored], ids
            )
        table.attrs["shortlist"] = shortlist
        return table

    def embed(self, signals: Any) -> pd.DataFrame:
        if signals is not None:
            self.reconstruct(signals)
        table = pd.DataFrame(self._bound(self._data).z.numpy()).add_prefix("z")
        table.insert(0, "node", self._data.ids)
        return table

    def reconstruct(self, signals: Any) -> NoReturn:
        raise InputError("this model predicts links. Use predict, or embed without a file.")

    def _bound(self, data: LinkData) -> Scorer:
        features = NodeFeatures(
            data.features, data.nodes, self._arrays.get("idf"), self._data.nodes
        )
        graph = Graph(pack(*torch.tensor(data.edges)), features)
        return saved_link_model(self._config.model, features, self._arrays).bind(graph)

    def _listed_pairs(self, scorer: Scorer, ids: pd.Index, source: Any) -> tuple[Any, Any, Array]:
        """In the order given. A pair with an unknown node gets no score."""
        names, ends = read_pairs(source, ids, self._config.data)
        is_known = ends.min(0) >= 0
        if not is_known.all():
            unknown = f"the graph has no node {names.T[ends.T < 0][0]!r}"
            if 2 * is_known.sum() < len(is_known):
                raise InputError(
                    f"{unknown}, and most pairs have such a node. Use the graph's ids."
                )
            _tell(f"{(~is_known).sum():,} of the pairs have no score: {unknown}, for one.")
        scores = np.full(len(is_known), np.nan, np.float32)
        scores[is_known] = scorer.pairs(Pairs(scorer.graph, ends[:, is_known]))
        return np.where(ends >= 0, ids.to_numpy()[ends], names), ends, scores


def example_suggestions(
    config: LinkConfig, graph: Graph, arrays: Mapping[str, Array], count: int
) -> dict[str, Array]:
    """The best one for each of some nodes, from those with most edges to those with fewest."""
    by_degree = np.argsort(-graph.degrees, kind="stable")[: np.count_nonzero(graph.degrees)]
    askers = Askers(graph, np.unique(by_degree[:: -(-len(by_degree) // count)]))
    scorer = saved_link_model(config.model, graph.features, arrays).bind(graph)
    sources, targets, scores = best_per_node(scorer.candidates(askers, 1), askers, 1)
    order = np.argsort(-scores)
    return {
        "examples.pairs": np.stack([sources, targets])[:, order],
        "examples.probability": _probabilities(scores[order], arrays).astype(float),
    }


def _probabilities(scores: Array, arrays: Mapping[str, Array]) -> Array:
    slope, bias = arrays["calibration"]
    return np.asarray(expit(slope * scores + bias), np.float32)


def _suggestions(scorer: Scorer, ids: pd.Index, query: Query) -> tuple[Ranked, int | None]:
    """With the length of each node's shortlist, unless all its candidates were scored."""
    listed = None if query.nodes is None else read_nodes(query.nodes, ids)
    askers = Askers(scorer.graph, None if listed is None else np.unique(listed))
    nodes, asking = len(ids), len(askers.rows)
    if query.top is None:
        each = PER_LISTED_NODE if query.per_node is None else query.per_node
        _check_rows("per-node", each, asking * min(each, nodes))
        ranked = best_per_node(scorer.candidates(askers, each), askers, each)
    else:
        _check_rows("top", query.top, min(query.top, math.comb(nodes, 2)))
        each = min(-(-query.top // asking), nodes)
        ranked = best_overall(scorer.candidates(askers, each), askers, query.top)
    if listed is not None and query.top is None:  # in the order given
        order = np.argsort(
            pd.Index(pd.unique(listed)).get_indexer(pd.Index(ranked.sources)), kind="stable"
        )
        ranked = Ranked(*(part[order] for part in ranked))
    elif listed is not None:  # with a listed node first
        ends = np.stack(ranked[:2])
        sources, targets = np.where(np.isin(ends[0], listed), ends, ends[::-1])
        ranked = Ranked(sources, targets, ranked.scores)
    if (width := scorer.shortlist_width(each)) >= nodes:
        return ranked, None
    _tell(f"This ranks a shortlist of {width:,} partners for each node, not all pairs.")
    return ranked, width


def _check_rows(option: str, count: int, rows: int) -> None:
    if not isinstance(count, Integral) or count < 1 or rows > MAX_ROWS:
        raise InputError(
            f"{option} {count}: ask for a whole number, from 1 to {MAX_ROWS:,} rows in all."
        )
