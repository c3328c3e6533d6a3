"""Samples as a model meets them: on a device, scaled, and with their errors."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.graph_cae import charbonnier
from edgenoise.study.data.dataset import Array, Signals
from edgenoise.study.data.splits import SampleRows


class Scaling(NamedTuple):
    """The model sees (reading − centre) / spread, and 0 where a reading is missing."""

    centre: Tensor  # (..., nodes, 1, channels): each node's mean
    spread: Tensor  # (..., 1, 1, channels): one for all nodes, so that errors keep their weights

    @classmethod
    def fitted(cls, signals: Signals, rows: Array) -> Self:
        _, nodes, channels = signals.values.shape
        if not signals.standardise:
            return cls(torch.zeros(nodes, 1, channels), torch.ones(1, 1, channels))
        values = torch.from_numpy(signals.values[rows]).double() * signals.unit
        overall = values.nanmean((0, 1)).nan_to_num()
        centre = values.nanmean(0)
        centre = torch.where(centre.isnan(), overall, centre)
        spread = (values - centre).square().nanmean((0, 1)).sqrt()
        spread = torch.where(spread > 0, spread, 1)
        return cls(centre[:, None].float(), spread[None, None].float())

    def inputs(self, readings: Tensor) -> Tensor:
        return ((readings - self.centre) / self.spread).nan_to_num_(0)

    def readings(self, outputs: Tensor) -> Tensor:
        return outputs * self.spread + self.centre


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
        return self._values[rows].transpose(1, 2).contiguous().float().mul_(self._unit)


def error_sums(readings: Tensor, guesses: Tensor) -> Tensor:
    """(..., 3, batch): each sample's readings present, Charbonnier error and squared error."""
    is_present = ~readings.isnan()
    errors = torch.where(is_present, guesses - readings, 0)
    terms = (is_present, charbonnier(errors) * is_present, errors.square())
    return torch.stack([term.sum((-3, -1), dtype=torch.float64) for term in terms], -2)
