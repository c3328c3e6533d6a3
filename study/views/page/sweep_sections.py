"""The noise paper's figures and tables, for any study that compares noise rates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from edgenoise.study.results.rate_sweeps import RateSweep
from edgenoise.study.results.statistics import over_seeds
from edgenoise.study.views.page.charts import score_by_rate_and_length
from edgenoise.study.views.page.section import Section
from edgenoise.study.views.values import Named, Stat, axes_text

MOST_PANELS = 8  # rows of a figure, and figures of a page

TableRow = dict[str, object]


def sweep_sections(sweeps: Sequence[RateSweep]) -> Iterator[Section]:
    """A figure and three tables for each data set."""
    pages: dict[str, dict[str, RateSweep]] = defaultdict(dict)
    for sweep in sweeps:
        data = {key: value for key, value in sweep.axes.items() if key.startswith("data.")}
        others = {key: value for key, value in sweep.axes.items() if key not in data}
        pages[axes_text(data)][axes_text(others).removeprefix("variant=")] = sweep
    for number, (title, named) in enumerate(pages.items()):
        where = f": {title}" if title else ""
        yield Section(
            f"The best noise rates{where}",
            [
                "A rate chosen on test, as the noise paper reports it, flatters its own score. The "
                "test scores here are those of the rate chosen on validation, ± a 95% interval."
            ],
            pd.DataFrame(row for each in named.items() for row in _best_rates(*each)),
        )
        if number < MOST_PANELS:
            figure = score_by_rate_and_length(dict(list(named.items())[:MOST_PANELS]))
            yield Section(f"Test score by noise rate and iterations{where}", figure=figure)
        if controlled := [each for each in named.items() if each[1].has_control]:
            yield Section(
                f"Each rate less no noise{where}",
                ["Paired differences on test, ± a 95% interval over seeds, uncorrected."],
                pd.DataFrame(row for each in controlled for row in _gains(*each)),
            )
        if controlled := [each for each in controlled if not each[1].has_patience]:
            yield Section(
                f"Noise against early stopping{where}",
                ["Test scores. Validation chooses the rate, and where each seed stops."],
                pd.DataFrame(_against_early_stopping(*each) for each in controlled),
            )


def _best_rates(name: str, sweep: RateSweep) -> Iterator[TableRow]:
    for iteration in sweep.iterations:
        row: TableRow = {"": name, "iterations": iteration}
        for metric in sweep.metrics:
            test = sweep.at(iteration, f"test_{metric}")
            rate = sweep.best_rate(sweep.at(iteration, f"val_{metric}"))
            row[f"{metric}: rate chosen on test"] = sweep.best_rate(test)
            row[f"{metric}: rate chosen on validation"] = rate
            row[f"test {metric}"] = _mean(metric, test[rate])
        yield row


def _gains(name: str, sweep: RateSweep) -> Iterator[TableRow]:
    for metric in sweep.metrics:
        for iteration in sweep.iterations:
            test = sweep.at(iteration, f"test_{metric}")
            row: TableRow = {"": name, "metric": Named(metric), "iterations": iteration}
            gains = {f"{r:g}": _gain(metric, test[r], test[0]) for r in test.columns.drop([0])}
            yield row | {"no noise": _mean(metric, test[0])} | gains


def _against_early_stopping(name: str, sweep: RateSweep) -> TableRow:
    val, test, end = f"val_{sweep.metric}", f"test_{sweep.metric}", sweep.iterations[-1]
    metric = sweep.metric
    last, early = sweep.at(end, test), sweep.stopped_early(test)
    last_rate = sweep.best_rate(sweep.at(end, val).drop(columns=0))
    early_rate = sweep.best_rate(sweep.stopped_early(val).drop(columns=0))
    return {
        "": name,
        "metric": Named(metric),
        "neither": _mean(metric, last[0]),
        "early stopping": _mean(metric, early[0]),
        "noise": _mean(metric, last[last_rate]),
        "rate": last_rate,
        "both": _mean(metric, early[early_rate]),
        "rate for both": early_rate,
        "noise less early stopping": _gain(metric, last[last_rate], early[0]),
        "both less early stopping": _gain(metric, early[early_rate], early[0]),
    }


def _mean(metric: str, per_seed: pd.Series) -> Stat:
    return Stat(metric, *over_seeds(per_seed)[:2])


def _gain(metric: str, ours: pd.Series, theirs: pd.Series) -> Stat:
    return Stat(metric, *over_seeds(ours - theirs)[:2], sign="+", like=theirs.mean())
