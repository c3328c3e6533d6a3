"""Runs jobs one after another in one process, under Ray or without it."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch

from edgenoise.study.config.launch import Resources
from edgenoise.study.errors import DeviceLostError, InputError
from edgenoise.study.tasks.task import Hardware, Task
from edgenoise.study.training.devices import device_for, fault_of
from edgenoise.study.training.jobs import Job, Report
from edgenoise.study.training.trial import DivergedError, Trial

REPORT_SECONDS = 0.5  # a report costs a round trip, in which the worker idles
CPU_BATCH_BYTES = 32 << 20  # beyond this, batching seeds saves no more calls than it costs cache
GPU_BATCH_SHARE = 0.5  # of the trial's share of the device


class Worker:
    def __init__(self, task_for: Callable[[str], Task[Any, Any]], resources: Resources) -> None:
        """`task_for` takes a data set's digest."""
        # The last task is kept, with what it caches. Cells come one after another.
        self._task_for = lru_cache(maxsize=1)(lambda digest: copy(task_for(digest)))
        self._resources, self._device = resources, device_for(resources)
        self._hardware = Hardware(self._device, resources.fused is not False, bool(resources.fused))
        # Freeing one large block raises glibc's thresholds for returning memory to the system.
        # Each iteration's temporaries then reuse their pages instead of faulting them in again.
        torch.empty(30 << 20, dtype=torch.uint8)

    def reports(self, job: Job) -> Iterator[Report]:
        """Train for as long as reports are asked for. A failure is a report too, unless it has
        broken the device: every later job of this process would then fail as well.
        """
        try:
            yield from self._within_memory(job)
        except (DivergedError, InputError) as error:
            yield Report(error=str(error), diverged=True)
        except Exception as error:
            if fault := fault_of(self._device):
                raise DeviceLostError(
                    f"the GPU stopped working: {fault}. The same command resumes the study."
                ) from error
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
            except RuntimeError as error:
                if together <= 1 or not _is_lack_of_memory(error):
                    raise
                together //= 2
            gc.collect()  # a full GPU does not start the collector, and a user's module may need it

    def _train(self, job: Job, task: Task[Any, Any], together: int) -> Iterator[Report]:
        began = saved = time.monotonic()
        with self._tuned():
            trial = Trial(job, task, self._hardware, together)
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


def _is_lack_of_memory(error: RuntimeError) -> bool:
    """CUDA's libraries allocate outside PyTorch, and report it in their own words."""
    signs = ("out of memory", "insufficient resources", "_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)
