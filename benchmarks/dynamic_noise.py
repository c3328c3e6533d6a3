"""Does a changing noise rate beat the best constant one? The experiment of docs/dynamic-noise.md.

Usage: python benchmarks/dynamic_noise.py OUT [--data NAME ...] [--models NAME ...] [--loss dense]

`--data` takes a data set's name, or a path prefix P for P_edges.csv and P_features.json. Everything
runs in this process, so that its CPU time is each arm's cost. Running it again resumes, and the
table and the plot cover all that OUT holds. The plot needs matplotlib.
"""

import argparse
import json
import time
from pathlib import Path

import pandas as pd

from edgenoise import study
from edgenoise.study.results.statistics import holm, over_seeds

PAPER_RATES = [0, 0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
SEARCH_SEEDS, FINAL_SEEDS = [201, 202, 203], range(301, 321)
ARMS = ("none", "constant", "schedule", "pbt", "adaptive")
SEARCHES = {
    "constant": {"search": {"space": {"noise.rate": PAPER_RATES}, "sampler": "grid"}},
    "schedule": "schedules",
    "pbt": "pbt",
}


def run_arm(arm: str, settings: dict, folder: Path, seeds: list[int]) -> None:
    started = time.process_time()
    noise = {"none": {"rate": 0}, "adaptive": {"schedule": "adaptive"}}.get(arm)
    if noise is None:
        budget = {"search.trials": len(PAPER_RATES), "search.confirm": 0, "search.refit": False}
        overrides = settings | budget | {"seeds": SEARCH_SEEDS, "resources.concurrency": 1}
        search = study.run(SEARCHES[arm], overrides, out=folder / "search", progress=False)
        noise = search.config["noise"]
        if arm == "pbt":
            noise = {"schedule": search.path / "model" / "schedule.csv"}
    searched = time.process_time()
    study.train(None, settings, noise=noise, seeds=seeds, out=folder / "final", progress=False)
    seconds = {"search": searched - started, "seed": (time.process_time() - searched) / len(seeds)}
    (folder / "seconds.json").write_text(json.dumps(seconds))


def histories(out: Path) -> pd.DataFrame:
    parts = []
    for path in sorted(out.glob("*/*/seconds.json")):
        labels = {"case": path.parent.parent.name, "arm": path.parent.name}
        seconds = pd.Series(json.loads(path.read_text())).add_suffix("_seconds")
        parts.append(study.load(path.parent / "final").history.assign(**labels, **seconds))
    return pd.concat(parts, ignore_index=True)


def table(history: pd.DataFrame) -> pd.DataFrame:
    """Test AUC in points. Differences are paired, and corrected across the arms of one case."""
    rows = []
    for case, runs in history.groupby("case"):
        if "constant" not in set(runs.arm):
            continue
        by_run = runs.groupby(["arm", "seed"])
        for select, column in (("last", "iteration"), ("best", "val_auc")):
            chosen = runs.loc[by_run[column].idxmax()]
            auc = 100 * chosen.pivot_table("test_auc", "seed", "arm")
            arms = [arm for arm in ARMS if arm in auc]
            gains = {a: over_seeds(auc[a] - auc["constant"]) for a in arms if a != "constant"}
            adjusted = dict(zip(gains, holm([gain.p for gain in gains.values()]), strict=True))
            for arm in arms:
                own = runs[runs.arm == arm]
                row = {"case": case, "select": select, "arm": arm, "auc": auc[arm].mean()}
                if arm in gains:
                    low, high = gains[arm].interval
                    row |= {"gain": gains[arm].mean, "low": low, "high": high, "p": adjusted[arm]}
                costs = own[["noise_rate", "search_seconds", "seed_seconds"]].mean()
                rows.append(row | costs.to_dict())
    return pd.DataFrame(rows)


def plot(history: pd.DataFrame, path: Path) -> None:
    import matplotlib.pyplot as plt

    cases = [case for case in history.case.unique() if case.endswith("-gae-sampled")]
    cases = cases or list(history.case.unique())
    size = (3.4 * len(cases), 5)
    figure, axes = plt.subplots(2, len(cases), sharex=True, figsize=size, squeeze=False)
    for (top, bottom), case in zip(axes.T, cases, strict=True):
        means = history[history.case == case].groupby(["arm", "iteration"]).mean(numeric_only=True)
        for arm in (arm for arm in ARMS if arm in means.index):
            top.plot(means.noise_rate[arm], label=arm)
            bottom.plot(100 * means.test_auc[arm])
        top.set(title=case.split("-")[0], ylim=(-0.02, 0.72))
        bottom.set(xlabel="iteration")
    axes[0, 0].set(ylabel="noise rate")
    axes[1, 0].set(ylabel="test AUC (%)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="upper center", ncols=len(ARMS))
    figure.tight_layout(rect=(0, 0, 1, 0.93))
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", nargs="*", default=["cora", "citeseer"])
    parser.add_argument("--models", nargs="+", default=["gae", "vgae"])
    parser.add_argument("--arms", nargs="+", default=ARMS, choices=ARMS)
    parser.add_argument("--loss", default="sampled", choices=["sampled", "dense"])
    parser.add_argument("--seeds", type=int, default=len(FINAL_SEEDS))
    arguments = parser.parse_args()
    for data in arguments.data:
        files = {"data.edges": f"{data}_edges.csv", "data.features": f"{data}_features.json"}
        source = files if Path(files["data.edges"]).exists() else {"data.name": data}
        for model in arguments.models:
            train = {"iterations": 1000, "select": "last", "loss": arguments.loss}
            settings = source | {"model.name": model, "train": train, "split.resample": True}
            settings["wandb.mode"] = "disabled"
            for arm in arguments.arms:
                folder = arguments.out / f"{Path(data).name}-{model}-{arguments.loss}" / arm
                if not (folder / "seconds.json").exists():
                    run_arm(arm, settings, folder, list(FINAL_SEEDS[: arguments.seeds]))
    history = histories(arguments.out)
    print(table(history).round(3).to_string(index=False))
    plot(history, arguments.out / "dynamic-noise.png")


if __name__ == "__main__":
    main()
