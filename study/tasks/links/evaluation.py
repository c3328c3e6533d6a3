"""Judging scores on held-out edges: against some non-edges, and against all candidates.

Where every node has an edge, a node without a known edge must have a held-out one. That is worth
nothing in use, so such a node asks for no suggestions and is offered as none.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.links.graph import Graph
from edgenoise.models.links.ranking import (
    Askers,
    BestPairs,
    Candidates,
    Pairs,
    Suggester,
    largest,
    row_blocks,
)
from edgenoise.models.ops.matrices import Array, adjacency_of
from edgenoise.noise.pairs import pack, pack_unordered, unpack
from edgenoise.study.tasks.metrics import Outcomes

LONGEST_LIST = 20
_GAINS = np.append(0, np.cumsum(1 / np.log2(2 + np.arange(LONGEST_LIST))))  # of the first k ranks


class HeldOutPairs:
    """Held-out edges and the non-edges that they are ranked against."""

    def __init__(
        self, graph: Graph, drawn: Tensor, given: Array | None, protocol: str | None
    ) -> None:
        """`drawn` (2, pairs) has the edges above drawn non-edges, which `given` ones replace."""
        ends = np.stack(unpack(drawn.flatten().numpy()))
        self._edges, self._given = drawn.size(1), given
        if given is not None:
            ends = np.hstack([ends[:, : self._edges], given.reshape(-1, 2).T])
        self.pairs = Pairs(graph, ends)
        self.is_edge = np.arange(ends.shape[1]) < self._edges
        self.is_linked = graph.is_linked[ends].all(0) & (ends[0] != ends[1])
        self._counts = self.is_linked | (protocol == "paper")

    def outcomes(self, scores: Array) -> Outcomes:
        edges, others = np.split(scores, [self._edges])
        if self._given is None:
            items = np.where(self._counts, scores, np.nan).reshape(2, -1)
            return {"items": items, "non_edges": self._counts[self._edges :].sum()}
        given = others.reshape(self._given.shape[:-1]).T
        kind = "own" if given.ndim == 2 else "shared"
        return {"edges": edges, kind: given, "non_edges": np.array(len(given))}


class HiddenEdges:
    """Held-out edges among all the candidates of some nodes."""

    def __init__(self, graph: Graph, edges: Tensor, sample: Array) -> None:
        """`edges` are packed. The nodes of `sample` ask, as far as they have a known edge."""
        self._is_linked = graph.is_linked
        self.askers = Askers(graph, np.sort(sample[self._is_linked[sample]]))
        self._asks = np.isin(np.arange(graph.nodes), self.askers.rows)
        ends = np.stack(unpack(edges.numpy()))
        ends = ends[:, self._is_linked[ends].all(0) & self._asks[ends].any(0)]
        self.edges, self._hidden = np.sort(pack(*ends)), adjacency_of(ends, graph.nodes)

    def candidates(self, suggester: Suggester, count: int) -> Iterator[Candidates]:
        """Those that `predict` would rank, among the nodes that have a known edge."""
        unlinked = np.flatnonzero(~self._is_linked)
        for block in suggester.candidates(self.askers, count):
            if block.columns is None:
                block.scores.numpy()[:, unlinked] = -np.inf
            else:
                block.scores.numpy()[~self._is_linked[block.columns]] = -np.inf
            yield block

    def outcomes(self, suggester: Suggester) -> Outcomes:
        """For each node that asks: whether it has a hidden edge, its recall at 10 and 20, its NDCG,
        and how many hidden edges it has and how many of them are among the best pairs.

        Ties fall at random, and each figure is the expectation over that.
        """
        best, found = BestPairs(self.askers, max(len(self.edges), 1)), []
        for block in self.candidates(suggester, LONGEST_LIST):
            best.add(block)
            found.append(self._standings(block))
        source, target, score, above, tied = map(np.concatenate, zip(*found, strict=True))
        # Each pair counts once: for its earlier end, unless only the other one lists it.
        pairs = pack_unordered(source, target)
        order = np.lexsort((source, score == -np.inf))
        is_first = np.isin(
            np.arange(len(pairs)), order[np.unique(pairs[order], return_index=True)[1]]
        )
        ties = (best.scores == best.floor).sum()
        chance = (score > best.floor) + (score == best.floor) * ties / max(
            ties + best.ties_left_out, 1
        )
        overall = (self._totals(source, each) for each in (is_first, is_first * chance))
        return {"nodes": np.stack([*self._of_lists(source, above, tied), *overall])}

    def list_outcomes(self, suggester: Suggester) -> Outcomes:
        """Without the best pairs overall, so that only nodes with a hidden edge need to ask."""
        own = self._of_nodes_with_hidden_edges
        found = map(own._standings, own.candidates(suggester, LONGEST_LIST))
        source, _, _, above, tied = map(np.concatenate, zip(*found, strict=True))
        return {"nodes": np.stack(own._of_lists(source, above, tied))}

    @cached_property
    def _of_nodes_with_hidden_edges(self) -> "HiddenEdges":
        rows = self.askers.rows
        some = rows[np.diff(self._hidden.indptr)[rows] > 0]
        return HiddenEdges(
            self.askers.graph, torch.from_numpy(self.edges), some if len(some) else rows
        )

    def _of_lists(self, source: Array, above: Array, tied: Array) -> list[Array]:
        wanted = np.diff(self._hidden.indptr)[self.askers.rows]
        hits = (self._totals(source, ((k - above) / tied).clip(0, 1)) for k in (10, 20))
        gains = np.diff(_GAINS[np.stack([above, above + tied]).clip(max=LONGEST_LIST)], axis=0)[0]
        ndcg = self._totals(source, gains / tied) / _GAINS[wanted.clip(1, LONGEST_LIST)]
        return [wanted > 0, *(each / wanted.clip(1) for each in hits), ndcg]

    def _totals(self, source: Array, values: Array) -> Array:
        return np.bincount(np.searchsorted(self.askers.rows, source), values, len(self.askers.rows))

    def _standings(self, block: Candidates) -> tuple[Array, ...]:
        """Each hidden edge of these nodes, its score, and how many lie above it and tie with it."""
        row, target = (each.astype(np.int64) for each in self._hidden[block.rows].tocoo().coords)
        values = block.scores.numpy()
        if block.columns is None:
            score = values[row, target]
        else:
            score = np.where(
                block.columns.numpy()[row] == target[:, None], values[row], -np.inf
            ).max(1)
        asking, place = np.unique(row, return_inverse=True)
        last = largest(block.scores[asking], min(LONGEST_LIST, values.shape[1]), in_order=True)[0]
        above, tied = np.full(len(row), LONGEST_LIST), np.ones(len(row), int)
        near = np.flatnonzero((score >= last[:, -1].numpy()[place]) & (score > -np.inf))
        above[near] = (last.numpy()[place[near]] > score[near, None]).sum(1)
        for some in row_blocks(near, values.shape[1]):
            tied[some] = (values[row[some]] == score[some, None]).sum(1)
        return block.rows[row], target, score, above, tied
