"""Wall seconds for a whole search on Cora: edgenoise against an expert's Ray Tune script.

Usage: python benchmarks/search.py [TRIALS]

Each trial is a GAE with the sampled loss, 200 iterations and one seed. Both searches use every core
and start in a new process. The expert reuses actors, sets the concurrency, keeps features sparse
and skips W&B. edgenoise also writes offline W&B runs, its tables and its report.
"""

import os
import subprocess
import sys
import tempfile
import time

from edgenoise.study.data.named import LINK_SETS


def expert_trial(config: dict, dataset: object) -> None:
    import torch
    from pyg import PygTrainer
    from ray import tune

    torch.set_num_threads(1)
    trainer = PygTrainer(dataset, "gae", "sampled", sparse=True)
    for _ in range(4):
        for _ in range(50):
            trainer.step(config["rate"])
        tune.report({"auc": trainer.validation_auc()})


def expert(trials: int, out: str) -> None:
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    from edgenoise.study.execution.ray.cluster import connected

    search = {"search_alg": OptunaSearch(seed=0), "metric": "auc", "mode": "max"}
    with connected(None):  # the same private cluster, which contacts nothing
        tune.Tuner(
            tune.with_parameters(expert_trial, dataset=LINK_SETS["cora"]()),
            param_space={"rate": tune.uniform(0, 0.7)},
            tune_config=tune.TuneConfig(
                num_samples=trials,
                reuse_actors=True,
                max_concurrent_trials=os.cpu_count(),
                **search,
            ),
            run_config=tune.RunConfig(storage_path=out, verbose=0),
        ).fit().get_best_result()


def seconds(*arguments: str) -> float:
    environment = os.environ | {"WANDB_MODE": "offline", "PYTHONPATH": sys.path[0]}
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


def main(trials: str = "100") -> None:
    settings = "data.name=cora train.loss=sampled train.iterations=200 seeds=1 search.confirm=0"
    with tempfile.TemporaryDirectory() as out:
        arguments = ["run", "quickstart", *settings.split(), f"search.trials={trials}"]
        ours = seconds("-m", "edgenoise.study", *arguments, f"--out={out}/ours")
        theirs = seconds("-c", f"import search; search.expert({trials}, {out!r})")
    print(f"edgenoise {ours:.1f} s, expert {theirs:.1f} s: {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
