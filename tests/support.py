"""What several test files share."""

import json
import os
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from scipy.signal import lfilter

from edgenoise.models.links.graph import Graph, NodeFeatures
from edgenoise.models.links.losses import ReconstructionLoss
from edgenoise.noise.pairs import EMPTY, pack, unpack
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.launch import Resources
from edgenoise.study.config.resolve import resolve
from edgenoise.study.data.dataset import (
    LinkData,
    SignalData,
    Signals,
    feature_matrix,
    numbered,
    simple_edges,
)
from edgenoise.study.tasks.links.task import LinkTask
from edgenoise.study.tasks.signals.task import SignalTask
from edgenoise.study.training.jobs import Job
from edgenoise.study.training.worker import Worker

REPOSITORY = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("EDGENOISE_DATA") or REPOSITORY.parent / "shared" / "data")
COMMAND = [sys.executable, "-P", "-m", "edgenoise.study"]

needs_data = pytest.mark.skipif(not (DATA / "Cora").is_dir(), reason="EDGENOISE_DATA is not set")

# A study that takes a fraction of a second, and runs in the test's own process.
QUICK = {
    "data.name": "citations",
    "train.iterations": 6,
    "train.eval_every": 2,
    "train.loss": "sampled",
    "seeds": 2,
    "resources.concurrency": 1,
}
RATES = {"search.space.noise.rate": {"low": 0, "high": 0.7}}


def random_edges(nodes, edges, seed=0):
    """(2, edges), the higher node first."""
    high, low = np.tril_indices(nodes, -1)
    chosen = np.sort(np.random.default_rng(seed).choice(len(high), edges, replace=False))
    return np.stack([high[chosen], low[chosen]])


def packed(*graphs):
    return torch.stack([pack(*torch.tensor(edges)) for edges in graphs])


def pair_set(pairs):
    return set(zip(*(end.tolist() for end in unpack(pairs[pairs != EMPTY])), strict=True))


def dense_adjacency(edges, nodes):
    matrix = torch.zeros(nodes, nodes, dtype=torch.float64)
    matrix[tuple(edges)] = 1
    return matrix + matrix.T


def small_graph(nodes=60, edges=200, features=9, seed=0):
    values = np.random.default_rng(seed).random((nodes, features)) < 0.2
    return LinkData(numbered(nodes), random_edges(nodes, edges, seed), feature_matrix(values))


def grid_weights(height, width):
    rows, columns = np.divmod(np.arange(height * width), width)
    return sparse.csr_array(
        abs(rows[:, None] - rows) + abs(columns[:, None] - columns) == 1, dtype=float
    )


def small_signals(samples=80, channels=1, seed=0):
    """Smooth waves on a weighted 5 × 6 grid."""
    random = np.random.default_rng(seed)
    edges, _, _ = simple_edges(*grid_weights(5, 6).nonzero())
    phases = random.uniform(0, 6, (samples, 1, channels))
    values = 50 + 10 * np.sin(phases + np.arange(30)[:, None] / 5)
    weights = random.uniform(0.5, 2, edges.shape[1])
    return SignalData(
        numbered(30), edges, weights=weights, signals=Signals(values.astype(np.float32))
    )


def sensor_readings(rows, sensors, missing=0.0):
    """Hourly readings around 50 that share two wandering causes, with a little noise."""
    random = np.random.default_rng(0)
    causes = lfilter([3], [1, -0.9], random.normal(size=(rows, 2)), axis=0)
    angles = np.linspace(0, 1.5, sensors)
    values = 50 + causes @ [np.cos(angles), np.sin(angles)] + random.normal(0, 0.2, (rows, sensors))
    times = pd.date_range("2024", periods=rows, freq="h", name="time")
    table = pd.DataFrame(values, times).add_prefix("s")
    return table.mask(random.random(table.shape) < missing)


def config_for(dataset, settings):
    files = {"data.edges": "x"} | ({"data.signals": "x"} if isinstance(dataset, SignalData) else {})
    short = {"train.iterations": 6, "train.eval_every": 2, "train.batch_size": 8, "seeds": 2}
    return resolve(files | short | settings).for_graph(dataset.space)


def loss_against(edges, nodes, samples=None, dtype=torch.float32):
    return ReconstructionLoss(edges, PairSpace(nodes), samples, dtype)


def graph_of(dataset):
    return Graph(packed(dataset.edges)[0], NodeFeatures(dataset.features, dataset.space))


def communities(nodes=200, size=10, seed=0):
    """Groups that are half linked inside, with a few links between them."""
    group, random = np.arange(nodes) // size, np.random.default_rng(seed)
    odds = np.where(group[:, None] == group, 0.5, 0.002)
    return np.stack(np.nonzero(np.tril(random.random(odds.shape) < odds, -1)))


def task_of(dataset, encoders=None):
    return (SignalTask if isinstance(dataset, SignalData) else LinkTask)(dataset, encoders or {})


def reports_of(dataset, settings, device="cpu", fused=True, encoders=None, **job):
    worker = Worker(
        lambda _: task_of(dataset, encoders),
        Resources(device=device, fused=fused, checkpoint_seconds=0),
    )
    return list(worker.reports(Job(0, config_for(dataset, settings), "x", watched=True, **job)))


def rows_of(reports):
    assert reports[-1].error is None
    return [row.columns() for each in reports for step in each.evaluations for row in step.rows]


def selected_of(reports):
    return [row.columns() for row in reports[-1].selected]


def arguments_for(settings):
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in settings.items()
    ]


def run_cli(*arguments, expect=0, prefix=(), **options):
    command = [*prefix, *COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **{"timeout": 300} | options)
    assert done.returncode == expect, done.stderr
    return done


def wait_for(event, count, process, out="out"):
    """Until the ledger has this many events of a kind."""
    ledger = Path(out, "ledger.jsonl")
    while not ledger.exists() or ledger.read_text().count(f'"event": "{event}"') < count:
        assert process.poll() is None, process.stderr and process.stderr.read()
        time.sleep(0.01)


def assert_same_figures(first, second):
    pd.testing.assert_frame_equal(*(r.trials.drop(columns="seconds") for r in (first, second)))
    pd.testing.assert_frame_equal(first.history, second.history)


@contextmanager
def refusing_server(host="127.0.0.1"):
    """A W&B that answers 429 to everything. Yields its URL, and the credentials it was shown."""
    shown = []

    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            shown.append(self.headers["Authorization"])
            self.send_error(429)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((host, 0), Refusing) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}", shown
        finally:
            server.shutdown()


def wandb_records(path):
    """The records of a .wandb file: a 7-byte header, then chunks in blocks of 32 KiB."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, position, payload = path.read_bytes(), 7, b""
    while position + 7 <= len(content):
        if (room := 32768 - position % 32768) < 7:
            position += room
            continue
        _, length, kind = struct.unpack_from("<IHB", content, position)
        payload += content[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):
            yield Record.FromString(payload)
            payload = b""


def wandb_runs(folder):
    """Each run's record, config, history and summary, as W&B would receive them."""

    def values(items):
        return {
            item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items
        }

    runs = []
    for path in sorted(folder.glob("wandb/*/*.wandb")):
        run = {"history": [], "summary": {}}
        for record in wandb_records(path):
            match record.WhichOneof("record_type"):
                case "run":
                    run |= {"run": record.run, "config": values(record.run.config.update)}
                case "history":
                    run["history"].append(values(record.history.item))
                case "summary":
                    run["summary"] |= values(record.summary.update)
                case "exit":
                    run["exit_code"] = record.exit.exit_code
        runs.append(run)
    return runs
