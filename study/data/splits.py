"""What each seed trains, validates and tests on: edges for links, and rows for signals."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgenoise.noise.draws import Draws, sort_rows
from edgenoise.noise.pairs import NonEdges, pack
from edgenoise.study.config.signals import SampleSplit
from edgenoise.study.config.trial import Split
from edgenoise.study.data.dataset import Array, Dataset, Signals
from edgenoise.study.data.held_out import (
    POOL,
    TEST,
    VAL,
    edge_roles,
    held_out_edges,
    held_out_samples,
)


class EdgeSplit(NamedTuple):
    """One seed's pairs, packed."""

    train: Tensor  # (edges,) sorted, so it says nothing about what was held out
    val: Tensor  # (2, pairs): edges, then as many non-edges of the full graph
    test: Tensor  # (2, pairs)


class SampleRows(NamedTuple):
    """One seed's rows."""

    train: Array
    val: Array
    test: Array


def split_edges(dataset: Dataset, split: Split, seed: int) -> EdgeSplit:
    for_val, for_test = _draws(split, seed)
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


def split_samples(signals: Signals, split: SampleSplit, seed: int) -> SampleRows:
    """In row order, the test rows come last and the validation rows just before them."""
    val, test = held_out_samples(signals, split)
    rows = np.arange(len(signals.values))
    if split.shuffle:
        for_val, for_test = _draws(split, seed)
        if not signals.own_test:
            rows = rows[for_test.permutation(len(rows))[0].numpy()]
        rows[:-test] = rows[for_val.permutation(len(rows) - test)[0].numpy()]
    return SampleRows(*map(np.sort, np.split(rows, [len(rows) - val - test, len(rows) - test])))


def _draws(split: Split, seed: int) -> tuple[Draws, Draws]:
    """For validation, and for the test, which is sealed for all seeds unless it is resampled."""
    own = Draws.seeded([seed]).fork("split")
    sealed = own if split.resample else Draws.seeded([split.seed]).fork("sealed")
    return own.fork("val"), sealed.fork("test")
