"""A summary in words, for the terminal."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from edgenoise.study.config.keys import Settings
from edgenoise.study.results.events import DataInfo
from edgenoise.study.results.ledger import Record
from edgenoise.study.results.summary import Answer, Arm, CellSummary, Difference, Interval, Summary

DETAILED_CELLS = 8  # of more, the terminal gets one table, and the report draws the first
SHOWN_METRICS = ("auc", "ap", "mrr", "hits@50", "charbonnier", "mse", "perturbed_mse")


def figure(value: float, sign: str = "", like: float | None = None) -> str:
    """Four decimals, or as many as give `like` three digits."""
    size = abs(value if like is None else like)
    decimals = max(4, 2 - math.floor(math.log10(size))) if size else 4
    return f"{value:{sign}.{decimals}f}" if decimals <= 8 else f"{value:{sign}.2e}"


@dataclass(frozen=True)
class Stat:
    """A table's cell: a mean, with its 95% interval if it has one."""

    mean: float
    interval: Interval = None
    sign: str = ""
    like: float | None = None  # sets the number of decimals

    @property
    def margin(self) -> float | None:
        return self.interval[1] - self.mean if self.interval else None

    def __str__(self) -> str:
        size = self.mean if self.like is None else self.like
        spread = "" if self.margin is None else f" ± {figure(self.margin, like=size)}"
        return figure(self.mean, self.sign, size) + spread


def counts_text(data: DataInfo) -> str:
    counts = data.model_dump(exclude={"hash", "notes"}, exclude_none=True)
    counted = ((count, what[:-1] if count == 1 else what) for what, count in counts.items())
    return ", ".join(f"{count:,} {what}" if count else f"no {what}" for count, what in counted)


def axes_text(axes: Mapping[str, Any]) -> str:
    return settings_text({key: "null" if value is None else value for key, value in axes.items()})


def settings_text(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{k}={_value_text(v)}" for k, v in settings.items() if v is not None)


def summary_text(summary: Summary) -> str:
    cells = summary.cells
    if len(cells) > DETAILED_CELLS:
        table = "\n".join(_table(side_by_side([(axes_text(c.axes), c) for c in cells])))
        return f"Test means, ± a 95% interval:\n{table}\nThe report has baselines and differences."
    blocks = ["\n".join(_cell_lines(cell)) for cell in cells]
    if summary.comparisons:
        lines = ["Paired differences on test, with Holm's correction:"]
        for row in summary.comparisons:
            ours, theirs = cells[row.cell], cells[row.against]
            axes = {k: v for k, v in theirs.axes.items() if v != ours.axes[k]}
            p = "" if row.p_holm is None else f", p = {row.p_holm:.2g}"
            lines.append(f"  {axes_text(ours.axes)} less {axes_text(axes)}")
            lines.append(f"    {row.metric} {difference_text(row.difference)}{p}")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def difference_text(difference: Difference) -> str:
    seeds, wide = difference.over_seeds, difference.over_seeds_and_test
    size = max(map(abs, seeds or [difference.mean]))
    mean = figure(difference.mean, "+", size)
    if seeds is None:
        return f"{mean} (one seed gives no interval)"
    covers = {"seeds": seeds if seeds != wide else None, "seeds and test items": wide}
    spans = [
        f"{figure(ends[0], '+', size)} to {figure(ends[1], '+', size)} over {what}"
        for what, ends in covers.items()
        if ends
    ]
    return f"{mean} (95% interval {'; '.join(spans)})"


def verdict(difference: Difference, goal: str) -> str:
    """What the widest interval of a noise effect allows one to say."""
    interval = difference.over_seeds_and_test or difference.over_seeds
    if interval is None or interval[0] <= 0 <= interval[1]:
        return "This study cannot tell whether noise helps."
    return "Noise helps." if (interval[0] > 0) == (goal == "max") else "Noise hurts."


def chosen_settings(record: Record) -> Settings:
    """The model, its noise, and whatever else was searched."""
    config = record.config.settings()
    keys = ["model.name", "noise.schedule", "noise.rate", *record.params]
    chosen = {key: config.get(key) for key in keys if config.get(key) != "constant"}
    return chosen | ({"noise.rate": "evolved"} if record.evolves else {})


def _cell_lines(cell: CellSummary) -> Iterator[str]:
    if cell.axes:
        yield f"[{axes_text(cell.axes)}]"
    if (answer := cell.answer) is None:
        yield "No trial completed."
        return
    winner = answer.winner.record
    label = f"Winner (trial {answer.winner.search_trial})" if cell.trials.total() > 1 else "Model"
    yield f"{label}: {settings_text(chosen_settings(winner))}"
    if winner.end.model_sizes:
        yield f"  {settings_text(winner.end.model_sizes)}"
    yield f"Test, mean of {seeds_text(winner)}:"
    yield from _table(figures_table(answer))
    if effect := answer.noise_effect:
        yield f"Noise changes test {answer.metric} by {difference_text(effect)}."
        yield verdict(effect, winner.goal)
    if winner.refit not in (None, "complete"):
        yield f"The saved model saw training edges only, as refitting failed: {winner.refit}"
    if failed := cell.trials["failed"]:
        yield f"{failed} failed: the causes are in trials.csv."


def seeds_text(record: Record) -> str:
    seeds = len(record.config.seeds)
    return f"{seeds} {'fresh ' * (record.phase == 'confirm')}seed{'s' * (seeds > 1)}"


def arms_of(answer: Answer) -> dict[str, Arm]:
    if answer.arms:
        return dict(zip(("with noise", "without noise"), answer.arms, strict=True))
    return {"model": answer.winner}


def figures_table(answer: Answer) -> pd.DataFrame:
    """The test figures of the models, then of the baselines."""
    rows = [{"": name} | _stats(arm) for name, arm in arms_of(answer).items()]
    for name, means in answer.baselines.items():
        rows.append({"": name} | {m: Stat(means[m]) for m in rows[0] if m in means})
    return pd.DataFrame(rows)


def _stats(arm: Arm) -> dict[str, object]:
    shown = (*SHOWN_METRICS, arm.record.metric)
    return {m: Stat(mean, arm.intervals[m]) for m, mean in arm.test.items() if m in shown}


def side_by_side(named: Sequence[tuple[str, CellSummary]]) -> pd.DataFrame:
    """A row for each cell's winner."""
    names_winners = any(
        not c.axes or (c.answer and c.answer.winner.record.params) for _, c in named
    )
    rows: list[dict[str, object]] = []
    for name, cell in named:
        if cell.answer is None:
            rows.append({"": name, "winner": "no trial completed"})
        else:
            winner = {"winner": settings_text(chosen_settings(cell.answer.winner.record))}
            rows.append({"": name} | (winner if names_winners else {}) | _stats(cell.answer.winner))
    return pd.DataFrame(rows)


def cell_text(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else str(value)


def _table(table: pd.DataFrame) -> Iterator[str]:
    rows = [list(table.columns), *table.map(cell_text).to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _value_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_value_text, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
