"""A summary in words, for the terminal."""

from collections.abc import Iterator, Sequence

import pandas as pd

from edgenoise.study.config.keys import Settings
from edgenoise.study.results.ledger import Record
from edgenoise.study.results.summary import Answer, Arm, CellSummary, Summary
from edgenoise.study.tasks.metrics import METRICS, TERMS_ALONE
from edgenoise.study.views.values import (
    Named,
    Stat,
    axes_text,
    cell_text,
    heading,
    settings_text,
    with_best_marked,
)
from edgenoise.study.views.verdicts import difference_text, verdicts

DETAILED_CELLS = 8  # of more, the terminal gets one table, and the report draws the first


def summary_text(summary: Summary) -> str:
    return "\n\n".join([*failure_warnings(summary), _findings_text(summary)])


def failure_warnings(summary: Summary) -> Iterator[str]:
    if 2 * (failed := summary.failures.total()) > summary.trials:
        cause, count = summary.failures.most_common(1)[0]
        yield (
            f"Warning: {failed} of {summary.trials} trials failed, so any winner is the best of "
            f"few. The cause in {count} of them: {cause}"
        )


def _findings_text(summary: Summary) -> str:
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
            lines.append(
                f"    {Named(row.metric)} {difference_text(row.difference, row.metric)}{p}"
            )
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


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
    yield from verdicts(answer)
    yield ""
    label = f"Winner (trial {answer.winner.search_trial})" if cell.trials.total() > 1 else "Model"
    yield f"{label}: {settings_text(chosen_settings(winner))}"
    if answer.arms and (rival := answer.arms[winner.noisy].record).params:
        yield f"Best with{'out' * winner.noisy} noise: {settings_text(chosen_settings(rival))}"
    if winner.end.model_sizes:
        yield f"  {settings_text(winner.end.model_sizes)}"
    yield from winner.end.notes
    yield caption(winner)
    yield from _table(figures_table(answer))
    if winner.refit not in (None, "complete"):
        yield f"The saved model saw training edges only, as refitting failed: {winner.refit}"
    if winner.end.out_of_time:
        yield f"search.minutes ended the winner's training at iteration {winner.iteration:,}."
    if failed := cell.trials["failed"]:
        yield f"{failed} failed: the causes are in trials.csv."


def caption(record: Record) -> str:
    seeds = len(record.config.seeds)
    fresh = "fresh " * (record.phase == "confirm")
    return f"Test means over {seeds} {fresh}seed{'s' * (seeds > 1)}, ± a 95% interval:"


def arms_of(answer: Answer) -> dict[str, Arm]:
    """By a label that names each one's model, and marks the winner."""
    if answer.arms is None:
        return {answer.winner.record.config.model.name: answer.winner}
    return {
        f"{arm.record.config.model.name} {noise}"
        + " (winner)" * (arm.record is answer.winner.record): arm
        for noise, arm in zip(("with noise", "without noise"), answer.arms, strict=True)
    }


def figures_table(answer: Answer) -> pd.DataFrame:
    """The test figures of the models, then of the baselines."""
    rows = [{"": name} | _stats(arm) for name, arm in arms_of(answer).items()]
    for name in sorted(answer.baselines, key=lambda name: name != TERMS_ALONE):
        means = answer.baselines[name]
        rows.append({"": Named(name)} | {m: Stat(m, means[m]) for m in rows[0] if m in means})
    return with_best_marked(pd.DataFrame(rows))


def _stats(arm: Arm) -> dict[str, object]:
    """The deciding metric first."""
    shown = [arm.record.metric, *(m for m, about in METRICS.items() if about.is_shown)]
    return {m: Stat(m, arm.test[m], arm.intervals[m]) for m in shown if m in arm.test}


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
    is_one_data_set = len({cell.data.hash for _, cell in named}) == 1
    return with_best_marked(pd.DataFrame(rows)) if is_one_data_set else pd.DataFrame(rows)


def _table(table: pd.DataFrame) -> Iterator[str]:
    rows = [
        [heading(str(name), cells) for name, cells in table.items()],
        *table.map(cell_text).to_numpy().tolist(),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
