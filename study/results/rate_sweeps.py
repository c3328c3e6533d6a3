"""Compared noise rates, analysed as the noise paper does, and against early stopping."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from edgenoise.study.config.keys import Settings
from edgenoise.study.results.ledger import Record
from edgenoise.study.results.summary import Summary

RATE = "noise.rate"
PAPER_ITERATIONS = (200, 500, 1000, 2000, 5000)


@dataclass(frozen=True)
class RateSweep:
    """The cells that differ in their rate alone. Tables have a row a seed, and a column a rate."""

    axes: Settings  # those that the cells share
    metric: str  # the deciding one
    goal: str
    history: pd.DataFrame  # with a `rate` column
    has_control: bool = True  # whether rate 0 is there, and means no noise at any time
    has_patience: bool = False

    @property
    def metrics(self) -> list[str]:
        return ["auc", "ap"] if self.metric in ("auc", "ap") else [self.metric]

    @cached_property
    def iterations(self) -> list[int]:
        """The paper's and the last, where no seed of any rate had stopped before."""
        rows = self.history.iteration.value_counts()
        whole = sorted(rows.index[rows == self.history.groupby(["rate", "seed"]).ngroups])
        return [at for at in whole if at in (*PAPER_ITERATIONS, whole[-1])]

    def at(self, iteration: int, column: str) -> pd.DataFrame:
        return _by_rate(self.history[self.history.iteration == iteration], column)

    def stopped_early(self, column: str) -> pd.DataFrame:
        """At each seed's best evaluation on validation."""
        scores = self.history.groupby(["rate", "seed"])[f"val_{self.metric}"]
        return _by_rate(self.history.loc[scores.agg(f"idx{self.goal}")], column)

    def best_rate(self, table: pd.DataFrame) -> Any:
        return table.mean().agg(f"idx{self.goal}")


def rate_sweeps(summary: Summary, history: pd.DataFrame) -> list[RateSweep]:
    groups: dict[str, list[Record]] = defaultdict(list)
    shared: dict[str, Settings] = {}
    for cell in summary.cells:
        if RATE in cell.axes and cell.answer and not cell.answer.arms:
            axes = {key: value for key, value in cell.axes.items() if key != RATE}
            if not (record := cell.answer.winner.record).params:
                shared[repr(axes)] = axes
                groups[repr(axes)].append(record)
    by_trial = history.groupby("trial")
    return [
        RateSweep(
            shared[name],
            records[0].metric,
            records[0].goal,
            pd.concat(
                by_trial.get_group(r.trial).assign(rate=r.config.noise.rate) for r in records
            ),
            any(not record.noisy for record in records),
            records[0].config.train.patience is not None,
        )
        for name, records in groups.items()
        if len(records) > 1 and "rate" in records[0].config.noise.schedule_settings
    ]


def _by_rate(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows.pivot(index="seed", columns="rate", values=column)
