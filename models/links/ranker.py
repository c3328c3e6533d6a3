"""A small network that learns from edge noise which unlinked pairs are missing edges.

Some of the known edges are dropped. It then learns to tell them from the other pairs on the
shortlists of what is left, by the paths and features that remain.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from edgenoise.models.links import walks
from edgenoise.models.links.graph import Graph
from edgenoise.models.links.pair_terms import (
    Shortlist,
    pair_terms,
    shortlist,
    shortlist_columns,
    shortlist_width,
)
from edgenoise.models.links.ranking import Askers, Candidates, Pairs
from edgenoise.models.ops.adam import Adam
from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.perceptron import Perceptron
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import pack, unpack
from edgenoise.noise.rates import share_of

WIDTHS = (64, 32, 1)
NETWORKS = 3  # side by side; their logits are averaged
DROPPED_EDGES = 8000  # wanted over all rounds
MOST_ROUNDS = 8
MOST_ASKERS = 6000  # in a round
NEGATIVES = 100_000  # over all rounds
BATCH, POSITIVES_IN_BATCH, STEPS = 512, 64, 600
LR, WEIGHT_DECAY = 0.01, 1e-4
ROWS_AT_ONCE = 1 << 12


class Examples(NamedTuple):
    terms: Tensor  # (pairs, terms)
    is_edge: Tensor
    offsets: Tensor  # how much sampling has raised each pair's log odds


class Ranker(nn.Module):
    """Its logit is a pair's log odds of being an edge, where `rate` of the edges are missing."""

    def __init__(self, draws: Draws, *, with_features: bool) -> None:
        super().__init__()
        self.with_features = with_features
        inputs = 2 * (len(walks.PATH_TERMS) + len(walks.FEATURE_TERMS) * with_features)
        self._draws = draws.at(torch.arange(NETWORKS)[:, None, None])
        self.network = Perceptron.lecun([inputs, *WIDTHS], self._draws.fork("weights"), leak=0.0)
        self.centre, self.spread = nn.Buffer(torch.zeros(inputs)), nn.Buffer(torch.ones(inputs))

    @torch.no_grad()
    def logits(self, pairs: Pairs) -> Array:
        if self not in pairs.logits:
            if self.with_features not in pairs.terms:
                terms = pair_terms(pairs.graph, pairs.ends, self.with_features)
                pairs.terms[self.with_features] = terms
            chunks = pairs.terms[self.with_features].split(ROWS_AT_ONCE, 1)
            logits = [self._forward(_side_by_side(chunk)).mean(0) for chunk in chunks]
            pairs.logits[self] = torch.cat(logits).numpy()
        return pairs.logits[self]

    def shortlist(self, askers: Askers, count: int) -> Shortlist:
        return shortlist(askers, count, with_features=self.with_features)

    def shortlist_width(self, count: int) -> int:
        return shortlist_width(count, with_features=self.with_features)

    def candidates(
        self, askers: Askers, count: int, score: Callable[[Pairs], Array] | None = None
    ) -> Iterator[Candidates]:
        """By `score`, or by the ranker alone."""
        columns, pairs, places = self.shortlist(askers, count)
        scores = np.append((score or self.logits)(pairs), np.float32(-np.inf))[places]
        yield Candidates(askers.rows, torch.from_numpy(scores), columns)

    def fit(self, graph: Graph, rate: float) -> Self:
        terms, is_edge, offsets = _examples(
            graph, rate, self._draws.split(NETWORKS)[0], self.with_features
        )
        edges, others = (each.nonzero()[:, 0] for each in (is_edge, ~is_edge))
        if not len(edges) or not len(others):  # nothing to learn from: every pair ties
            self.network.weights[-1].detach().zero_()
            return self
        self.centre[:], self.spread[:] = terms.mean(0), terms.std(0) + 1e-2
        sizes = POSITIVES_IN_BATCH, BATCH - POSITIVES_IN_BATCH
        offsets += math.log(sizes[0] / len(edges) * len(others) / sizes[1])
        self.network.biases[-1].detach().fill_(math.log(sizes[0] / sizes[1]) - offsets.median())
        picks = [
            each[self._draws.fork(name).below(len(each), STEPS * size)].view(NETWORKS, STEPS, -1)
            for name, each, size in zip(("edges", "others"), (edges, others), sizes, strict=True)
        ]
        labels = (torch.arange(BATCH) < POSITIVES_IN_BATCH).float()
        optimiser = Adam(self.network.parameters(), LR, WEIGHT_DECAY)
        with torch.enable_grad():
            for step, batch in enumerate(torch.cat(picks, 2).unbind(1)):
                logits = self._forward(
                    terms.index_select(0, batch.flatten()).view(*batch.shape, -1)
                )
                gradient = ((logits.detach() + offsets[batch]).sigmoid_() - labels) / BATCH
                optimiser.descend([logits], [gradient], min((step + 1) / 20, 1 - step / STEPS))
        return self

    def _forward(self, terms: Tensor) -> Tensor:
        """(networks, pairs) from (pairs, terms), or from a batch for each network."""
        inputs = ((terms - self.centre) / self.spread).expand(NETWORKS, -1, -1)
        return self.network.forward(inputs)[:, :, 0]


def _side_by_side(terms: Tensor) -> Tensor:
    return torch.cat(terms.unbind(), 1).float()


def _examples(graph: Graph, rate: float, draws: Draws, with_features: bool) -> Examples:
    count = max(share_of(len(graph.edges), rate), 1)
    seen = count * min(2 * MOST_ASKERS / graph.nodes, 1)
    rounds = min(math.ceil(DROPPED_EDGES / seen), MOST_ROUNDS)
    each = [
        _round(graph, count, NEGATIVES // rounds, draws.fork(number), with_features)
        for number in range(rounds)
    ]
    return Examples(*map(torch.cat, zip(*each, strict=True)))


def _round(graph: Graph, count: int, negatives: int, draws: Draws, with_features: bool) -> Examples:
    """Only pairs whose ends both keep an edge: that a node has none would give its edges away."""
    shuffled = graph.edges[draws.fork("drop").permutation(len(graph.edges))[0]]
    dropped, kept = shuffled[:count].numpy(), Graph(shuffled[count:], graph.features)
    linked = np.flatnonzero(kept.degrees)
    rows = np.sort(linked[draws.fork("askers").permutation(len(linked))[0, :MOST_ASKERS].numpy()])
    columns = shortlist_columns(Askers(kept, rows), 1, with_features=with_features)
    near = _linked_pairs(kept, rows[:, None].repeat(columns.shape[1], 1), columns)
    is_near = np.isin(dropped, near)
    near = near[~np.isin(near, dropped)]
    chosen = near[draws.fork("near").permutation(len(near))[0, :negatives].numpy()]

    # Some pairs beyond the shortlists, so that any pair can be scored.
    drawn = (
        each[draws.fork(name).below(max(len(each), 1), negatives // 4 * bool(len(each)))[0].numpy()]
        for name, each in (("from", rows), ("to", linked))
    )
    far = _linked_pairs(kept, *drawn)
    far = far[~np.isin(far, near) & ~np.isin(far, graph.edges.numpy())]
    far_edges = _linked_pairs(kept, *unpack(dropped[~is_near]))
    far_edges = far_edges[np.isin(np.stack(unpack(far_edges)), rows).any(0)]
    all_far = math.comb(len(linked), 2) - math.comb(len(linked) - len(rows), 2) - len(near)

    parts = dropped[is_near], chosen, far_edges, far
    odds = [(len(near) + 1) / (len(chosen) + 1), (max(all_far, 0) + 1) / (len(far) + 1)]
    terms = pair_terms(kept, np.stack(unpack(np.concatenate(parts))), with_features)
    sizes = torch.tensor(list(map(len, parts)))
    return Examples(
        _side_by_side(terms),
        torch.tensor([True, False, True, False]).repeat_interleave(sizes),
        torch.tensor(odds).log().repeat_interleave(2).repeat_interleave(sizes),
    )


def _linked_pairs(graph: Graph, first: Array, second: Array) -> Array:
    """Packed and distinct, of those whose ends differ and both have an edge."""
    is_kept = (second >= 0) & (first != second) & (graph.degrees[[first, second]] > 0).all(0)
    first, second = first[is_kept].astype(np.int64), second[is_kept]
    return np.unique(pack(np.maximum(first, second), np.minimum(first, second)))
