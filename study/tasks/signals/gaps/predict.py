"""Filled gaps and found faults in a user's table, in its ids and units."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.gap_model import GapModel
from edgenoise.models.signals.series import (
    as_series,
    depths_of,
    floor_of,
    interpolated,
    is_time_series,
    usual_step,
)
from edgenoise.study.config.signals import MaskedConfig
from edgenoise.study.data.dataset import SignalData, counted_notes
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.signals.gaps.fault_tables import Findings
from edgenoise.study.tasks.signals.gaps.faults import each_left_out, judge, usual_runs
from edgenoise.study.tasks.signals.given import GivenSignals, Reconstruction, series_names
from edgenoise.study.tasks.task import Predictor, Query, SavedModel

DIGITS = 5  # of a series' spread, that an estimate is written with
NAMED_SENSORS = 10


def habits_of(data: SignalData) -> dict[str, Array]:
    """What using a model needs to know of its data, beside the weights."""
    table = as_series(data.signals.values)
    return {
        "floor": floor_of(table),
        "usual_runs": usual_runs(table),
        "time_step": np.array(usual_step(data.times)),
        "is_time_series": np.array(is_time_series(table)),
    }


class GapPredictor(Predictor):
    def __init__(self, saved: SavedModel) -> None:
        config, data, self._arrays = saved
        assert isinstance(config, MaskedConfig)
        assert isinstance(data, SignalData)
        self._data, self._part, model = data, config.data.part, config.model
        self._model = GapModel.loaded(
            self._arrays, window=model.window, width=model.hidden, layers=model.layers
        )

    def predict(self, query: Query) -> NoReturn:
        raise InputError("this model fills gaps in signals. Use impute, faults or reconstruct.")

    def embed(self, signals: Any) -> NoReturn:
        self.predict(Query())

    def reconstruct(self, signals: Any) -> Reconstruction:
        given = GivenSignals(signals, self._data, self._part)
        scaled = self._model.units.scaled(given.table)
        expected = self._in_units(
            each_left_out(self._model, scaled, given.clock).expected, given.table
        )
        filled = np.where(np.isnan(given.table), self.filled(given.table, given.clock), expected)
        return given.reconstruction(given.as_samples(filled))

    def impute(self, signals: Any) -> pd.DataFrame:
        given = GivenSignals(signals, self._data, self._part)
        table = given.as_given(given.as_samples(self.filled(given.table, given.clock)))
        listed, has_column = given.listed, given.columns >= 0
        unknown = listed.values.shape[1] - has_column.sum()
        empty = (np.isnan(given.readings).all((0, 2)) & has_column).sum()
        rowless = listed.values.size - len(table) if listed.layout.places else 0
        counts = {
            "columns that the model does not know, left as they are": unknown,
            "sensors without any reading, whose fills may be far off": empty,
            "gaps that have no row to fill (reconstruct writes them)": rowless,
        }
        table.attrs["notes"] = [*self._doubts(given), *counted_notes(counts)]
        return table

    def faults(self, signals: Any, top: int | None, *, sensors: bool) -> pd.DataFrame:
        given = GivenSignals(signals, self._data, self._part)
        first, *others = (column for _, column in given.labels.iloc[given.order].items())
        times = first.str.cat(pd.concat(others, axis=1), sep=" ") if others else first
        findings = self.findings(given.table, given.clock, times.to_numpy())
        faulty = findings.sensors()
        table = faulty.head(top or len(faulty)) if sensors else findings.readings(top)
        table.attrs["notes"] = [*self._doubts(given), *([] if sensors else _named(faulty))]
        return table

    def filled(self, table: Array, clock: Array) -> Array:
        """From and to (series, rows)."""
        scaled, is_gap = self._model.units.scaled(table), np.isnan(table)
        fills = interpolated(scaled, clock)
        wanted = is_gap & ~self._arrays["interpolates"][depths_of(scaled, clock)]
        fills[wanted] = self._model.estimate(scaled, clock, wanted).expected[0]
        return np.where(is_gap, self._in_units(fills, table), table)

    def findings(self, table: Array, clock: Array, times: Array) -> Findings:
        expected, score, kind = judge(self._model, table, clock, self._arrays["usual_runs"])
        names = np.array(series_names(self._data), object)
        return Findings(names, times, table, self._in_units(expected, table), score, kind)

    def _in_units(self, scaled: Array, table: Array) -> Array:
        """Rounded, and not below 0 in a series that never is, in training or in `table`."""
        units = self._model.units
        readings = units.readings(scaled)
        for series, spread in zip(readings, units.spread[:, 0], strict=True):
            series.round(DIGITS - 1 - int(np.floor(np.log10(spread))), out=series)
        return np.asarray(np.maximum(readings, np.minimum(self._arrays["floor"], floor_of(table))))

    def _doubts(self, given: GivenSignals) -> list[str]:
        """How the rows differ from those that the model learned from."""
        if not self._arrays["is_time_series"]:
            return []
        ratio = usual_step(given.times) / self._arrays["time_step"]
        if ratio > 1.5 or ratio < 1 / 1.5:
            return [f"rows are {ratio:.3g} times as far apart as in training: expect larger errors"]
        if len(given.order) >= 100 and not is_time_series(given.table):
            return ["the rows do not seem to be in time order, as they were in training: sort them"]
        return []


def _named(faulty: pd.DataFrame) -> list[str]:
    lines = [
        f"sensor {row.node!r} is {row.kind!s} from {row.start!s} to {row.end!s}"
        for row in faulty.head(NAMED_SENSORS).itertuples()
    ]
    more = len(faulty) - len(lines)
    return lines + [f"and {more:,} more, which --sensors lists"] * (more > 0)
