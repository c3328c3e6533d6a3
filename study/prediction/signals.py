"""Codes and reconstructions of new signals, in the user's ids and units."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from edgenoise.models.domain import Domain
from edgenoise.models.hierarchy import Hierarchy
from edgenoise.noise.draws import Draws
from edgenoise.study.config.signals import CaeConfig
from edgenoise.study.data.dataset import Array
from edgenoise.study.data.node_signals import in_node_order
from edgenoise.study.data.signal_tables import read_signals
from edgenoise.study.errors import InputError
from edgenoise.study.prediction.saved import SavedModel
from edgenoise.study.training.signals.samples import Scaling
from edgenoise.study.training.signals.trainer import build_cae


@dataclass(frozen=True)
class Reconstruction:
    """The errors are mean squared errors over the readings that were present."""

    values: pd.DataFrame  # a row for each sample and a column for each node, with gaps filled
    sample_errors: pd.DataFrame
    node_errors: pd.DataFrame


class SignalCoder:
    def __init__(self, saved: SavedModel) -> None:
        if not isinstance(saved.config, CaeConfig):
            raise InputError("this model predicts links. Use predict, or embed without a file.")
        self._ids, self._config = saved.graph.ids, saved.config
        assert saved.graph.signals is not None
        self._by_position = saved.graph.signals.by_position
        self._channels: int = saved.graph.counts()["channels"]
        hierarchy = Hierarchy.from_arrays(saved.graph.adjacency(), saved.arrays)
        self._levels = Domain(hierarchy, seeds=1, like=torch.zeros(())).clean
        self._draws = Draws.seeded([0])
        self._model = build_cae(saved.config.model, self._channels, hierarchy, self._draws)
        saved.load_into(self._model.requires_grad_(False))
        self._scaling = Scaling(*(torch.from_numpy(saved.arrays[k]) for k in Scaling._fields))

    def codes(self, source: Any) -> pd.DataFrame:
        labels, readings, _ = self._read(source)
        codes = torch.cat([self._encode(batch)[0] for batch in self._batches(readings)])
        return pd.concat([labels, pd.DataFrame(codes.numpy()).add_prefix("z")], axis=1)

    def reconstruct(self, source: Any) -> Reconstruction:
        labels, readings, names = self._read(source)
        guesses = torch.from_numpy(self.outputs(readings))
        squares = (guesses - torch.tensor(readings)).square()
        suffixes = [""] if self._channels == 1 else [f":{c}" for c in range(self._channels)]
        columns = [node + suffix for node in self._ids for suffix in suffixes]
        values = pd.DataFrame(guesses.flatten(1).numpy(), columns=columns)
        if names:  # in the input's order, and then the nodes that it lacks
            values = values[list(dict.fromkeys([*(n for n in names if n in values), *columns]))]
        return Reconstruction(
            pd.concat([labels, values], axis=1),
            labels.assign(mse=squares.nanmean((1, 2)).numpy()),
            pd.DataFrame({"node": self._ids, "mse": squares.nanmean((0, 2)).numpy()}),
        )

    def outputs(self, readings: Array) -> Array:
        """From and to (samples, nodes, channels), in the model's order of nodes."""
        batches = self._batches(readings)
        decoded = (self._model.decode(self._encode(batch), self._levels) for batch in batches)
        return torch.cat([self._scaling.readings(b)[0].transpose(0, 1) for b in decoded]).numpy()

    def _read(self, source: Any) -> tuple[pd.DataFrame, Array, list[str] | None]:
        """The columns that name each sample, (samples, nodes, channels), and the header."""
        signals = read_signals(source, self._ids, "signals", self._config.data.part)
        readings = in_node_order(signals, self._ids, by_position=self._by_position)
        if readings.shape[2] != self._channels:
            raise InputError(
                f"{signals.origin} has {readings.shape[2]} channels, and the model takes "
                f"{self._channels}. Give an array of samples × nodes × channels."
            )
        numbers = pd.DataFrame({"sample": np.arange(len(readings))})
        return numbers if signals.labels.empty else signals.labels, readings, signals.names

    def _batches(self, readings: Array) -> Iterator[Tensor]:
        size = self._config.train.batch_size
        for start in range(0, len(readings), size):
            yield torch.tensor(readings[start : start + size], dtype=torch.float32)

    def _encode(self, batch: Tensor) -> Tensor:
        inputs = self._scaling.inputs(batch.transpose(0, 1).contiguous()[None])
        return self._model.encode(inputs, self._levels, 0.0, self._draws)
