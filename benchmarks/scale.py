"""Time and peak memory of whole commands on large generated inputs, start-up included.

Usage: python benchmarks/scale.py [graph] [mesh] [presets] [trials]
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

RANDOM = np.random.default_rng(0)


def measure(label: str, arguments: str) -> None:
    """Memory is the peak of the command's own process, which under Ray is the driver."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "edgenoise.study", *arguments.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors.decode())
    print(
        f"{label:44} {time.perf_counter() - start:6.1f} s {usage.ru_maxrss / 1e6:5.2f} GB",
        flush=True,
    )


def write_graph(nodes: int, edges: int) -> str:
    """One end of each edge follows a power law, so the graph has hubs."""
    ends = {
        "source": np.arange(edges) % nodes,
        "target": (nodes * RANDOM.random(edges) ** 4).astype(int),
    }
    pd.DataFrame(ends).to_csv(name := f"graph-{nodes}.csv", index=False)
    return f"data.edges={name}"


def write_mesh(height: int, width: int, samples: int) -> str:
    grid = np.arange(height * width).reshape(height, width)
    pairs = [(grid[1:], grid[:-1]), (grid[:, 1:], grid[:, :-1]), (grid[1:, 1:], grid[:-1, :-1])]
    np.save("mesh.npy", np.concatenate([np.stack([a.ravel(), b.ravel()]) for a, b in pairs], 1))
    rows, columns = np.divmod(grid.ravel(), width)
    a, b, phase = RANDOM.random((3, samples, 1))
    np.save("waves.npy", np.sin(a * rows / 9 + b * columns / 9 + 6 * phase).astype(np.float32))
    return "data.edges=mesh.npy data.signals=waves.npy"


def graph() -> None:
    for nodes in (100_000, 1_000_000):
        data = write_graph(nodes, 5 * nodes)
        measure(
            f"{nodes:,} nodes, 20 noisy iterations",
            f"train {data} train.iterations=20 seeds=1 --out {nodes}",
        )
    measure("predict --per-node 10 on 100,000 nodes", "predict 100000 --per-node 10")


def mesh() -> None:
    settings = "model.convolution=chebyshev train.batch_size=16 train.iterations=10 seeds=1"
    measure(
        "50,000-node mesh, 10 noisy batches of 16", f"train {write_mesh(200, 250, 100)} {settings}"
    )


def presets() -> None:
    measure("links on 5,000 nodes and 25,000 edges", f"run links {write_graph(5000, 25_000)}")
    measure("signals on 5,000 nodes and 1,000 samples", f"run signals {write_mesh(50, 100, 1000)}")


def trials() -> None:
    """With next to no training, what is left is the cost of the search itself."""
    settings = f"{write_graph(100, 300)} train.iterations=1 seeds=1 search.confirm=0"
    for count in (200, 2000):
        measure(
            f"{count:,} trials of one iteration", f"run quickstart {settings} search.trials={count}"
        )


if __name__ == "__main__":
    os.environ.setdefault("WANDB_MODE", "offline")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[1:] or ["graph", "mesh", "presets", "trials"]:
            globals()[name]()
