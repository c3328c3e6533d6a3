"""What validation edges decide about a trained model: its blend, and its probabilities."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from edgenoise.models.links.blend import fit_weights
from edgenoise.models.links.model import LOGIT, RANKER, Scorer
from edgenoise.models.links.ranking import best_per_node
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.pairs import pack, pack_unordered
from edgenoise.study.tasks.links.evaluation import HiddenEdges
from edgenoise.study.tasks.links.splits import SeedSplit

if TYPE_CHECKING:
    from edgenoise.models.links.ranker import Ranker

MISSING_SHARE = 0.1  # a probability is for a graph that lacks this share of its true edges
EACH_KIND = 5000  # of a blend's non-edges: the ranker's best, and a sample of the others
CALIBRATED_PER_NODE = 20
# On its shortlists the ranker alone is hard to improve on, so more edges are needed to move away.
PAIR_PRIOR, SHORTLIST_PRIOR = 2.0, 30.0


class BlendPairs:
    """The validation pairs that the deciding metric is about, with the ranker's logits."""

    def __init__(self, split: SeedSplit, ranker: Ranker, hidden: HiddenEdges | None) -> None:
        if hidden is None:
            pairs, is_edge, self._labelled = split.val.pairs, split.val.is_edge, 1.0
        else:
            pairs, self._labelled = ranker.shortlist(hidden.askers, 1).pairs, split.validation_share
            is_edge = np.isin(pack(*pairs.ends), hidden.edges)
        self._prior = PAIR_PRIOR if hidden is None else SHORTLIST_PRIOR
        logits = ranker.logits(pairs)
        # A fit on pairs with an end that has no training edge would learn that it has a hidden one.
        is_linked = split.graph.is_linked[pairs.ends].all(0)
        others = np.flatnonzero(is_linked & ~is_edge)
        others = others[np.argsort(-logits[others], kind="stable")]
        stride = 1 + len(others) // EACH_KIND
        parts = np.flatnonzero(is_linked & is_edge), others[:EACH_KIND], others[EACH_KIND::stride]
        used = np.concatenate(parts)
        self._ends, self._logits, self._is_edge = pairs.ends[:, used], logits[used], is_edge[used]
        self._counts = np.repeat([1, 1, stride], list(map(len, parts)))

    def blend(self, scorer: Scorer) -> dict[str, float]:
        if not self._is_edge.any():
            return {LOGIT: 0.0, RANKER: 1.0}
        inputs, start = np.column_stack([scorer.logits(self._ends), self._logits]), np.array([0, 1])
        weights = fit_weights(
            inputs, self._is_edge, self._counts, start, self._labelled, self._prior
        )
        return {LOGIT: weights[0], RANKER: weights[1]}


def calibration(scorer: Scorer, split: SeedSplit, hidden: HiddenEdges) -> Array:
    """The slope and the bias that turn a score into log odds, from each node's best suggestions."""
    sources, targets, scores = best_per_node(
        hidden.candidates(scorer, CALIBRATED_PER_NODE), hidden.askers, CALIBRATED_PER_NODE
    )
    pairs, first = np.unique(pack_unordered(sources, targets), return_index=True)
    if not len(pairs):
        return np.zeros(2)
    is_edge, start = np.isin(pairs, hidden.edges), np.array([RANKER in scorer.blend], float)
    # Validation cannot tell the test's edges, or those that the file lacks, from non-edges.
    val, training = split.parts.val.size(1), len(split.graph.edges)
    held_out, odds = val + split.parts.test.size(1), MISSING_SHARE / (1 - MISSING_SHARE)
    unknown = held_out + odds * (held_out + training)
    slope, bias = fit_weights(
        scores[first, None], is_edge, np.ones(len(pairs)), start, val / unknown
    )
    return np.array([slope, bias + np.log(odds / (unknown / training))])
