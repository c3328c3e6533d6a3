"""Samples as a model meets them: split, on a device, with their errors and their baselines."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.graph_cae import charbonnier
from edgenoise.models.signals.model import Scaling
from edgenoise.study.config.signals import SampleSplit
from edgenoise.study.data.dataset import Signals
from edgenoise.study.tasks.metrics import Outcomes
from edgenoise.study.tasks.signals.checks import held_out_samples
from edgenoise.study.tasks.task import split_draws


class SampleRows(NamedTuple):
    """One seed's rows."""

    train: Array
    val: Array
    test: Array


def split_samples(signals: Signals, split: SampleSplit, seed: int) -> SampleRows:
    """In row order, the test rows come last and the validation rows just before them."""
    val, test = held_out_samples(signals, split)
    rows = np.arange(len(signals.values))
    if split.shuffle:
        for_val, for_test = split_draws(split, seed)
        if not signals.own_test:
            rows = rows[for_test.permutation(len(rows))[0].numpy()]
        rows[:-test] = rows[for_val.permutation(len(rows) - test)[0].numpy()]
    return SampleRows(*map(np.sort, np.split(rows, [len(rows) - val - test, len(rows) - test])))


def fit_scaling(signals: Signals, rows: Array) -> Scaling:
    _, nodes, channels = signals.values.shape
    if not signals.standardise:
        return Scaling(torch.zeros(nodes, 1, channels), torch.ones(1, 1, channels))
    values = torch.from_numpy(signals.values[rows]).double() * signals.unit
    overall = values.nanmean((0, 1)).nan_to_num()
    centre = values.nanmean(0)
    centre = torch.where(centre.isnan(), overall, centre)
    spread = (values - centre).square().nanmean((0, 1)).sqrt()
    spread = torch.where(spread > 0, spread, 1)
    precision = torch.float64 if signals.values.dtype == np.float64 else torch.float32
    return Scaling(centre[:, None].to(precision), spread[None, None].to(precision))


class Readings:
    """The samples on a device, with each seed's rows and scaling."""

    def __init__(
        self, values: Tensor, unit: float, splits: Sequence[tuple[SampleRows, Scaling]]
    ) -> None:
        self._values, self._unit, self.device = values, unit, values.device
        rows, scalings = zip(*splits, strict=True)
        self.train, self.val, self.test = (
            torch.tensor(np.stack(part), device=self.device) for part in zip(*rows, strict=True)
        )
        parts = zip(*scalings, strict=True)
        self.scaling = Scaling(*(torch.stack(part).to(self.device) for part in parts))

    def at(self, rows: Tensor) -> Tensor:
        """(seeds, nodes, batch, channels) in the data's units, from (seeds, batch) rows."""
        values = self._values[rows].transpose(1, 2).contiguous()
        return values.to(self.scaling.centre.dtype).mul_(self._unit)


def error_sums(readings: Tensor, guesses: Tensor) -> Tensor:
    """(..., 3, batch): each sample's readings present, Charbonnier error and squared error."""
    is_present = ~readings.isnan()
    errors = torch.where(is_present, guesses - readings, 0)
    terms = (is_present, charbonnier(errors) * is_present, errors.square())
    return torch.stack([term.sum((-3, -1), dtype=torch.float64) for term in terms], -2)


class SampleSplits:
    """A data set's splits and its copies on devices, kept from trial to trial."""

    def __init__(self, signals: Signals) -> None:
        def split_and_scale(split: SampleSplit, seed: int) -> tuple[SampleRows, Scaling]:
            rows = split_samples(signals, split, seed)
            return rows, fit_scaling(signals, rows.train)

        self._unit, self._split = signals.unit, lru_cache(maxsize=64)(split_and_scale)
        self.baselines = lru_cache(maxsize=64)(
            lambda split, seed, size: linear_baselines(self.readings(split, [seed]), size)
        )
        self._values = cache(lambda device: torch.tensor(signals.values, device=device))

    def readings(self, split: SampleSplit, seeds: Sequence[int], device: str = "cpu") -> Readings:
        splits = [self._split(split, seed * split.shuffle) for seed in seeds]
        return Readings(self._values(device), self._unit, splits)


def linear_baselines(readings: Readings, code_size: int) -> dict[str, Outcomes]:
    """One seed's test errors under PCA of the code's size, and under the training mean."""
    from sklearn.decomposition import PCA  # takes a second to import

    scaling, test = readings.scaling, readings.at(readings.test)
    fitted, given = (
        scaling.inputs(part)[0].transpose(0, 1).flatten(1).numpy()
        for part in (readings.at(readings.train), test)
    )
    pca = PCA(min(code_size, *fitted.shape), random_state=0).fit(fitted)

    def errors(guesses: Array) -> Outcomes:
        outputs = torch.tensor(guesses).view(len(given), test.size(1), -1).transpose(0, 1)
        # These read no graph, so their error on a perturbed one is their squared error again.
        return {"items": error_sums(test, scaling.readings(outputs))[0, [0, 1, 2, 2]].numpy()}

    return {
        "pca": errors(pca.inverse_transform(pca.transform(given))),
        "mean": errors(np.broadcast_to(pca.mean_, given.shape)),
    }
