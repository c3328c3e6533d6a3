"""The best-scoring unlinked pairs, in row blocks that never add up to an n × n matrix."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.links.graph import Graph
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.pairs import pack_unordered, unpack

BLOCK_VALUES = 1 << 20  # about a core's cache
LEAST_ROWS = 32  # with fewer, a block's products are bound by reading their other side
GROUP_COLUMNS = 32


class Askers:
    """Nodes of a graph that want suggestions. What is worked out for them can be kept here."""

    def __init__(self, graph: Graph, rows: Array | None = None) -> None:
        """`rows` ascend, and are of one side. By default all sources ask."""
        self.graph, self.rows = graph, np.array(graph.space.sources) if rows is None else rows
        self.partners = graph.space.partners(int(self.rows[0]) if len(self.rows) else 0)
        self.shortlists: dict[tuple[int, bool], Any] = {}


class Pairs:
    """Node pairs on a graph. Trials score the same pairs often, so a ranker keeps its work here."""

    def __init__(self, graph: Graph, ends: Array) -> None:
        """`ends` is (2, pairs)."""
        self.graph, self.ends = graph, ends
        self.terms: dict[bool, Tensor] = {}  # by whether features are among them
        self.logits: WeakKeyDictionary[Any, Array] = WeakKeyDictionary()  # by ranker


class Candidates(NamedTuple):
    """A row of scores for each of some nodes. A pair that is no candidate has −∞."""

    rows: Array
    scores: Tensor
    columns: Tensor | None = None  # each score's partner. Without it, every node has a column.

    def partners(self, row: Tensor, place: Tensor) -> Tensor:
        return place if self.columns is None else self.columns[row, place]


class Suggester(Protocol):
    def candidates(self, askers: Askers, count: int) -> Iterator[Candidates]:
        """`count` is how many suggestions will be wanted for a node."""


class Ranked(NamedTuple):
    sources: Array
    targets: Array
    scores: Array


def row_blocks(rows: Array, row_values: int) -> list[Array]:
    height = max(BLOCK_VALUES // row_values, LEAST_ROWS)
    return [rows[start : start + height] for start in range(0, len(rows), height)]


def all_candidates(
    askers: Askers, block: Callable[[Array], Tensor], row_values: int
) -> Iterator[Candidates]:
    """Every possible partner that is not a neighbour already."""
    for rows in row_blocks(askers.rows, row_values):
        scores = block(rows)
        scores.numpy()[askers.graph.matrix[rows].tocoo().coords] = -np.inf
        scores.numpy()[np.arange(len(rows)), askers.graph.space.twin(rows)] = -np.inf
        scores[:, : askers.partners.start] = scores[:, askers.partners.stop :] = -torch.inf
        yield Candidates(rows, scores)


def best_per_node(blocks: Iterable[Candidates], askers: Askers, count: int) -> Ranked:
    # Filled in place: small results that outlive each block would fragment the heap.
    shape, start = (len(askers.rows), min(count, askers.graph.nodes)), 0
    best, targets = torch.full(shape, -torch.inf), torch.empty(shape, dtype=torch.int64)
    for block in blocks:
        scores, places = largest(block.scores, min(count, block.scores.size(1)), in_order=True)
        own = slice(start, start := start + len(scores)), slice(scores.size(1))
        best[own], targets[own] = scores, block.partners(torch.arange(len(scores))[:, None], places)
    is_pair = (best > -torch.inf).numpy()
    return Ranked(
        askers.rows[is_pair.nonzero()[0]], targets.numpy()[is_pair], best.numpy()[is_pair]
    )


def best_overall(blocks: Iterable[Candidates], askers: Askers, count: int) -> Ranked:
    best = BestPairs(askers, count)
    for block in blocks:
        best.add(block)
    targets, sources = unpack(best.pairs)
    return Ranked(sources, targets, best.scores)


class BestPairs:
    """The best pairs so far that have an asking end, each once, best first."""

    def __init__(self, askers: Askers, count: int) -> None:
        self._count, self._asks = count, np.zeros(askers.graph.nodes, bool)
        self._asks[askers.rows] = True
        self.pairs, self.scores = np.zeros(0, np.int64), np.zeros(0, np.float32)
        self.floor = np.finfo(np.float32).min  # the last one's score, once there are enough
        self.ties_left_out = 0

    def add(self, block: Candidates) -> None:
        values, floor = block.scores.numpy(), self.floor
        if len(self.pairs) < self._count and values.size > 2 * self._count:
            # A pair is there twice at most.
            floor = max(np.partition(values.ravel(), -2 * self._count)[-2 * self._count], floor)
        rising = np.flatnonzero(values.max(1) >= floor)
        near = values[rising]
        is_near = near >= floor
        if block.columns is None:  # a pair of two asking nodes is in both their rows
            is_near &= (block.rows[rising, None] < np.arange(near.shape[1])) | ~self._asks
            if len(self.pairs) == self._count:  # a tie cannot get in, and there may be millions
                self.ties_left_out += int(np.count_nonzero(is_near & (near == floor)))
                is_near &= near > floor
        row, place = np.divmod(np.flatnonzero(is_near), values.shape[1])
        row = rising[row]
        sources, scores = block.rows[row], values[row, place]
        targets = block.partners(torch.from_numpy(row), torch.from_numpy(place)).numpy()
        pairs = pack_unordered(sources, targets)
        if block.columns is not None:
            own = np.flatnonzero(~np.isin(pairs, self.pairs))
            own = own[np.unique(pairs[own], return_index=True)[1]]
            pairs, scores = pairs[own], scores[own]
        pairs, scores = np.append(self.pairs, pairs), np.append(self.scores, scores)
        order = np.argsort(-scores, kind="stable")
        self.pairs, self.scores = pairs[order[: self._count]], scores[order[: self._count]]
        if len(self.pairs) == self._count:
            earlier = self.ties_left_out * (self.scores[-1] == self.floor)
            self.floor = self.scores[-1]
            self.ties_left_out = earlier + int((scores[order[self._count :]] == self.floor).sum())


def largest(scores: Tensor, count: int, *, in_order: bool) -> tuple[Tensor, Tensor]:
    """Each row's `topk`. Only the groups of columns with the largest maxima can hold it."""
    groups = scores.size(1) // GROUP_COLUMNS
    if 2 * count > groups and not in_order:  # NumPy's vectorised partition is several times as fast
        places = torch.from_numpy(np.argpartition(scores.numpy(), -count)[:, -count:])
        return scores.gather(1, places), places
    if 2 * count > groups:
        return scores.topk(count, sorted=in_order)
    # A group takes every n-th column, so that its maximum is over whole vectors.
    grouped = scores[:, : groups * GROUP_COLUMNS].unflatten(1, (GROUP_COLUMNS, groups))
    chosen = grouped.amax(1).topk(count, sorted=False).indices
    members = (chosen[:, None] + groups * torch.arange(GROUP_COLUMNS)[:, None]).flatten(1)
    rest = torch.arange(groups * GROUP_COLUMNS, scores.size(1)).expand(len(scores), -1)
    columns = torch.cat([members, rest], 1)
    best, places = scores.gather(1, columns).topk(count, sorted=in_order)
    return best, columns.gather(1, places)
