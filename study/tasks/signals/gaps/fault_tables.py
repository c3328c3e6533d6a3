"""Verdicts on readings as the tables that a user gets: of readings, and of sensors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.tasks.signals.gaps.faults import DEAD, FLAGGED_FROM, KINDS, SPIKE

FEWEST_READINGS = 12  # in a row, for a fault to be the sensor's and not a reading's
SILENT_ROWS = 48  # without a reading at the end of the table, for a sensor to be dead
SENSOR_COLUMNS = ["node", "kind", "start", "end", "readings", "score"]


@dataclass(frozen=True)
class Findings:
    """Tables are (series, rows), in the data's units."""

    names: Array  # (series,)
    times: Array  # (rows,) labels
    table: Array
    expected: Array
    score: Array
    kind: Array

    def worst_cells(self, top: int | None) -> tuple[Array, Array]:
        """The series and rows of the `top` worst readings, or of all that are flagged."""
        scores = self.score.ravel()
        cells = np.flatnonzero(scores >= (0 if top else FLAGGED_FROM))
        if top and top < len(cells):
            cells = np.sort(cells[np.argpartition(-scores[cells], top)[:top]])
        return np.divmod(cells[(-scores[cells]).argsort(kind="stable")], self.score.shape[1])

    def readings(self, top: int | None) -> pd.DataFrame:
        cells = self.worst_cells(top)
        return pd.DataFrame(
            {
                "time": self.times[cells[1]],
                "node": self.names[cells[0]],
                "reading": self.table[cells],
                "expected": self.expected[cells],
                "score": self.score[cells].astype(float).round(3),
            }
        )

    def spells(self) -> pd.DataFrame:
        """The lasting faults, worst first, with positions for the series and the rows."""
        series, rows = np.nonzero((self.score >= FLAGGED_FROM) & (self.kind != SPIKE))
        kinds = self.kind[series, rows]
        cells = pd.DataFrame({"node": series, "kind": kinds, "row": rows})
        cells = cells.assign(score=self.score[series, rows].astype(float))
        pauses = cells.groupby(["node", "kind"]).row.diff() > 2 * FEWEST_READINGS
        cells["spell"] = pauses.groupby([series, kinds]).cumsum()
        spells = cells.groupby(["node", "kind", "spell"], as_index=False).agg(
            start=("row", "min"),
            end=("row", "max"),
            readings=("row", "size"),
            score=("score", "mean"),
        )
        spells = spells[spells.readings >= FEWEST_READINGS]
        spells = spells.iloc[(-spells.readings * spells.score).argsort(kind="stable")]
        return pd.concat([self._silences(), spells[SENSOR_COLUMNS]], ignore_index=True)

    def sensors(self) -> pd.DataFrame:
        spells = self.spells()
        return spells.assign(
            node=self.names[spells.node],
            kind=np.array(KINDS)[spells.kind],
            start=self.times[spells.start],
            end=self.times[spells.end],
            score=spells.score.round(3),
        )

    def _silences(self) -> pd.DataFrame:
        """The series that never report, or that stopped while the others went on."""
        is_known, rows = ~np.isnan(self.table), self.table.shape[1]
        stops = np.where(is_known.any(1), rows - is_known[:, ::-1].argmax(1), 0)
        dead = np.flatnonzero((stops == 0) | (stops <= stops.max() - SILENT_ROWS))
        columns = [dead, DEAD, stops[dead], rows - 1, 0, np.nan]
        return pd.DataFrame(dict(zip(SENSOR_COLUMNS, columns, strict=True)))
