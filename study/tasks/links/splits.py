"""What each seed trains, validates and tests on."""

from __future__ import annotations

from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from edgenoise.models.links.graph import Graph, NodeFeatures
from edgenoise.models.links.sided_heuristics import heuristics_for
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.draws import Draws, sort_rows
from edgenoise.noise.edges import NonEdges
from edgenoise.noise.pairs import pack, unpack
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.links import LinkConfig, LinkSettings, LinkSplit
from edgenoise.study.data.dataset import POOL, TEST, VAL, LinkData
from edgenoise.study.tasks.links.building import fitted_ranker
from edgenoise.study.tasks.links.checks import edge_roles, held_out_edges, ranked_nodes
from edgenoise.study.tasks.links.evaluation import HeldOutPairs, HiddenEdges
from edgenoise.study.tasks.metrics import Outcomes
from edgenoise.study.tasks.task import split_draws

if TYPE_CHECKING:
    from edgenoise.models.links.ranker import Ranker


class EdgeSplit(NamedTuple):
    """One seed's pairs, packed."""

    train: Tensor  # (edges,) sorted, so it says nothing about what was held out
    val: Tensor  # (2, pairs): edges, then as many non-edges of the full graph
    test: Tensor  # (2, pairs)


def split_edges(dataset: LinkData, split: LinkSplit, seed: int) -> EdgeSplit:
    for_val, for_test = split_draws(split, seed)
    edges = pack(*torch.tensor(dataset.edges))[None]
    roles = torch.tensor(edge_roles(dataset, split))
    val_count, test_count = held_out_edges(dataset, split)

    def hold_out(
        pool: Tensor, taken: Tensor, role: int, count: int, draws: Draws
    ) -> tuple[Tensor, Tensor]:
        held = edges[:, roles == role]
        if not held.numel():
            shuffled = pool.gather(1, draws.fork("edges").permutation(pool.size(1)))
            held, pool = shuffled[:, :count], sort_rows(shuffled[:, count:])
        non_edges = NonEdges(taken, dataset.space).sample(draws.fork("non-edges"), count)
        return torch.cat([held, non_edges]), pool

    test, rest = hold_out(edges[:, roles == POOL], edges, TEST, test_count, for_test)
    val, train = hold_out(rest, torch.cat([edges, test[1:]], 1), VAL, val_count, for_val)
    ends, space = torch.cat(unpack(train[0])), dataset.space
    is_linked = torch.cat([ends, space.twin(ends)]).bincount(minlength=space.vertices) > 0
    if split.protocol == "linked" and not is_linked.all():
        drawn = _non_edges_among(
            space, is_linked, edges[0], for_val.fork("linked"), val_count + test_count
        )
        val[1], test[1] = drawn[:val_count], drawn[val_count:]
    return EdgeSplit(train[0], val, test)


def _non_edges_among(
    space: PairSpace, is_kept: Tensor, edges: Tensor, draws: Draws, count: int
) -> Tensor:
    """Padded with `EMPTY` where there are too few."""
    ends, nodes = torch.stack(unpack(edges)), is_kept.nonzero()[:, 0]
    inside = torch.searchsorted(nodes, ends[:, is_kept[ends].all(0)].contiguous())
    non_edges = NonEdges(pack(*inside)[None], space.among(is_kept))
    drawn = non_edges.sample(draws, min(count, non_edges.total, inside.size(1)))[0]
    return F.pad(pack(*(nodes[end] for end in unpack(drawn))), (0, count - len(drawn)))


class SeedSplit:
    """One seed's training graph, with what is held out from it."""

    def __init__(
        self, dataset: LinkData, features: NodeFeatures, split: LinkSplit, seed: int
    ) -> None:
        self.parts, self._split, self._seed = split_edges(dataset, split, seed), split, seed
        self.graph = Graph(self.parts.train, features)
        self.val = HeldOutPairs(self.graph, self.parts.val, dataset.val_negatives, split.protocol)
        self.test = HeldOutPairs(
            self.graph, self.parts.test, dataset.test_negatives, split.protocol
        )
        self._hidden: dict[int, HiddenEdges] = {}
        self._rankers: dict[tuple[float, bool], Ranker] = {}

    @property
    def validation_share(self) -> float:
        """Of the held-out edges. Validation cannot tell the others from non-edges."""
        return self.parts.val.size(1) / (self.parts.val.size(1) + self.parts.test.size(1))

    def hidden_val(self, askers: int) -> HiddenEdges:
        if askers not in self._hidden:
            self._hidden[askers] = HiddenEdges(self.graph, self.parts.val[0], self._sample(askers))
        return self._hidden[askers]

    def hidden_test(self, askers: int) -> HiddenEdges:
        """On the training and the validation edges, since a user's model knows them all."""
        known = Graph(
            torch.cat([self.parts.train, self.parts.val[0]]).sort().values, self.graph.features
        )
        return HiddenEdges(known, self.parts.test[0], self._sample(askers))

    def ranker(self, model: LinkSettings) -> Ranker | None:
        """Fitted once for all the trials that can share it."""
        key = (model.ranker_noise, model.similarity)
        if model.has_ranker and key not in self._rankers:
            self._rankers[key] = fitted_ranker(model, self.graph, self._seed)
        return self._rankers[key] if model.has_ranker else None

    @cached_property
    def baselines(self) -> dict[str, Outcomes]:
        """On the test pairs."""
        heuristics = heuristics_for(Graph(self.parts.train, self.graph.features))  # not kept
        scores = {name: each.pairs(self.test.pairs.ends) for name, each in heuristics.items()}
        return {name: {} if s is None else self.test.outcomes(s) for name, s in scores.items()}

    def _sample(self, count: int) -> Array:
        draws = Draws.seeded([self._split.seed]).fork("askers")
        return draws.permutation(len(self.graph.space.sources))[0, :count].numpy()


class Splits:
    """A data set's splits, kept from trial to trial."""

    def __init__(self, dataset: LinkData) -> None:
        features = NodeFeatures(dataset.features, dataset.space)
        self.known = Graph(pack(*torch.tensor(dataset.known_edges)), features)
        self.of = of = lru_cache(maxsize=64)(partial(SeedSplit, dataset, features))
        self._test = test = lru_cache(maxsize=2)(
            lambda split, seed, askers: of(split, seed).hidden_test(askers)
        )
        self._baselines = lru_cache(maxsize=64)(lambda *key: _ranked_by_heuristics(test(*key)))
        self._first_seed: int | None = None

    def hidden_test(self, config: LinkConfig, seed: int) -> HiddenEdges:
        return self._test(*self._test_key(config, seed))

    def ranked_baselines(self, config: LinkConfig, seed: int) -> dict[str, Outcomes]:
        return self._baselines(*self._test_key(config, seed))

    def _test_key(self, config: LinkConfig, seed: int) -> tuple[LinkSplit, int, int]:
        """A sealed test set is the same for every seed."""
        if not config.split.resample:
            seed = self._first_seed = seed if self._first_seed is None else self._first_seed
        return config.split, seed, ranked_nodes(config, self.known.space)


def _ranked_by_heuristics(hidden: HiddenEdges) -> dict[str, Outcomes]:
    heuristics = heuristics_for(hidden.askers.graph)
    return {name: hidden.outcomes(each) for name, each in heuristics.items()}
