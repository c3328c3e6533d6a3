"""What each seed trains, validates and tests on."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.links.graph import Graph, NodeFeatures
from edgenoise.models.links.terms import Pairs, cosines, neighbour_scores
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.draws import Draws, sort_rows
from edgenoise.noise.edges import NonEdges
from edgenoise.noise.pairs import pack, unpack
from edgenoise.study.config.trial import Split
from edgenoise.study.data.dataset import LinkData
from edgenoise.study.data.held_out import POOL, TEST, VAL
from edgenoise.study.tasks.links.checks import edge_roles, held_out_edges
from edgenoise.study.tasks.task import split_draws


class EdgeSplit(NamedTuple):
    """One seed's pairs, packed."""

    train: Tensor  # (edges,) sorted, so it says nothing about what was held out
    val: Tensor  # (2, pairs): edges, then as many non-edges of the full graph
    test: Tensor  # (2, pairs)


def split_edges(dataset: LinkData, split: Split, seed: int) -> EdgeSplit:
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
        non_edges = NonEdges(taken, dataset.nodes).sample(draws.fork("non-edges"), count)
        return torch.cat([held, non_edges]), pool

    test, rest = hold_out(edges[:, roles == POOL], edges, TEST, test_count, for_test)
    val, train = hold_out(rest, torch.cat([edges, test[1:]], 1), VAL, val_count, for_val)
    return EdgeSplit(train[0], val, test)


class SeedSplit:
    """One seed's training graph, and its held-out pairs on that graph: edges, then non-edges."""

    def __init__(self, parts: EdgeSplit, features: NodeFeatures) -> None:
        self.graph = Graph(parts.train, features)
        self.val, self.test = (
            Pairs(self.graph, np.stack(unpack(part.flatten().numpy()))) for part in parts[1:]
        )

    @cached_property
    def baselines(self) -> dict[str, Array]:
        scores = heuristic_scores(self.graph, self.test.ends)
        return {name: values.reshape(2, -1) for name, values in scores.items()}


class Splits:
    """A data set's splits, kept from trial to trial."""

    def __init__(self, dataset: LinkData) -> None:
        features = NodeFeatures(dataset.features, dataset.nodes)
        self.whole = Graph(pack(*torch.tensor(dataset.edges)), features)
        self.of = lru_cache(maxsize=64)(
            lambda split, seed: SeedSplit(split_edges(dataset, split, seed), features)
        )


def heuristic_scores(graph: Graph, pairs: Array) -> dict[str, Array]:
    """Scores for `pairs` (2, m), from the training graph and the features alone."""
    scores = neighbour_scores(graph.matrix, pairs)
    if graph.features.are_given:
        scores["feature_cosine"] = cosines(graph.features.plain, pairs)
    # Equal sums taken in another order differ in their last bits, and must still tie.
    return {name: values.astype(np.float32) for name, values in scores.items()}
