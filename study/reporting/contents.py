"""What a report says: a list of sections, each with lines of text, a table or a figure."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import optuna
import pandas as pd
from matplotlib.figure import Figure
from optuna.storages.journal import JournalFileBackend, JournalStorage

from edgenoise.study.reporting.charts import curves, parameter_charts, score_against_rate
from edgenoise.study.results.folder import OPTUNA_FILE, ResultFolder
from edgenoise.study.results.result import Result
from edgenoise.study.results.summary import Summary
from edgenoise.study.results.views import model_folder
from edgenoise.study.results.wording import (
    axes_text,
    chosen_settings,
    difference_text,
    figures_rows,
    settings_text,
    verdict,
)

DETAILED_CELLS = 8  # each takes about a second to draw


class Section(NamedTuple):
    title: str
    lines: Sequence[str] = ()
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    is_heading: bool = False


def sections(folders: Sequence[ResultFolder]) -> Iterator[Section]:
    results = [Result(folder) for folder in folders]
    if len(results) > 1:
        yield from _side_by_side([(f"{r.path} ", r, c) for r in results for c in _cells(r)])
    for folder, result in zip(folders, results, strict=True):
        yield from _study(folder, result)


def _cells(result: Result) -> list[Summary]:
    return list(result.summary.get("cells", [result.summary]))


def _study(folder: ResultFolder, result: Result) -> Iterator[Section]:
    summary, trials, cells = result.summary, result.trials, _cells(result)
    counts = ", ".join(
        f"{count:,} {status}" for status, count in trials.status.value_counts().items()
    )
    is_finished = folder.is_concluded()
    lines = [f"Trials: {counts or 'none'}." + ("" if is_finished else " This study is unfinished.")]
    yield Section(summary["name"], lines, is_heading=True)
    if len(cells) > 1:
        yield from _side_by_side([("", result, cell) for cell in cells])
        if rows := [_comparison(row, cells) for row in summary["comparisons"]]:
            yield Section("Paired differences on the test set", table=pd.DataFrame(rows))
    for index, cell in enumerate(cells[:DETAILED_CELLS]):
        if cell["config"] and (len(cells) == 1 or sum(cell["trials"].values()) > 1):
            yield from _answer(cell)
            yield from _figures(folder, result, index, cell, is_finished=is_finished)
    if len(failed := trials[trials.status == "failed"]):
        yield Section("Failed trials", table=failed[["trial", "error"]])
    if len(trials):
        metrics = {cell.get("metric") for cell in cells}
        minor = [
            c
            for c in trials.columns
            if c.startswith(("val_", "test_")) and c.partition("_")[2] not in metrics
        ]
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


def _figures(
    folder: ResultFolder, result: Result, index: int, cell: Summary, *, is_finished: bool
) -> Iterator[Section]:
    history, metric = result.history, cell["metric"]
    searched = result.trials.query("cell == @index and phase == 'search'").set_index("trial")
    if len(searched) > 1:
        records = folder.ledger.trials
        groups = [records[trial].config["model.name"] for trial in searched.index]
        table = searched.assign(rate=history.groupby("trial").noise_rate.mean(), group=groups)
        yield Section("Score against noise rate", figure=score_against_rate(table, metric))
    arms = (
        {"with noise": cell["noisy"], "without noise": cell["control"]}
        if "control" in cell
        else {"model": cell}
    )
    histories = {name: history[history.trial == arm["trial"]] for name, arm in arms.items()}
    yield Section("Learning curves and realised schedules", figure=curves(histories, metric))
    drawn: list[tuple[str, Figure]] = []
    if len(cell["params"]) > 1 and (path := folder.path / OPTUNA_FILE).is_file():
        storage = JournalStorage(JournalFileBackend(str(path)))
        drawn += parameter_charts(
            optuna.load_study(study_name=f"cell {index}", storage=storage), metric
        )
    if cell["model"] and is_finished:
        from edgenoise.study.prediction.saved import SavedModel  # loads PyTorch
        from edgenoise.study.reporting.drawings import graph_drawings

        saved = SavedModel.open(model_folder(folder, index))
        drawn += graph_drawings(saved, folder.dataset(cell["data"]["hash"]))
    yield from (Section(title, figure=figure) for title, figure in drawn)


def _side_by_side(entries: list[tuple[str, Result, Summary]]) -> Iterator[Section]:
    rows: list[dict[str, str]] = []
    histories: dict[str, dict[str, pd.DataFrame]] = {}
    for prefix, result, cell in entries:
        name = (prefix + axes_text(cell.get("axes", {}))).strip()
        rows.append({"": name, "winner": "no trial completed"})
        if cell["config"]:
            header, own = figures_rows({k: v for k, v in cell.items() if k != "control"})[:2]
            rows[-1] |= {"winner": settings_text(chosen_settings(cell))} | dict(
                zip(header[1:], own[1:], strict=True)
            )
            history = result.history
            histories.setdefault(cell["metric"], {})[name] = history[history.trial == cell["trial"]]
    yield Section("Side by side", ["Test means, ± a 95% interval over seeds:"], pd.DataFrame(rows))
    for metric, each in histories.items():
        yield Section("Learning curves and realised schedules", figure=curves(each, metric))


def _comparison(row: Summary, cells: list[Summary]) -> dict[str, Any]:
    ours, theirs = (axes_text(cells[row[side]]["axes"]) for side in ("cell", "against"))
    return {
        "cell": ours,
        "less": theirs,
        "difference": difference_text(row),
        "p (Holm)": row.get("p_holm"),
    }
