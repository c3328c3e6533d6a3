"""Signals that are given to a trained model, and the way back to the user's order and names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.series import as_series, clock_of, mean_known
from edgenoise.study.data.dataset import SignalData
from edgenoise.study.data.readers.signal_columns import in_node_order
from edgenoise.study.data.readers.signals import read_signals
from edgenoise.study.errors import InputError


@dataclass(frozen=True)
class Reconstruction:
    """The errors are mean squared errors over the readings that were present."""

    values: pd.DataFrame  # a row for each sample and a column for each node, with gaps filled
    sample_errors: pd.DataFrame
    node_errors: pd.DataFrame


def series_names(data: SignalData) -> list[str]:
    suffixes = [""] if data.channels == 1 else [f":{c}" for c in range(data.channels)]
    return [node + suffix for node in data.ids for suffix in suffixes]


class GivenSignals:
    def __init__(self, source: Any, data: SignalData, part: str | None) -> None:
        """`data` is the model's."""
        self._source, self._data = source, data
        self.listed = listed = read_signals(source, data.ids, "signals", part)
        # (samples, nodes, channels), in the source's order of rows and the model's order of nodes
        self.readings = in_node_order(listed, data.ids, by_position=data.signals.by_position)
        if self.readings.shape[2] != data.channels:
            raise InputError(
                f"{listed.origin} has {self.readings.shape[2]} channels, and the model takes "
                f"{data.channels}. Give an array of samples × nodes × channels."
            )
        numbers = pd.DataFrame({"sample": np.arange(len(self.readings))})
        self.labels = numbers if listed.labels.empty else listed.labels
        self.order = listed.time_order
        self.times = None if listed.times is None else listed.times[self.order]
        self.clock = clock_of(self.times, len(self.order))

    @cached_property
    def table(self) -> Array:
        """(series, rows), in time order."""
        return as_series(self.readings[self.order])

    @cached_property
    def columns(self) -> Array:
        """Each node's column among the source's readings, or −1."""
        numbers = np.arange(self.listed.values.shape[1], dtype=float)[None, :, None]
        counted, by_position = self.listed._replace(values=numbers), self._data.signals.by_position
        found = in_node_order(counted, self._data.ids, by_position=by_position)
        return np.nan_to_num(found.ravel(), nan=-1).astype(int)

    def as_samples(self, table: Array) -> Array:
        """From a table like `table` to an array like `readings`."""
        return table.T[self.order.argsort()].reshape(self.readings.shape)

    def as_given(self, samples: Array) -> pd.DataFrame:
        """The source's own table, with these values for the model's nodes."""
        values, has_column = self.listed.values.astype(float), self.columns >= 0
        values[:, self.columns[has_column]] = samples[:, has_column]
        table = self.listed.layout.holding(values.reshape(len(values), -1))
        if isinstance(source := self._source, pd.DataFrame) and len(source) == len(table):
            without_index = table.iloc[:, table.shape[1] - source.shape[1] :]
            return without_index.set_axis(source.columns, axis=1).set_axis(source.index)
        return table

    def reconstruction(self, guesses: Array) -> Reconstruction:
        """From an array like `readings`."""
        squares, columns = (guesses - self.readings) ** 2, series_names(self._data)
        values = pd.DataFrame(guesses.reshape(len(guesses), -1), columns=columns)
        if names := self.listed.names:  # in the input's order, and then the nodes that it lacks
            values = values[list(dict.fromkeys([*(n for n in names if n in values), *columns]))]

        def means(axis: int) -> Array:
            flat = np.moveaxis(squares, axis, 0).reshape(squares.shape[axis], -1)
            return np.where(np.isnan(flat).all(1), np.nan, mean_known(flat, 1)).astype(
                guesses.dtype
            )

        return Reconstruction(
            pd.concat([self.labels, values], axis=1),
            self.labels.assign(mse=means(0)),
            pd.DataFrame({"node": self._data.ids, "mse": means(1)}),
        )
