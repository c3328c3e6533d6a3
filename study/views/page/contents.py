"""What a report says: a list of sections, each with lines of text, a table or a figure."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.storages.journal import JournalFileBackend, JournalStorage

from edgenoise.study.errors import InputError
from edgenoise.study.results.events import DataInfo
from edgenoise.study.results.folder import OPTUNA_FILE, ResultFolder, optuna_name, reading_stored
from edgenoise.study.results.rate_sweeps import rate_sweeps
from edgenoise.study.results.saved_models import REMEDY, model_folder, open_model
from edgenoise.study.results.summary import Answer, CellSummary, Comparison, Difference
from edgenoise.study.tasks import TASKS
from edgenoise.study.views.page.charts import (
    MOST_LINES,
    curves,
    parameter_charts,
    score_against_rate,
)
from edgenoise.study.views.page.section import Section
from edgenoise.study.views.page.sweep_sections import sweep_sections
from edgenoise.study.views.result import Result
from edgenoise.study.views.values import Named, Stat, axes_text, counts_text, settings_text
from edgenoise.study.views.verdicts import verdicts
from edgenoise.study.views.wording import (
    DETAILED_CELLS,
    arms_of,
    caption,
    chosen_settings,
    failure_warnings,
    figures_table,
    side_by_side,
)


def sections(results: Sequence[Result]) -> Iterator[Section]:
    if len(results) > 1:
        named = [(f"{r.path} {name}".strip(), r, c) for r in results for name, c in _named_cells(r)]
        table, *charts = _side_by_side(named)
        yield from (table._replace(is_heading=True), *charts)
    for result in results:
        name = result.findings.name
        yield from _study(result, f"{result.path}: {name}" if len(results) > 1 else name)


def _named_cells(result: Result) -> list[tuple[str, CellSummary]]:
    return [(axes_text(cell.axes), cell) for cell in result.findings.cells]


def _study(result: Result, title: str) -> Iterator[Section]:
    summary, trials, cells = result.findings, result.trials, result.findings.cells
    counts = ", ".join(f"{n:,} {status}" for status, n in trials.status.value_counts().items())
    is_finished = result.folder.is_concluded()
    lines = [f"Trials: {counts or 'none'}." + ("" if is_finished else " This study is unfinished.")]
    yield Section(title, [*failure_warnings(summary), *lines], is_heading=True)
    if len(cells) > 1:
        yield from sweep_sections(rate_sweeps(summary, result.history))
        yield from _side_by_side([(name, result, cell) for name, cell in _named_cells(result)])
        if rows := [_comparison(row, cells) for row in summary.comparisons]:
            yield Section("Paired differences on the test set", table=pd.DataFrame(rows))
    for index, cell in enumerate(cells[:DETAILED_CELLS]):
        if cell.answer and (len(cells) == 1 or cell.trials.total() > 1):
            yield from _answer(cell, cell.answer)
            if is_finished:
                yield from _unless_damaged(_illustrations(result.folder, index, cell.data))
            yield from _figures(result, index, cell.answer)
    if len(failed := trials[trials.status == "failed"]):
        yield Section("Failed trials", table=failed[["trial", "error"]])
    if len(trials):
        deciding = {record.metric for record in result.folder.ledger.trials.values()}
        yield Section("Trials", table=_trials_table(trials, deciding))
    environments = dict.fromkeys(
        ", ".join([*map(" ".join, each.versions.items()), each.platform])
        for each in summary.provenance
    )
    yield Section("Provenance", [*environments, f"Devices: {', '.join(summary.devices)}"])


def _answer(cell: CellSummary, answer: Answer) -> Iterator[Section]:
    winner, metric = answer.winner.record, answer.metric
    yield Section(f"The answer {axes_text(cell.axes)}".strip(), verdicts(answer))
    lines = [
        " ".join(
            [f"Data: {winner.config.data.title}, with {counts_text(cell.data)}.", *winner.end.notes]
        ),
        *(
            f"{name}: {settings_text(chosen_settings(arm.record))}"
            for name, arm in arms_of(answer).items()
        ),
        *([settings_text(winner.end.model_sizes)] if winner.end.model_sizes else []),
        caption(winner),
    ]
    yield Section("Test scores", lines, figures_table(answer))
    gains = [(Named(name), _gain(each, metric)) for name, each in answer.over_baselines.items()]
    yield Section(
        "Against the baselines",
        ["Paired differences, ± the widest 95% interval:"],
        pd.DataFrame(gains, columns=["baseline", f"test {metric}: winner less baseline"]),
    )


def _gain(difference: Difference, metric: str) -> Stat:
    return Stat(
        metric, difference.mean, difference.over_seeds_and_test or difference.over_seeds, "+"
    )


def _trials_table(trials: pd.DataFrame, deciding: set[str]) -> pd.DataFrame:
    """With the deciding metrics alone, just after each trial's number."""
    scores = {
        name: trials[name].map(partial(Stat, metric), na_action="ignore")
        for metric in sorted(deciding)
        for name in (f"val_{metric}", f"test_{metric}")
        if name in trials
    }
    others = trials.drop(columns=["trial", "error", *trials.filter(regex="^(val|test)_")])
    return pd.concat([trials[["trial"]].assign(**scores), others], axis=1)


def _figures(result: Result, index: int, answer: Answer) -> Iterator[Section]:
    folder, history, metric = result.folder, result.history, answer.metric
    searched = result.trials.query("cell == @index and phase == 'search'").set_index("trial")
    if len(searched) > 1:
        records = folder.ledger.trials
        groups = [records[trial].config.model.name for trial in searched.index]
        table = searched.assign(rate=history.groupby("trial").noise_rate.mean(), group=groups)
        yield Section("Score against noise rate", figure=score_against_rate(table, metric))
    histories = {
        name: history[history.trial == arm.record.trial] for name, arm in arms_of(answer).items()
    }
    yield Section("Learning curves and realised schedules", figure=curves(histories, metric))
    if len(answer.winner.record.params) > 1 and (folder.path / OPTUNA_FILE).is_file():
        yield from _unless_damaged(_parameters(folder.path / OPTUNA_FILE, index, metric))


def _parameters(path: Path, cell: int, metric: str) -> Iterator[Section]:
    with reading_stored(path, REMEDY):
        storage = JournalStorage(JournalFileBackend(str(path)))
        study = optuna.load_study(study_name=optuna_name(cell), storage=storage)
        charts = list(parameter_charts(study, metric))
    yield from (Section(title, figure=each) for title, each in charts)


def _unless_damaged(parts: Iterator[Section]) -> Iterator[Section]:
    """The rest of the page needs only the ledger."""
    try:
        yield from parts
    except InputError as error:
        logging.getLogger("edgenoise").warning(f"Left out of the report: {error}")
        yield Section("Left out", [str(error)])


def _illustrations(folder: ResultFolder, cell: int, data: DataInfo) -> Iterator[Section]:
    saved = open_model(model_folder(folder, cell))
    task = TASKS[saved.config.TASK](folder.dataset(data.hash, saved.config), {})
    for title, shown in task.illustrations(saved):
        if isinstance(shown, pd.DataFrame):
            yield Section(title, table=shown, shows_data=True)
        else:
            yield Section(title, figure=shown, shows_data=True)


def _side_by_side(named: list[tuple[str, Result, CellSummary]]) -> Iterator[Section]:
    table = side_by_side([(name, cell) for name, _, cell in named])
    yield Section("Side by side", ["Test means, ± a 95% interval:"], table)
    winners = [(n, r.history, c.answer.winner.record) for n, r, c in named if c.answer]
    histories: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    for name, history, winner in winners[:MOST_LINES]:
        histories[winner.metric][name] = history[history.trial == winner.trial]
    lines = [f"The first {MOST_LINES} rows:"] * (len(named) > MOST_LINES)
    for metric, each in histories.items():
        yield Section("Learning curves and realised schedules", lines, figure=curves(each, metric))


def _comparison(row: Comparison, cells: list[CellSummary]) -> dict[str, Any]:
    return {
        "cell": axes_text(cells[row.cell].axes),
        "less": axes_text(cells[row.against].axes),
        "difference": _gain(row.difference, row.metric),
        "p (Holm)": row.p_holm,
    }
