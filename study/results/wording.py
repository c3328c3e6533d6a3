"""A summary in words, for the terminal."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from edgenoise.study.config.keys import flatten
from edgenoise.study.results.summary import Summary

DETAILED_CELLS = 8  # of more, the terminal gets one table, and the report draws the first
SHOWN_METRICS = ("auc", "ap", "mrr", "hits@50", "charbonnier", "mse", "perturbed_mse")


def figure(value: float, sign: str = "", like: float | None = None) -> str:
    """Four decimals, or as many as give `like` three digits."""
    size = abs(value if like is None else like)
    decimals = max(4, 2 - math.floor(math.log10(size))) if size else 4
    return f"{value:{sign}.{decimals}f}" if decimals <= 8 else f"{value:{sign}.2e}"


def estimate_text(
    mean: float, interval: Sequence[float] | None, sign: str = "", like: float | None = None
) -> str:
    size = mean if like is None else like
    spread = f" ± {figure(interval[1] - mean, like=size)}" if interval else ""
    return figure(mean, sign, size) + spread


def axes_text(axes: Mapping[str, Any]) -> str:
    return settings_text({key: "null" if value is None else value for key, value in axes.items()})


def settings_text(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{k}={_value_text(v)}" for k, v in settings.items() if v is not None)


def summary_text(summary: Summary) -> str:
    cells = summary.get("cells", [summary])
    if len(cells) > DETAILED_CELLS:
        table = "\n".join(_table(side_by_side([(axes_text(c["axes"]), c) for c in cells])))
        return f"Test means, ± a 95% interval:\n{table}\nThe report has baselines and differences."
    blocks = ["\n".join(_cell_lines(cell)) for cell in cells]
    if comparisons := summary.get("comparisons"):
        lines = ["Paired differences on test, with Holm's correction:"]
        for row in comparisons:
            ours, theirs = (cells[row[side]] for side in ("cell", "against"))
            axes = {k: v for k, v in theirs["axes"].items() if v != ours["axes"][k]}
            p = f", p = {row['p_holm']:.2g}" if "p_holm" in row else ""
            lines.append(f"  {axes_text(ours['axes'])} less {axes_text(axes)}")
            lines.append(f"    {ours['metric']} {difference_text(row)}{p}")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def difference_text(difference: Summary) -> str:
    seeds, wide = difference["over_seeds"], difference["over_seeds_and_test"]
    size = max(map(abs, seeds or [difference["mean"]]))
    mean = figure(difference["mean"], "+", size)
    if seeds is None:
        return f"{mean} (one seed gives no interval)"
    covers = {"seeds": seeds if seeds != wide else None, "seeds and test items": wide}
    spans = [
        f"{figure(ends[0], '+', size)} to {figure(ends[1], '+', size)} over {what}"
        for what, ends in covers.items()
        if ends
    ]
    return f"{mean} (95% interval {'; '.join(spans)})"


def verdict(difference: Summary, goal: str) -> str:
    """What the widest interval of a noise effect allows one to say."""
    interval = difference["over_seeds_and_test"] or difference["over_seeds"]
    if interval is None or interval[0] <= 0 <= interval[1]:
        return "This study cannot tell whether noise helps."
    return "Noise helps." if (interval[0] > 0) == (goal == "max") else "Noise hurts."


def chosen_settings(figures: Summary) -> dict[str, Any]:
    """The model, its noise, and whatever else was searched."""
    config = flatten(figures["config"])
    keys = ["model.name", "noise.schedule", "noise.rate", *figures["params"]]
    chosen = {key: config.get(key) for key in keys if config.get(key) != "constant"}
    return chosen | ({"noise.rate": "evolved"} if figures["evolved"] else {})


def _cell_lines(cell: Summary) -> Iterator[str]:
    if axes := cell.get("axes"):
        yield f"[{axes_text(axes)}]"
    if cell["config"] is None:
        yield "No trial completed."
        return
    is_search = sum(cell["trials"].values()) > 1
    label = f"Winner (trial {cell['search_trial']})" if is_search else "Model"
    yield f"{label}: {settings_text(chosen_settings(cell))}"
    if cell["model"]:
        yield f"  {settings_text(cell['model'])}"
    seeds = len(cell["config"]["seeds"])
    yield f"Test, mean of {seeds} {'fresh ' * cell['confirmed']}seed{'s' * (seeds > 1)}:"
    yield from _table(figures_rows(cell))
    if effect := cell.get("noise_effect"):
        yield f"Best with noise less best without, test {cell['metric']}: {difference_text(effect)}"
        yield verdict(effect, cell["goal"])
    if cell["refit"] not in (None, "complete"):
        yield f"The saved model saw training edges only, as refitting failed: {cell['refit']}"
    if failed := cell["trials"].get("failed"):
        yield f"{failed} failed: the causes are in trials.csv."


def arms_of(cell: Summary) -> dict[str, Summary]:
    if "control" in cell:
        return {"with noise": cell["noisy"], "without noise": cell["control"]}
    return {"model": cell}


def figures_rows(cell: Summary) -> list[list[str]]:
    """A header, then the test figures of the models and of the baselines."""
    metrics = [m for m in cell["test"] if m in SHOWN_METRICS or m == cell["metric"]]
    rows = [["", *metrics]]
    for name, figures in arms_of(cell).items():
        means, ends = figures["test"], figures["test_intervals"]
        rows.append([name, *(estimate_text(means[m], ends[m]) for m in metrics)])
    for name, means in cell["baselines"].items():
        rows.append([name, *(figure(means[m]) if m in means else "" for m in metrics)])
    return rows


def side_by_side(named: Sequence[tuple[str, Summary]]) -> list[list[str]]:
    """A header, then a row for each cell's winner."""
    rows = []
    names_winners = any(cell.get("params") or not cell.get("axes") for _, cell in named)
    for name, cell in named:
        row = {"": name} | ({} if cell["config"] else {"winner": "no trial completed"})
        if cell["config"]:
            if names_winners:
                row["winner"] = settings_text(chosen_settings(cell))
            header, own, *_ = figures_rows({k: v for k, v in cell.items() if k != "control"})
            row |= zip(header[1:], own[1:], strict=True)
        rows.append(row)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return [columns, *([row.get(column, "") for column in columns] for row in rows)]


def _table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _value_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_value_text, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
