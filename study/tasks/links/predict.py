"""A saved link model's suggestions, scores and embeddings, in the user's ids."""

import logging
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array, eye_array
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
from edgenoise.study.tasks.task import Predictor, Query, SavedModel

MAX_ROWS = 50_000_000
PER_LISTED_NODE = 10

_tell = logging.getLogger("edgenoise").warning


class LinkPredictor(Predictor):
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
        data, places = self._data, None
        if query.edges is not None or query.features is not None:
            if "embedding" in self._arrays:
                raise InputError(
                    f"model.encoder={self._config.settings()['model.encoder']} is saved as "
                    "the embedding of "
                    "its own graph. Train on the new one: edgenoise train DIR data.edges=FILE."
                )
            data, places = grown(data, self._config.data, query.edges, query.features)
            for note in data.notes:
                _tell(note)
        ids, scorer, shortlist = _vertex_ids(data), self._bound(data, places), None
        if query.pairs is None:
            (*ends, scores), shortlist = _suggestions(scorer, data, query)
            names = ids[ends[0]], ids[ends[1]]
        else:
            names, ends, scores = self._listed_pairs(scorer, data, query.pairs)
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
        table.insert(0, "node", _vertex_ids(self._data))
        if (space := self._data.space).has_sides:
            table.insert(
                1, "side", ["source"] * len(space.sources) + ["target"] * len(space.targets)
            )
        return table

    def reconstruct(self, signals: Any) -> NoReturn:
        raise InputError("this model predicts links. Use predict, or embed without a file.")

    def _bound(self, data: LinkData, places: Array | None = None) -> Scorer:
        """`places` are those of the saved nodes, in a graph that has grown."""
        identities = None
        if places is not None:
            identities = csr_array(eye_array(data.nodes, dtype=np.float32, format="csc")[:, places])
        features = NodeFeatures(data.features, data.space, self._arrays.get("idf"), identities)
        graph = Graph(pack(*torch.tensor(data.edges)), features)
        return saved_link_model(self._config.model, features, self._arrays).bind(graph)

    def _listed_pairs(self, scorer: Scorer, data: LinkData, source: Any) -> tuple[Any, Any, Array]:
        """In the order given. A pair with an unknown node gets no score."""
        sides, ids = (data.space.sources, data.space.targets), _vertex_ids(data)
        names, ends = read_pairs(source, list(map(data.ids_of, sides)), self._config.data)
        ends[1, ends[1] >= 0] += data.space.targets.start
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
    degrees = graph.degrees[: len(graph.space.sources)]
    by_degree = np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]
    askers = Askers(graph, np.unique(by_degree[:: -(-len(by_degree) // count)]))
    scorer = saved_link_model(config.model, graph.features, arrays).bind(graph)
    sources, targets, scores = best_per_node(scorer.candidates(askers, 1), askers, 1)
    order = np.argsort(-scores)
    return {
        "examples.pairs": np.stack([sources, targets])[:, order],
        "examples.probability": _probabilities(scores[order], arrays).astype(float),
    }


def _vertex_ids(data: LinkData) -> pd.Index:
    return pd.Index(data.ids * (data.space.vertices // data.nodes))


def _probabilities(scores: Array, arrays: Mapping[str, Array]) -> Array:
    slope, bias = arrays["calibration"]
    return np.asarray(expit(slope * scores + bias), np.float32)


def _suggestions(scorer: Scorer, data: LinkData, query: Query) -> tuple[Ranked, int | None]:
    """With the length of each node's shortlist, unless all its candidates were scored."""
    space = data.space
    if query.side not in ("sources", "targets"):
        raise InputError(f"side {query.side!r}: ask for sources or targets.")
    side = space.sources if query.side == "sources" else space.targets
    listed = (
        None if query.nodes is None else read_nodes(query.nodes, data.ids_of(side)) + side.start
    )
    askers = Askers(scorer.graph, np.array(side) if listed is None else np.unique(listed))
    nodes, asking = len(askers.partners), len(askers.rows)
    if query.top is None:
        each = PER_LISTED_NODE if query.per_node is None else query.per_node
        _check_rows("per-node", each, asking * min(each, nodes))
        ranked = best_per_node(scorer.candidates(askers, each), askers, each)
    else:
        _check_rows("top", query.top, min(query.top, space.count))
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
    if space.has_sides:  # whichever side asked
        ranked = Ranked(np.minimum(*ranked[:2]), np.maximum(*ranked[:2]), ranked.scores)
    if (width := scorer.shortlist_width(each)) >= nodes:
        return ranked, None
    _tell(f"This ranks a shortlist of {width:,} partners for each node, not all pairs.")
    return ranked, width


def _check_rows(option: str, count: int, rows: int) -> None:
    if not isinstance(count, Integral) or count < 1 or rows > MAX_ROWS:
        raise InputError(
            f"{option} {count}: ask for a whole number, from 1 to {MAX_ROWS:,} rows in all."
        )
