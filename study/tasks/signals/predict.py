"""Codes and reconstructions of new signals, in the user's ids and units."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.hierarchy import Hierarchy
from edgenoise.models.signals.levels import GraphLevels
from edgenoise.models.signals.model import SignalModel
from edgenoise.noise.draws import Draws
from edgenoise.study.config.signals import CaeConfig
from edgenoise.study.data.dataset import SignalData
from edgenoise.study.data.readers.signals import in_node_order, read_signals
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.signals.trainer import build_cae
from edgenoise.study.tasks.task import Query, SavedModel


@dataclass(frozen=True)
class Reconstruction:
    """The errors are mean squared errors over the readings that were present."""

    values: pd.DataFrame  # a row for each sample and a column for each node, with gaps filled
    sample_errors: pd.DataFrame
    node_errors: pd.DataFrame


class SignalPredictor:
    def __init__(self, saved: SavedModel) -> None:
        config, data, arrays = saved
        assert isinstance(config, CaeConfig)
        assert isinstance(data, SignalData)
        self._ids, self._config, self._channels = data.ids, config, data.channels
        self._by_position = data.signals.by_position
        hierarchy = Hierarchy.from_arrays(data.adjacency(), arrays)
        self._levels = GraphLevels(hierarchy, seeds=1, like=torch.zeros(())).clean
        network = build_cae(config.model, data.channels, hierarchy, Draws.seeded([0]))
        self.model = SignalModel.loaded(network, hierarchy, arrays)

    def predict(self, query: Query) -> NoReturn:
        raise InputError("this model reconstructs signals. Use reconstruct, or embed with a file.")

    def embed(self, signals: Any) -> pd.DataFrame:
        if signals is None:
            self.predict(Query())
        labels, readings, _ = self._read(signals)
        codes = torch.cat([self.model.encode(b, self._levels)[0] for b in self._batches(readings)])
        return pd.concat([labels, pd.DataFrame(codes.numpy()).add_prefix("z")], axis=1)

    def reconstruct(self, signals: Any) -> Reconstruction:
        labels, readings, names = self._read(signals)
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
        decoded = (self.model.reconstruct(b, self._levels) for b in self._batches(readings))
        return torch.cat([batch[0].transpose(0, 1) for batch in decoded]).numpy()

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
            batch = torch.tensor(readings[start : start + size], dtype=torch.float32)
            yield batch.transpose(0, 1).contiguous()[None]
