"""Codes and reconstructions of new signals, in the user's ids and units."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.hierarchy import Hierarchy
from edgenoise.models.signals.levels import GraphLevels
from edgenoise.models.signals.model import SignalModel
from edgenoise.models.signals.series import as_series
from edgenoise.noise.draws import Draws
from edgenoise.study.config.signals import CaeConfig
from edgenoise.study.data.dataset import SignalData
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.signals.blended_fills import blended
from edgenoise.study.tasks.signals.given import GivenSignals, Reconstruction
from edgenoise.study.tasks.signals.trainer import build_cae
from edgenoise.study.tasks.task import Predictor, Query, SavedModel


class SignalPredictor(Predictor):
    def __init__(self, saved: SavedModel) -> None:
        config, data, self._arrays = saved
        assert isinstance(config, CaeConfig)
        assert isinstance(data, SignalData)
        self._data, self._config = data, config
        hierarchy = Hierarchy.from_arrays(data.adjacency(), self._arrays)
        self._levels = GraphLevels(hierarchy, seeds=1, like=torch.zeros(())).clean
        network = build_cae(config.model, data.channels, hierarchy, Draws.seeded([0]))
        self.model = SignalModel.loaded(network, hierarchy, self._arrays)

    def predict(self, query: Query) -> NoReturn:
        raise InputError("this model reconstructs signals. Use reconstruct, or embed with a file.")

    def embed(self, signals: Any) -> pd.DataFrame:
        if signals is None:
            self.predict(Query())
        given = GivenSignals(signals, self._data, self._config.data.part)
        batches = self._batches(given.readings)
        codes = torch.cat([self.model.encode(batch, self._levels)[0] for batch in batches])
        return pd.concat([given.labels, pd.DataFrame(codes.numpy()).add_prefix("z")], axis=1)

    def reconstruct(self, signals: Any) -> Reconstruction:
        given = GivenSignals(signals, self._data, self._config.data.part)
        guesses, is_gap = self.outputs(given.readings), np.isnan(given.readings)
        if "fill_shares" in self._arrays and is_gap.any():
            blend = self._arrays["fill_shares"], self._arrays["floor"]
            fills = blended(given.table, given.clock, self.outputs_of_table, *blend)
            guesses[is_gap] = given.as_samples(fills)[is_gap]
        return given.reconstruction(guesses)

    def outputs(self, readings: Array) -> Array:
        """From and to (samples, nodes, channels), in the model's order of nodes."""
        decoded = (self.model.reconstruct(b, self._levels) for b in self._batches(readings))
        return torch.cat([batch[0].transpose(0, 1) for batch in decoded]).numpy()

    def outputs_of_table(self, table: Array) -> Array:
        """From and to (series, rows)."""
        return as_series(self.outputs(table.T.reshape(table.shape[1], self._data.nodes, -1)))

    def _batches(self, readings: Array) -> Iterator[Tensor]:
        size, precision = self._config.train.batch_size, self.model.scaling.centre.dtype
        for start in range(0, len(readings), size):
            batch = torch.tensor(readings[start : start + size], dtype=precision)
            yield batch.transpose(0, 1).contiguous()[None]
