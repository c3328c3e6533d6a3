"""Runs jobs one after another in one process, under Ray or without it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch

from edgenoise.study.config.launch import Resources
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.task import Hardware, Task
from edgenoise.study.training.jobs import Job, Report
from edgenoise.study.training.trial import DivergedError, Trial

REPORT_SECONDS = 0.5  # a report costs a round trip, in which the worker idles
CPU_BATCH_BYTES = 128 << 20  # beyond this, batching seeds saves no more calls than it costs cache
GPU_BATCH_SHARE = 0.5  # of the trial's share of the device


class Worker:
    def __init__(self, task_for: Callable[[str], Task[Any, Any]], resources: Resources) -> None:
        """`task_for` takes a data set's digest."""
        # The last task is kept, with what it caches. Cells come one after another.
        self._task_for = lru_cache(maxsize=1)(lambda digest: copy(task_for(digest)))
        self._resources, self._device = resources, device_for(resources)
        # Freeing one large block raises glibc's thresholds for returning memory to the system.
        # Each iteration's temporaries then reuse their pages instead of faulting them in again.
        torch.empty(30 << 20, dtype=torch.uint8)

    def reports(self, job: Job) -> Iterator[Report]:
        """Train for as long as reports are asked for. A failure is a report too."""
        try:
            yield from self._within_memory(job)
        except (DivergedError, InputError) as error:
            yield Report(error=str(error), diverged=True)
        except Exception as error:
            yield Report(error=f"{type(error).__name__}: {error}")

    def _within_memory(self, job: Job) -> Iterator[Report]:
        """When the GPU runs out, go back to the last checkpoint with half as many seeds at once."""
        task = self._task_for(job.data)
        together = min(
            len(job.config.seeds), self._batch_bytes() // task.footprint(job.config).working
        )
        while True:
            try:
                for report in self._train(job, task, max(together, 1)):
                    job = replace(job, state=report.state or job.state)
                    yield report
                return
            except torch.OutOfMemoryError:
                if together <= 1:
                    raise
                together //= 2

    def _train(self, job: Job, task: Task[Any, Any], together: int) -> Iterator[Report]:
        began = saved = time.monotonic()
        with self._tuned():
            trial = Trial(job, task, Hardware(self._device, self._resources.fused), together)
        report = Report()
        while not report.ends_job:
            report = Report()
            with self._tuned():
                self._fill(report, trial, job, deadline=began + REPORT_SECONDS)
            is_due = time.monotonic() - saved >= self._resources.checkpoint_seconds
            if report.paused or (is_due and not report.ends_job):
                report.state, saved = trial.state(), time.monotonic()
            report.seconds = time.monotonic() - began
            yield report
            began = time.monotonic()

    def _fill(self, report: Report, trial: Trial, job: Job, deadline: float) -> None:
        while not (trial.is_complete or report.paused):
            report.evaluations += trial.step()
            report.paused = trial.iteration == job.until and not trial.is_complete
            if job.watched or time.monotonic() > deadline:
                break
        if trial.is_complete:
            name = torch.cuda.get_device_name() if self._device.type == "cuda" else "cpu"
            report.conclusion = trial.conclude(name)
            report.model = trial.model()
        report.iteration, report.selected = trial.iteration, trial.selected

    def _batch_bytes(self) -> int:
        if self._device.type == "cpu":
            return CPU_BATCH_BYTES
        total = torch.cuda.get_device_properties(self._device).total_memory
        return int(total * (self._resources.gpus or 1) * GPU_BATCH_SHARE)

    @contextmanager
    def _tuned(self) -> Iterator[None]:
        """Settings of the whole process, which may be the user's own."""
        threads = torch.get_num_threads()
        torch.set_num_threads(self._resources.cpus or threads)
        # Adam's moments for a dead unit decay into subnormal numbers, which are slow to multiply.
        torch.set_flush_denormal(True)
        try:
            with torch.enable_grad():
                yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


def device_for(resources: Resources) -> torch.device:
    if resources.device == "cuda" and not torch.cuda.is_available():
        raise InputError("resources.device=cuda, but PyTorch finds no GPU. Set it to cpu or auto.")
    return torch.device(
        "cuda" if resources.device != "cpu" and torch.cuda.is_available() else "cpu"
    )
