"""The tables and the picture of dynamic_noise.py, from a row for each case, arm and seed."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from edgenoise.study.results.statistics import Estimate, holm, over_seeds

METRIC = "recall@10"
REFERENCE = "constant"
COLOURS = {"none": "C7", "rising, noisy target": "C1", "rising": "C0", "adaptive": "C2"}
ALL = "Mean"


def by_seed(rows: pd.DataFrame, column: str) -> dict[tuple[str, str], pd.DataFrame]:
    """For each model and graph, a table of seeds by arms in %. A last graph is the mean of all."""
    tables = {}
    for model, own in rows.groupby("model", sort=False):
        for graph, case in [*own.groupby("graph", sort=False), (ALL, own)]:
            tables[model, graph] = 100 * case.pivot_table(column, "seed", "arm")
    return tables


def gains(scores: pd.DataFrame) -> dict[str, Estimate]:
    """Paired with the best constant, and corrected across the arms."""
    found = {arm: over_seeds(scores[arm] - scores[REFERENCE]) for arm in COLOURS}
    adjusted = holm([gain.p for gain in found.values()])
    return {arm: found[arm]._replace(p=p) for arm, p in zip(found, adjusted, strict=True)}


def in_words(gain: Estimate) -> str:
    mark = "**" * (gain.p < 0.05)
    return f"{mark}{gain.mean:+.1f}{mark} ± {gain.interval[1] - gain.mean:.1f}".replace("-", "−")


def print_tables(rows: pd.DataFrame) -> None:
    """In Markdown. A difference is bold if its corrected p is below 0.05."""
    constants = rows.groupby(["model", "graph"]).constant.first()
    for column in (f"test_{METRIC}", "test_auc"):
        print(f"\n| {column} | Best constant | {' | '.join(COLOURS)} |")
        for case, scores in by_seed(rows, column).items():
            level = f"{scores[REFERENCE].mean():.1f} ({constants.get(case, 'any')})"
            cells = [", ".join(case), level, *map(in_words, gains(scores).values())]
            print(f"| {' | '.join(cells)} |")
    rivals = 100 * rows.set_index("graph").filter(like="baseline_").groupby("graph").mean()
    print(rivals.agg(["idxmax", "max"], axis=1).to_string())


def draw(rows: pd.DataFrame, path: Path) -> None:
    tables, models = by_seed(rows, f"test_{METRIC}"), rows.model.unique()
    graphs = [*rows.graph.unique(), ALL]
    figure, axes = plt.subplots(
        1, len(models), sharex=True, sharey=True, figsize=(10, 5), squeeze=False
    )
    panels = dict(zip(models, axes[0], strict=True))
    for (model, graph), scores in tables.items():
        for place, (arm, gain) in enumerate(gains(scores).items()):
            height, margin = graphs.index(graph) + (place - 1.5) / 6, gain.interval[1] - gain.mean
            look = {"fmt": "o", "markersize": 4, "linewidth": 1, "color": COLOURS[arm]}
            panels[model].errorbar(gain.mean, height, xerr=margin, label=arm, **look)
    for model, panel in panels.items():
        panel.axvline(0, color="black", linewidth=0.8)
        panel.set(title=model.upper(), ylim=(len(graphs) - 0.5, -0.5))
        panel.set_yticks(range(len(graphs)), graphs)
    handles, _ = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles[: len(COLOURS)], COLOURS, loc="upper center", ncols=len(COLOURS))
    figure.supxlabel("Test Recall@10 less the best constant rate's, in points, with 95% intervals")
    figure.tight_layout(rect=(0, 0, 1, 0.94))
    figure.savefig(path, dpi=110)
