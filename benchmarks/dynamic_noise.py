"""Does noise, or a changing rate, give better suggestions? See docs/dynamic-noise.md.

Usage: python benchmarks/dynamic_noise.py FOLDER OUT [--graphs NAME ...] [--models NAME ...]

FOLDER holds graphs/, two-sided/ and directed/. Running it again resumes, and the tables and the
picture cover all that OUT holds. Figures are in %.
"""

import argparse
import itertools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import pandas as pd
from noise_findings import METRIC, draw, print_tables

from edgenoise.study.config.keys import flatten
from edgenoise.study.config.launch import Resources
from edgenoise.study.config.resolve import resolve
from edgenoise.study.config.trial import Data
from edgenoise.study.tasks.links.task import LinkTask
from edgenoise.study.training.jobs import Job
from edgenoise.study.training.worker import Worker

GRAPHS = {
    "CiteSeer": {"name": "citeseer"},
    "chameleon": {
        "edges": "graphs/chameleon_edges.csv",
        "features": "graphs/chameleon_features.json",
    },
    "Internet": {"edges": "graphs/as20graph.txt"},
    "Cora-ML": {"edges": "directed/cora_ml/0/train_pos.txt"},
    "PB": {"edges": "graphs/PB.mat"},
    "Marvel": {"edges": "graphs/marvel-edges.csv"},
    "Last.fm": {"edges": "two-sided/lastfm_train.txt", "bipartite": True},
    "Cora": {"name": "cora"},
}
MODELS = {"gae": {}, "vgae": {}, "gnae": {"model.latent": 64, "train.iterations": 500}}
COMMON = flatten(
    {
        "train": {"iterations": 1000, "eval_every": 25, "loss": "sampled", "metric": METRIC},
        "split": {"resample": True, "protocol": "linked"},
    }
)
CONSTANTS = [{"rate": r, "target": t} for t in ("noisy", "both") for r in (0.05, 0.1, 0.2, 0.4)]
# As many training edges as under the usual split, and nearly all the rest for choosing.
CHOOSING = {"seeds": [201, 202], "split.val": 0.14, "split.test": 0.01}
RISING = {"schedule": "linear", "start": 0.0, "rate": 0.6}
SCHEDULES = {
    "rising, noisy target": RISING,
    "rising": RISING | {"target": "both"},
    "adaptive": {"schedule": "adaptive", "target": "both"},
}
FIRST_SEED = 301


class WithoutBaselines(LinkTask):
    """They are the same for every arm, so only the one without noise works them out."""

    def baselines(self, config, seed, *, costly):
        return {} if config.noise.is_on else super().baselines(config, seed, costly=costly)


@cache
def worker_for(graph: str, device: str) -> Worker:
    data = LinkTask.load(Data(**GRAPHS[graph]), {})
    return Worker(lambda _: WithoutBaselines(data, {}), Resources(device=device, cpus=1))


def trial(graph: str, model: str, device: str, noise: dict, settings: dict) -> pd.DataFrame:
    """Each seed's figures at the evaluation that validation chose."""
    chosen = flatten({"data": GRAPHS[graph], "model.name": model, "noise": noise})
    worker, config = worker_for(graph, device), resolve(COMMON | MODELS[model] | chosen | settings)
    *_, report = worker.reports(Job(0, config, ""))
    if report.error:
        raise RuntimeError(f"{graph}, {model}, {noise}: {report.error}")
    rivals = report.conclusion.baselines.items()
    return pd.DataFrame(row.columns() for row in report.selected).assign(
        **{f"baseline_{name}": [seed.get(METRIC) for seed in each] for name, each in rivals}
    )


def run_case(graph: str, model: str, *, out: Path, seeds: range, device: str) -> None:
    if (path := out / f"{graph}-{model}.csv").exists():
        return
    train = partial(trial, graph, model, device)
    best = max(CONSTANTS, key=lambda noise: train(noise, CHOOSING)[f"val_{METRIC}"].mean())
    arms = {"none": {"rate": 0}, "constant": best} | SCHEDULES
    rows = [train(noise, {"seeds": list(seeds)}).assign(arm=arm) for arm, noise in arms.items()]
    case = {"graph": graph, "model": model, "constant": "{rate}, {target}".format(**best)}
    pd.concat(rows).assign(**case).to_csv(path, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--graphs", nargs="*", default=list(GRAPHS), choices=GRAPHS)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    run = partial(run_case, out=out, seeds=seeds, device=arguments.device)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(arguments.processes, spawn, max_tasks_per_child=1) as pool:
        cases = itertools.product(arguments.models, arguments.graphs)
        for each in [pool.submit(run, graph, model) for model, graph in cases]:
            each.result()
    paths = (out / f"{graph}-{model}.csv" for model in MODELS for graph in GRAPHS)
    rows = pd.concat([pd.read_csv(path) for path in paths if path.exists()], ignore_index=True)
    print_tables(rows)
    draw(rows, out / "dynamic-noise.png")


if __name__ == "__main__":
    main()
