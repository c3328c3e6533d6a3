"""Milliseconds for one batch of the Graph-CAE on MNIST, on one thread.

Usage: python benchmarks/signals.py [--ablations | --race]

The rival is the paper's equations written directly in PyTorch, without noise or evaluation.
`--ablations` times edgenoise alone, at each setting of the paper's four ablations.
"""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from pyg import keep_freed_memory
from timing import Turn, milliseconds, repeated

from edgenoise.models.signals.hierarchy import Hierarchy
from edgenoise.study.config.launch import Resources
from edgenoise.study.config.loading import read_request
from edgenoise.study.config.resolve import resolve
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.data.named.images import mnist
from edgenoise.study.tasks.signals.task import SignalTask
from edgenoise.study.tasks.task import Hardware
from edgenoise.study.training.jobs import Job
from edgenoise.study.training.worker import Worker

PAPER = {"data.name": "mnist", "seeds": 1}
QUICKER = {"batch_size": 32, "lr": 0.01, "iterations": 6000, "eval_every": 500}
ABLATIONS = {
    "units": [2, 3],
    "tracked_weights": [30, 60],
    "filters1": [30, 60],
    "filters2": [10, 60],
}


class Direct:
    """Signals are (batch, channels, nodes), and every operator is a dense matrix."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.bases = [torch.tensor(basis) for _, basis in hierarchy.bases]
        self.ups = [torch.tensor(p.toarray(), dtype=torch.float32) for p in hierarchy.prolongations]
        self.downs = [up / up.sum(0) for up in self.ups]
        self.splines = [torch.rand(len(basis), 10) / 10 for basis in self.bases]
        widths = [(1, 10), (10, 20), (20, 10), (10, 1)]
        self.thetas = [torch.randn(10, *shape).requires_grad_() for shape in widths]
        self.optimiser = torch.optim.Adam(self.thetas)

    def step(self, batch: torch.Tensor) -> None:
        x = batch
        for unit, level in enumerate([0, 1, 1, 0]):
            x = x @ self.ups[level].T if unit >= 2 else x
            kernel = torch.tensordot(self.splines[level], self.thetas[unit], 1)
            mixed = torch.einsum("bik,kio->bok", x @ self.bases[level], kernel).contiguous()
            x = mixed @ self.bases[level].T
            x = x.relu() if unit < 3 else x
            x = x @ self.downs[level] if unit < 2 else x
            x = torch.dropout(x, 0.2, train=unit == 1)
        self.optimiser.zero_grad()
        torch.sqrt((x - batch).square() + 1e-6).mean().backward()
        self.optimiser.step()


def training_turn(dataset: Dataset, settings: dict, rate: float) -> Turn:
    trainer = SignalTask(dataset, {}).trainer(
        resolve(PAPER | settings), [1], Hardware(torch.device("cpu"))
    )
    return repeated(partial(trainer.advance, 0, np.full((1, 1), rate)), 4)


def validation_curve(dataset: Dataset, preset: str, **changes: object) -> Iterator[tuple]:
    """Seconds so far, evaluations included, and the validation loss of the first seed."""
    config = read_request(preset, {"seeds": 1}, changes).study.cells[0].base
    seconds, worker = 0.0, Worker(lambda _: SignalTask(dataset, {}), Resources(device="cpu"))
    for report in worker.reports(Job(0, config, "", watched=True)):
        seconds += report.seconds
        yield seconds, report.evaluations[-1].rows[0].val["charbonnier"]


def race(dataset: Dataset, direct_milliseconds: float) -> None:
    """How soon other settings of the paper's model reach what its own reach in ten epochs."""
    goal = min(loss for _, loss in validation_curve(dataset, "paper-cae"))
    theirs = resolve(read_request("paper-cae").keys).train.iterations * direct_milliseconds / 1e3
    print(f"validation loss {goal:.4f}: {theirs:.0f} s at the direct equations' speed")
    curve = validation_curve(dataset, "paper-cae", train=QUICKER)
    ours = next((seconds for seconds, loss in curve if loss <= goal), float("inf"))
    print(f"with {QUICKER}: {ours:.0f} s, {theirs / ours:.1f} times as soon")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ablations", action="store_true")
    parser.add_argument("--race", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    dataset = mnist()
    rivals = {"no noise": training_turn(dataset, {}, 0.0)}
    if arguments.ablations:
        for key, values in ABLATIONS.items():
            rivals |= {
                f"{key}={v}": training_turn(dataset, {f"model.{key}": v}, 0.0) for v in values
            }
    else:
        direct = Direct(SignalTask(dataset, {}).hierarchy(resolve(PAPER).model))
        rivals["rate 0.2"] = training_turn(dataset, {}, 0.2)
        rivals["direct"] = repeated(partial(direct.step, torch.rand(256, 1, dataset.nodes)), 4)
    times = milliseconds(rivals, rounds=3 if arguments.ablations else 7)
    for name, time in times.items():
        print(f"{name:20} {time:7.1f} ms  {time / times['no noise']:5.2f} × no noise")
    if arguments.race and "direct" in times:
        race(dataset, times["direct"])


if __name__ == "__main__":
    main()
