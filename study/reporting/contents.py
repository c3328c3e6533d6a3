"""What a report says: a list of sections, each with lines of text, a table or a figure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
import pandas as pd
from optuna.storages.journal import JournalFileBackend, JournalStorage

from edgenoise.study.reporting.charts import (
    MOST_LINES,
    curves,
    parameter_charts,
    score_against_rate,
)
from edgenoise.study.reporting.section import Section
from edgenoise.study.reporting.sweep_sections import sweep_sections
from edgenoise.study.results.folder import OPTUNA_FILE, optuna_name
from edgenoise.study.results.rate_sweeps import rate_sweeps
from edgenoise.study.results.result import Result
from edgenoise.study.results.summary import Summary
from edgenoise.study.results.views import model_folder
from edgenoise.study.results.wording import (
    DETAILED_CELLS,
    arms_of,
    axes_text,
    chosen_settings,
    difference_text,
    figures_rows,
    settings_text,
    side_by_side,
    verdict,
)


def sections(results: Sequence[Result]) -> Iterator[Section]:
    if len(results) > 1:
        named = [(f"{r.path} {name}".strip(), r, c) for r in results for name, c in _named_cells(r)]
        table, *charts = _side_by_side(named)
        yield from (table._replace(is_heading=True), *charts)
    for result in results:
        name = result.summary["name"]
        yield from _study(result, f"{result.path}: {name}" if len(results) > 1 else name)


def _named_cells(result: Result) -> list[tuple[str, Summary]]:
    return [(axes_text(cell.get("axes", {})), cell) for cell in result.cells]


def _study(result: Result, title: str) -> Iterator[Section]:
    summary, trials, cells = result.summary, result.trials, result.cells
    counts = ", ".join(f"{n:,} {status}" for status, n in trials.status.value_counts().items())
    is_finished = result.folder.is_concluded()
    lines = [f"Trials: {counts or 'none'}." + ("" if is_finished else " This study is unfinished.")]
    yield Section(title, lines, is_heading=True)
    if len(cells) > 1:
        yield from sweep_sections(rate_sweeps(summary, result.history))
        yield from _side_by_side([(name, result, cell) for name, cell in _named_cells(result)])
        if rows := [_comparison(row, cells) for row in summary["comparisons"]]:
            yield Section("Paired differences on the test set", table=pd.DataFrame(rows))
    for index, cell in enumerate(cells[:DETAILED_CELLS]):
        if cell["config"] and (len(cells) == 1 or sum(cell["trials"].values()) > 1):
            yield from _answer(cell)
            yield from _figures(result, index, cell, is_finished=is_finished)
    if len(failed := trials[trials.status == "failed"]):
        yield Section("Failed trials", table=failed[["trial", "error"]])
    if len(trials):
        deciding = {cell.get("metric") for cell in cells}
        figures = trials.filter(regex="^(val|test)_").columns
        minor = [name for name in figures if name.partition("_")[2] not in deciding]
        yield Section("Trials", table=trials.drop(columns=[*minor, "error"]))
    provenance = summary["provenance"]
    versions = ", ".join(f"{name} {version}" for name, version in provenance["versions"].items())
    yield Section("Provenance", [versions, f"{provenance['platform']}; {provenance['device']}"])


def _answer(cell: Summary) -> Iterator[Section]:
    seeds, metric = len(cell["config"]["seeds"]), cell["metric"]
    lines = [f"Winner: {settings_text(chosen_settings(cell))}"]
    if effect := cell.get("noise_effect"):
        size = f"Its effect on test {metric} is {difference_text(effect)}."
        lines.append(f"{verdict(effect, cell['goal'])} {size}")
    lines += [settings_text(cell["model"])] if cell["model"] else []
    lines.append(f"Test means over {seeds} {'fresh ' * cell['confirmed']}seeds, ± a 95% interval:")
    header, *rows = figures_rows(cell)
    title = " ".join(["The answer", axes_text(cell.get("axes", {}))]).strip()
    yield Section(title, lines, pd.DataFrame(rows, columns=header))
    gains = [(name, difference_text(gain)) for name, gain in cell["over_baselines"].items()]
    yield Section(
        "Against the baselines",
        table=pd.DataFrame(gains, columns=["baseline", f"test {metric}: winner less baseline"]),
    )


def _figures(result: Result, index: int, cell: Summary, *, is_finished: bool) -> Iterator[Section]:
    folder, history, metric = result.folder, result.history, cell["metric"]
    searched = result.trials.query("cell == @index and phase == 'search'").set_index("trial")
    if len(searched) > 1:
        records = folder.ledger.trials
        groups = [records[trial].config["model.name"] for trial in searched.index]
        table = searched.assign(rate=history.groupby("trial").noise_rate.mean(), group=groups)
        yield Section("Score against noise rate", figure=score_against_rate(table, metric))
    histories = {
        name: history[history.trial == arm["trial"]] for name, arm in arms_of(cell).items()
    }
    yield Section("Learning curves and realised schedules", figure=curves(histories, metric))
    if len(cell["params"]) > 1 and (path := folder.path / OPTUNA_FILE).is_file():
        storage = JournalStorage(JournalFileBackend(str(path)))
        study = optuna.load_study(study_name=optuna_name(index), storage=storage)
        yield from (Section(title, figure=each) for title, each in parameter_charts(study, metric))
    if "samples" in cell["data"] and is_finished:
        from edgenoise.study.prediction.saved import SavedModel  # loads PyTorch
        from edgenoise.study.reporting.drawings import graph_drawings

        saved = SavedModel.open(model_folder(folder, index))
        for title, figure in graph_drawings(saved, folder.dataset(cell["data"]["hash"])):
            yield Section(title, figure=figure, shows_data=True)


def _side_by_side(named: list[tuple[str, Result, Summary]]) -> Iterator[Section]:
    header, *rows = side_by_side([(name, cell) for name, _, cell in named])
    table = pd.DataFrame(rows, columns=header)
    yield Section("Side by side", ["Test means, ± a 95% interval over seeds:"], table)
    histories: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    for name, result, cell in [each for each in named if each[2]["config"]][:MOST_LINES]:
        histories[cell["metric"]][name] = result.history[result.history.trial == cell["trial"]]
    lines = [f"The first {MOST_LINES} rows:"] * (len(named) > MOST_LINES)
    for metric, each in histories.items():
        yield Section("Learning curves and realised schedules", lines, figure=curves(each, metric))


def _comparison(row: Summary, cells: list[Summary]) -> dict[str, Any]:
    ours, theirs = (axes_text(cells[row[side]]["axes"]) for side in ("cell", "against"))
    return {
        "cell": ours,
        "less": theirs,
        "difference": difference_text(row),
        "p (Holm)": row.get("p_holm"),
    }
