"""Charts of a study's trials. Each is built from tables and knows nothing of the page."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import optuna
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from edgenoise.models.ops.matrices import Array
from edgenoise.study.results.rate_sweeps import RateSweep
from edgenoise.study.results.statistics import over_seeds
from edgenoise.study.tasks.metrics import METRICS
from edgenoise.study.views.values import Named

WIDE, NARROW = (9.0, 3.2), (6.0, 3.4)
MOST_LINES = 10  # beyond this, neither colours nor a legend can tell them apart


def score_against_rate(trials: pd.DataFrame, metric: str) -> Figure:
    """`trials` has `rate`, `group`, `status` and the validation metric."""
    figure = Figure(NARROW, layout="constrained")
    axes = figure.subplots()
    for group, rows in trials[trials.status == "complete"].groupby("group"):
        axes.scatter(rows.rate, rows[f"val_{metric}"], s=18, label=str(group))
    if len(pruned := trials[trials.status == "pruned"]):
        axes.scatter(
            pruned.rate, pruned[f"val_{metric}"], s=12, c="0.7", marker="x", label="stopped early"
        )
    axes.set(xlabel="mean noise rate", ylabel=f"validation {Named(metric)}")
    _in_percent(axes, metric)
    figure.legend(loc="outside right upper", frameon=True)  # or its marks would pass for trials
    return figure


def curves(histories: Mapping[str, pd.DataFrame], metric: str) -> Figure:
    """Learning curves beside the rates that produced them. A band spans the seeds."""
    figure = Figure(WIDE, layout="constrained")
    panels = {
        f"val_{metric}": f"validation {Named(metric)}",
        "loss": "training loss",
        "noise_rate": "noise rate",
    }
    for axes, (column, label) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for name, history in histories.items():
            # A seed that has stopped keeps its last value, or the mean would jump.
            by_seed = history.pivot(index="iteration", columns="seed", values=column).ffill()
            spread = by_seed.T.agg(["mean", "min", "max"]).T
            (line,) = axes.plot(spread["mean"], marker="o" if len(spread) < 3 else "", label=name)
            axes.fill_between(
                spread.index, spread["min"], spread["max"], color=line.get_color(), alpha=0.15, lw=0
            )
        axes.set(xlabel="iteration", ylabel=label)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    _in_percent(figure.axes[0], metric)
    return figure


def _in_percent(axes: Any, metric: str) -> None:
    if METRICS[metric].is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def score_by_rate_and_length(sweeps: Mapping[str, RateSweep]) -> Figure:
    """A row of panels for each sweep, with a line for each length of training."""
    columns = max(len(sweep.metrics) for sweep in sweeps.values())
    figure = Figure((WIDE[0], 0.6 + 2.1 * len(sweeps)), layout="constrained")
    lengths = sorted({iteration for sweep in sweeps.values() for iteration in sweep.iterations})
    colours = colormaps["viridis"](np.linspace(0, 0.85, len(lengths)))
    lines = {}
    grid = figure.subplots(len(sweeps), columns, squeeze=False)
    for row, (name, sweep) in zip(grid, sweeps.items(), strict=True):
        for axes, metric in zip(row, sweep.metrics, strict=False):
            for iteration in sweep.iterations:
                table, order = sweep.at(iteration, f"test_{metric}"), lengths.index(iteration)
                # Rates are evenly spaced, and lines are nudged apart so that their bars show.
                places = np.arange(table.shape[1]) + 0.05 * (order - (len(lengths) - 1) / 2)
                lines[iteration] = _with_intervals(axes, places, table, colours[order])
            _in_percent(axes, metric)
            axes.set_xticks(range(table.shape[1]), [f"{rate:g}" for rate in table.columns])
            axes.set(title=name, xlabel="noise rate", ylabel=f"test {Named(metric)}")
    labels = [f"{iteration:,} iterations" for iteration in lengths]
    handles = [lines[iteration] for iteration in lengths]
    figure.legend(handles, labels, loc="outside upper center", ncols=len(lengths))
    return figure


def _with_intervals(axes: Any, places: Array, per_seed: pd.DataFrame, colour: Array) -> Any:
    estimates = [over_seeds(per_seed[column]) for column in per_seed]
    margins = [each.interval[1] - each.mean if each.interval else 0 for each in estimates]
    means = [each.mean for each in estimates]
    return axes.errorbar(places, means, margins, c=colour, marker="o", ms=3, elinewidth=0.7)


def parameter_charts(study: optuna.Study, metric: str) -> Iterator[tuple[str, Figure]]:
    """Optuna's own, over the keys that every complete trial has, where there are several."""
    complete = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
    shared = optuna.search_space.intersection_search_space(complete)
    varied = [key for key in shared if len({trial.params[key] for trial in complete}) > 1]
    if len(varied) < 2 or len(complete) < 4 or len({trial.value for trial in complete}) < 2:
        return
    import matplotlib.pyplot as plt
    from optuna.visualization import matplotlib as plots

    drawings = {
        "Parameter importance": plots.plot_param_importances,
        "Parallel coordinates": plots.plot_parallel_coordinate,
    }
    for title, draw in drawings.items():
        # Optuna draws through pyplot, and sets a style for the whole process.
        with plt.rc_context(), plt.ioff(), warnings.catch_warnings(action="ignore"):
            axes = draw(study, params=varied, target_name=f"validation {Named(metric)}")  # type: ignore[operator]
        for side in ("left", "center"):
            axes.set_title("", loc=side)
        if legend := axes.get_legend():
            legend.remove()
        for each in (each for each in axes.figure.axes if each.get_yscale() == "log"):
            each.yaxis.set(major_formatter="{x:g}", minor_formatter="{x:g}")  # not as mathematics
        axes.figure.set_size_inches(WIDE)
        plt.close(axes.figure)
        yield title, axes.figure
