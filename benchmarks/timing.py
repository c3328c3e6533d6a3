"""Timing rivals in turns, so that a busy machine slows all of them alike."""

import statistics
import time
from collections.abc import Callable, Iterator

import torch

from edgenoise.study.config.launch import Resources
from edgenoise.study.config.resolve import resolve
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.tasks.links.task import LinkTask
from edgenoise.study.training.jobs import Job
from edgenoise.study.training.worker import Worker

Turn = Callable[[], int]  # does some work, and says how many iterations that was


def milliseconds(rivals: dict[str, Turn], rounds: int) -> dict[str, float]:
    """Each rival's median time for one iteration. The first round only warms up."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, turn in rivals.items():
            start = time.perf_counter()
            iterations = turn()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            times[name].append(1e3 * (time.perf_counter() - start) / iterations)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def repeated(step: Callable[[], object], count: int) -> Turn:
    return lambda: len([step() for _ in range(count)])


def product_turn(dataset: Dataset, settings: dict, **resources: object) -> Turn:
    """A real trial from one evaluation to the next, that evaluation included."""
    config = resolve(settings | {"train.iterations": 100_000}).for_graph(dataset.space)
    worker = Worker(lambda _: LinkTask(dataset, {}), Resources(**{"device": "cpu"} | resources))
    reports: Iterator = worker.reports(Job(0, config, "", watched=True))

    def turn() -> int:
        if error := next(reports).error:
            raise RuntimeError(error)
        return config.train.eval_every * len(config.seeds)

    return turn
