"""Time and peak memory of every feature, through the command line and through Python.

Usage: python benchmarks/everything.py [GROUP ...] [--nodes 2000 50000]

A command's time includes starting Python. A call's is taken in a process that has loaded the
libraries already. Memory is the peak of the command's own process, which under Ray is the driver.
"""

import argparse
import contextlib
import multiprocessing
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from inputs import graph, mesh, more_edges, saved_as, sensors, with_prose

from edgenoise import study
from edgenoise.noise.schedules import SCHEDULES
from edgenoise.study.config.loading import parse_overrides

Cases = Iterator[tuple[str, str]]  # a label and a command. Its folders start with cli-.

# A child's peak starts from its parent's, so a small process stands between.
METER = """import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(code, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
MISSPELT = "noise.rat=0.1"
WARM = multiprocessing.get_context("forkserver")
SHORT = "train.iterations=20 seeds=1 train.loss=sampled"
LIBRARIES = ["edgenoise.study.launch", "edgenoise.study.tasks.links.predict", "torch", "sklearn"]
LIBRARIES += ["edgenoise.study.views.page.page", "edgenoise.study.tasks.signals.trainer"]


def startup(nodes: int) -> Cases:
    yield "--help", "--help"
    yield "presets", "presets"
    yield "a misspelt key", f"run quickstart {MISSPELT}"


def loading(nodes: int) -> Cases:
    for features in ("none", "sparse", "dense"):
        yield f"load, features: {features}", f"run {graph(nodes, features)} --dry-run"
    yield "load, features: prose", f"run {with_prose(nodes)} --dry-run"
    for suffix in ("parquet", "sif", "net", "adjlist", "gexf"):
        yield f"load .{suffix}", f"run {saved_as(nodes, suffix)} --dry-run"


def models(nodes: int) -> Cases:
    for features in ("none", "dense"):
        yield f"gae, features: {features}", f"train {graph(nodes, features)} {SHORT}"
    names = [f"model.name={name}" for name in ("gae", "vgae", "arge", "arvge", "gnae")]
    others = ["model.decoder=mlp", "model.encoder=SAGEConv", "train.metric=recall@10"]
    for setting in [*names, *others, "train.eval_every=1"]:
        yield setting, f"train {graph(nodes, 'sparse')} {SHORT} {setting}"
    yield "2 dense iterations", f"train {graph(nodes)} {SHORT} train.loss=dense train.iterations=2"


def noise(nodes: int) -> Cases:
    kinds = ["noise.rate=0", "noise.kind=drop", "noise.kind=add", "noise.target=removed"]
    for setting in [*kinds, *(f"noise.schedule={name}" for name in (*SCHEDULES, "adaptive"))]:
        yield setting, f"train {graph(nodes)} {SHORT} train.iterations=60 {setting}"


def studies(nodes: int) -> Cases:
    out = f"cli-study-{nodes}"
    search = f"run quickstart {graph(nodes)} {SHORT} search.trials=6 search.confirm=2"
    yield "a study of 6 short trials", f"{search} --out {out}"
    yield "resume it, finished", f"{search} --out {out}"
    yield "report", f"report {out}"


def predictions(nodes: int) -> Cases:
    for name, settings in {"dot": "", "mlp": "model.decoder=mlp"}.items():
        out = f"cli-{name}-{nodes}"
        yield f"{name}: train", f"train {graph(nodes, 'sparse')} {SHORT} {settings} --out {out}"
        for option in ("--top 1000", "--per-node 10", f"--pairs graph-{nodes}.csv"):
            yield f"{name}: predict {option.split()[0]}", f"predict {out} {option}"
    yield "embed", f"embed cli-dot-{nodes}"


def suggestions(nodes: int) -> Cases:
    out = f"cli-links-{nodes}"
    yield "run links", f"run links {graph(nodes, 'sparse')} --out {out}"
    for option in ("--per-node 10", "--top 1000 --explain", "--nodes 1,2,3 --explain"):
        yield f"predict {option}", f"predict {out} {option}"
    yield "predict --pairs", f"predict {out} --pairs graph-{nodes}.csv"
    yield "predict --edges", f"predict {out} --nodes {nodes} --edges {more_edges(nodes)}"
    yield "train its winner", f"train {out} --out {out}-again"


def sides(nodes: int) -> Cases:
    for kind in ("bipartite", "directed"):
        out = f"cli-{kind}-{nodes}"
        yield f"{kind}: train links", f"train links {graph(nodes)} data.{kind}=true --out {out}"
        yield f"{kind}: predict --per-node 10", f"predict {out} --per-node 10"


def gaps(nodes: int) -> Cases:
    """With a sensor for each hundred nodes."""
    out, count = f"cli-gaps-{nodes}", max(nodes // 100, 5)
    yield (
        "train gaps, 50 iterations",
        f"train gaps {sensors(count)} train.iterations=50 --out {out}",
    )
    for verb in ("impute", "faults"):
        yield verb, f"{verb} {out} readings-{count}.csv"


def signals(nodes: int) -> Cases:
    out, short = f"cli-signals-{nodes}", "train.batch_size=16 train.iterations=10 seeds=1"
    if nodes <= 5000:
        yield "spectral Graph-CAE", f"train {mesh(nodes)} {short}"
    yield (
        "Chebyshev Graph-CAE",
        f"train {mesh(nodes)} {short} model.convolution=chebyshev --out {out}",
    )
    for verb in ("embed", "reconstruct"):
        yield f"{verb} 200 samples", f"{verb} {out} waves-{nodes}.npy"


def trials(nodes: int) -> Cases:
    """With next to no training, what is left is the cost of the search itself."""
    space = "'search.space.train.lr={low: 0.001, high: 0.1}' train.iterations=1 seeds=1"
    for count in (200, 2000):
        search = f"run quickstart {graph(100)} {space} search.confirm=0 search.trials={count}"
        yield f"{count:,} trials of one iteration", f"{search} --out cli-trials-{count}"
        yield f"report of {count:,} trials", f"report cli-trials-{count}"


GROUPS = [
    startup,
    loading,
    models,
    noise,
    studies,
    predictions,
    suggestions,
    sides,
    gaps,
    signals,
    trials,
]
OF_ONE_SIZE = (startup, trials)


def through_command(words: list[str]) -> tuple[float, float]:
    """Seconds and gigabytes."""
    command = [sys.executable, "-m", "edgenoise.study", *words]
    done = subprocess.run([sys.executable, "-c", METER, *command], capture_output=True, text=True)
    code, seconds, kilobytes = map(float, done.stdout.split())
    if code and MISSPELT not in words:
        sys.exit(done.stderr)
    return seconds, kilobytes / 1e6


def through_python(words: list[str]) -> float:
    """The same command as a call, with results of its own."""
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
    for option, kind in {"--out": str, "--pairs": str, "--top": int, "--per-node": int}.items():
        parser.add_argument(option, type=kind)
    for option in ("--nodes", "--edges"):
        parser.add_argument(option)
    for flag in ("--dry-run", "--explain"):
        parser.add_argument(flag, action="store_true")
    parsed, (verb, *rest) = parser.parse_known_args([w.replace("cli-", "api-") for w in words])
    options = vars(parsed)
    if options.pop("dry_run", False):
        verb = "dry_run"
    elif verb in ("run", "train"):
        options |= {"progress": False, "out": options.get("out") or tempfile.mkdtemp(dir=".")}
    if overrides := parse_overrides(word for word in rest if "=" in word):
        options["overrides"] = overrides
    start = time.perf_counter()
    getattr(study, verb)(*(word for word in rest if "=" not in word), **options)
    return time.perf_counter() - start


def measure(label: str, size: str, command: str, skips_call: bool) -> None:
    words = shlex.split(command)
    seconds, gigabytes = through_command(words)
    call = ""
    if not (skips_call or {"--help", MISSPELT} & set(words)):
        with ProcessPoolExecutor(1, WARM) as process:
            call = f"{process.submit(through_python, words).result():.2f}"
    print(f"{label:32} {size:>9} {seconds:10.2f} {call:>9} {gigabytes:7.2f}", flush=True)


def main() -> None:
    groups = {group.__name__: group for group in GROUPS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(groups)}")
    parser.add_argument("--nodes", nargs="+", type=int, default=[2000, 50_000])
    parser.add_argument("--commands-only", action="store_true", help="takes half the time")
    arguments = parser.parse_args()
    os.environ.setdefault("WANDB_MODE", "offline")
    WARM.set_forkserver_preload(LIBRARIES)
    print(f"{'':32}     nodes command, s   call, s      GB")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for group in (groups[name] for name in arguments.groups or groups):
            for nodes in [0] if group in OF_ONE_SIZE else arguments.nodes:
                for label, command in group(nodes):
                    measure(label, f"{nodes:,}" if nodes else "", command, arguments.commands_only)


if __name__ == "__main__":
    main()
