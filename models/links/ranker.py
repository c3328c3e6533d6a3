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

from edgenoise.models.links.graph import Graph
from edgenoise.models.links.pair_terms import pair_terms, term_count
from edgenoise.models.links.ranking import Askers, Candidates, Pairs
from edgenoise.models.links.shortlists import (
    Shortlist,
    shortlist,
    shortlist_columns,
    shortlist_width,
)
from edgenoise.models.ops.adam import Adam
from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.perceptron import Perceptron
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import unpack
from edgenoise.noise.rates import share_of
from edgenoise.noise.spaces import PairSpace

WIDTHS = (64, 32, 1)
NETWORKS = 2  # side by side; their logits are averaged
DROPPED_EDGES = 16_000  # wanted over all rounds
MOST_ROUNDS = 8
NEGATIVES, NEGATIVE_ASKERS = 100_000, 4000  # on shortlists, and whose these are, over all rounds
FAR_PARTNERS = 5  # for each of those nodes, drawn from the whole graph
BATCH, POSITIVES_IN_BATCH = 512, 128
LEAST_STEPS, MOST_STEPS, EDGES_A_STEP = 600, 1500, 15  # a small graph's edges are soon memorised
LR, WEIGHT_DECAY = 0.01, 1e-4
ROWS_AT_ONCE = 1 << 12


class Examples(NamedTuple):
    terms: Tensor  # (pairs, terms)
    is_edge: Tensor
    offsets: Tensor  # how much sampling has raised each pair's log odds


class Ranker(nn.Module):
    """Its logit is a pair's log odds of being an edge, where `rate` of the edges are missing."""

    def __init__(self, space: PairSpace, draws: Draws, *, with_features: bool) -> None:
        super().__init__()
        self.with_features = with_features
        inputs = 2 * term_count(space, with_features=with_features)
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

    def shortlist_width(self, graph: Graph, count: int) -> int:
        return shortlist_width(graph, count, with_features=self.with_features)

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
        steps = min(max(len(graph.edges) // EDGES_A_STEP, LEAST_STEPS), MOST_STEPS)
        picks = [
            each[self._draws.fork(name).below(len(each), steps * size)].view(NETWORKS, steps, -1)
            for name, each, size in zip(("edges", "others"), (edges, others), sizes, strict=True)
        ]
        labels = (torch.arange(BATCH) < POSITIVES_IN_BATCH).float()
        optimiser = Adam(self.network.parameters(), LR, WEIGHT_DECAY)
        with torch.enable_grad():
            for step, batch in enumerate(torch.cat(picks, 2).unbind(1)):
                inputs = terms.index_select(0, batch.flatten()).view(*batch.shape, -1)
                logits = self._forward(inputs)
                gradient = ((logits.detach() + offsets[batch]).sigmoid_() - labels) / BATCH
                optimiser.descend([logits], [gradient], min((step + 1) / 20, 1 - step / steps))
        return self

    def _forward(self, terms: Tensor) -> Tensor:
        """(networks, pairs) from (pairs, terms), or from a batch for each network."""
        inputs = ((terms - self.centre) / self.spread).expand(NETWORKS, -1, -1)
        return self.network.forward(inputs)[:, :, 0]


def _side_by_side(terms: Tensor) -> Tensor:
    return torch.cat(terms.unbind(), 1).float()


def _examples(graph: Graph, rate: float, draws: Draws, with_features: bool) -> Examples:
    count = max(share_of(len(graph.edges), rate), 1)
    rounds = min(math.ceil(DROPPED_EDGES / count), MOST_ROUNDS)
    each = [_round(graph, count, rounds, draws.fork(i), with_features) for i in range(rounds)]
    return Examples(*map(torch.cat, zip(*each, strict=True)))


def _round(graph: Graph, count: int, rounds: int, draws: Draws, with_features: bool) -> Examples:
    """An example is a node that asks, and a partner on its shortlist or beyond it.

    Both must keep an edge: that a node has none would give its dropped edges away.
    """

    def some(items: Array, most: int, name: str) -> tuple[Array, float]:
        """A sample along the last axis, and the share that it is."""
        chosen = draws.fork(name).permutation(items.shape[-1])[0, :most].numpy()
        return items[..., chosen], (len(chosen) + 1e-9) / (items.shape[-1] + 1e-9)

    shuffled = graph.edges[draws.fork("drop").permutation(len(graph.edges))[0]]
    kept = Graph(shuffled[count:], graph.features)
    is_linked, dropped = kept.is_linked, np.stack(unpack(shuffled[:count].numpy()))
    edges, edge_share = some(dropped[:, is_linked[dropped].all(0)], DROPPED_EDGES, "edges")
    space = graph.space
    edges = edges[::-1] if space.has_sides else np.hstack([edges, edges[::-1]])
    sources, linked = (
        np.array(side)[is_linked[side.start : side.stop]] for side in (space.sources, space.targets)
    )
    sample, row_share = some(sources, NEGATIVE_ASKERS // rounds, "askers")
    askers = Askers(kept, np.union1d(sample, edges[0]))
    columns = shortlist_columns(askers, 1, with_features=with_features)

    def is_listed(pairs: Array) -> Array:
        return np.asarray((columns[askers.rows.searchsorted(pairs[0])] == pairs[1, :, None]).any(1))

    def non_edges(partners: Array) -> Array:
        """From a row of partners for each node of the sample."""
        pairs = np.stack([sample.repeat(partners.shape[1]), partners.ravel()])
        pairs = pairs[:, (pairs[1] >= 0) & is_linked[pairs[1]] & space.allows(*pairs)]
        return np.asarray(pairs[:, ~graph.links(*pairs)])

    listed = columns[askers.rows.searchsorted(sample)]
    near, near_share = some(non_edges(listed), NEGATIVES // rounds, "near")
    drawn = draws.fork("far").below(max(len(linked), 1), len(sample) * FAR_PARTNERS)
    far = non_edges(linked[drawn.numpy().reshape(-1, FAR_PARTNERS)])
    pairs = np.hstack([edges, near, far[:, ~is_listed(far)]])
    shares = row_share * np.where(is_listed(pairs), near_share, FAR_PARTNERS / max(len(linked), 1))
    return Examples(
        _side_by_side(pair_terms(kept, pairs, with_features)),
        torch.arange(pairs.shape[1]) < edges.shape[1],
        torch.from_numpy(np.log(edge_share / shares)).float(),
    )
