"""Filled gaps and flagged readings, drawn on the traces of the user's sensors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.series import as_series, clock_of, runs_of
from edgenoise.study.data.dataset import SignalData
from edgenoise.study.tasks.signals.gaps.fault_tables import Findings
from edgenoise.study.tasks.signals.gaps.faults import FLAGGED_FROM, KINDS
from edgenoise.study.tasks.signals.gaps.predict import GapPredictor
from edgenoise.study.tasks.task import SavedModel

MOST_CELLS = 150_000  # the latest ones: finding faults takes twenty passes over them
FEWEST_ROWS = 200
TRACES, TRACE_ROWS, LISTED = 4, 160, 10
MICROSECONDS_OF_DATES = (1e14, 1e16)  # 1973 to 2286


def trace_drawings(
    saved: SavedModel, data: SignalData
) -> Iterator[tuple[str, Figure | pd.DataFrame]]:
    values = data.signals.values
    rows = np.arange(len(values))[-max(MOST_CELLS // values[0].size, FEWEST_ROWS) :]
    table, predictor = as_series(values[rows]) * data.signals.unit, GapPredictor(saved)
    times = None if data.times is None else data.times[rows]
    clock, axis = clock_of(times, len(rows)), rows if times is None else _as_dates(times)
    findings = predictor.findings(table, clock, pd.Series(axis).astype(str).to_numpy())
    where = f" in the last {len(rows):,} rows" * (len(rows) < len(values))
    if len(runs_of(np.isnan(table))[0]):
        yield f"Filled gaps{where}", _gaps(findings, predictor.filled(table, clock), axis)
    if len(findings.worst_cells(1)[0]):
        yield f"The least expected readings{where}", _faults(findings, axis)
    if len(sensors := findings.sensors()):
        yield f"Faulty sensors{where}", sensors.head(LISTED)


def _as_dates(times: Array) -> Array:
    low, high = MICROSECONDS_OF_DATES
    return times.astype("datetime64[us]") if low < times[0] <= times[-1] < high else times


def _gaps(findings: Findings, filled: Array, axis: Array) -> Figure:
    """The longest gaps that leave room for readings around them."""
    series, starts, lengths = runs_of(np.isnan(findings.table))
    order = np.lexsort((-lengths, lengths > TRACE_ROWS // 3))
    figure, traces = _traces(findings, series[order], (starts + lengths // 2)[order], axis)
    for axes, own, _, rows in traces:
        is_gap = np.isnan(findings.table[own, rows])
        is_drawn = np.convolve(is_gap, [1, 1, 1], "same") > 0  # with the readings at its ends
        fills = np.where(is_drawn, filled[own, rows], np.nan)
        axes.plot(axis[rows], fills, "C1", lw=1.4, label="filled", zorder=1)
    return _with_legend(figure)


def _faults(findings: Findings, axis: Array) -> Figure:
    figure, traces = _traces(findings, *findings.worst_cells(5000), axis)
    for axes, own, row, rows in traces:
        axes.plot(axis[rows], findings.expected[own, rows], "C0", lw=1, label="expected", zorder=1)
        flagged = np.where(findings.score[own] >= FLAGGED_FROM, findings.table[own], np.nan)
        axes.plot(axis[rows], flagged[rows], "C3o", ms=3.5, label="flagged")
        score = findings.score[own, row]
        kind = KINDS[findings.kind[own, row]] if score >= FLAGGED_FROM else "no fault"
        axes.set_title(f"{kind}, score {score:.1f}", loc="right", fontsize=9)
    return _with_legend(figure)


def _traces(
    findings: Findings, series: Array, rows: Array, axis: Array
) -> tuple[Figure, list[tuple[Any, int, int, slice]]]:
    """The readings around the first of these cells, each of another series."""
    firsts = np.sort(np.unique(series, return_index=True)[1])[:TRACES]
    figure, traces = Figure((9, 0.4 + 1.6 * len(firsts)), layout="constrained"), []
    for axes, first in zip(figure.subplots(len(firsts), squeeze=False)[:, 0], firsts, strict=True):
        own, row = series[first], rows[first]
        start = max(min(row - TRACE_ROWS // 2, len(axis) - TRACE_ROWS), 0)
        shown = slice(start, start + TRACE_ROWS)
        axes.plot(
            axis[shown], findings.table[own, shown], ".-", c="0.25", lw=0.8, ms=2, label="reading"
        )
        axes.set_title(findings.names[own][:60], loc="left", fontsize=9)
        if axis.dtype.kind == "M":
            dates = ConciseDateFormatter(axes.xaxis.get_major_locator())  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(dates)
        traces.append((axes, own, row, shown))
    return figure, traces


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure
