"""Training, validation and test edges for link prediction."""

from typing import NamedTuple

import torch
from torch import Tensor

from edgenoise.noise.draws import Draws, sort_rows
from edgenoise.noise.pairs import NonEdges, pack
from edgenoise.study.config.trial import Split
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.data.held_out import POOL, TEST, VAL, edge_roles, held_out_edges


class EdgeSplit(NamedTuple):
    """One seed's pairs, packed."""

    train: Tensor  # (edges,) sorted, so it says nothing about what was held out
    val: Tensor  # (2, pairs): edges, then as many non-edges of the full graph
    test: Tensor  # (2, pairs)


def split_edges(dataset: Dataset, split: Split, seed: int) -> EdgeSplit:
    """The test pairs are sealed for all seeds unless resampled. Validation comes from the rest."""
    own = Draws.seeded([seed]).fork("split")
    sealed = own if split.resample else Draws.seeded([split.seed]).fork("sealed")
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

    test, rest = hold_out(edges[:, roles == POOL], edges, TEST, test_count, sealed.fork("test"))
    val, train = hold_out(rest, torch.cat([edges, test[1:]], 1), VAL, val_count, own.fork("val"))
    return EdgeSplit(train[0], val, test)
