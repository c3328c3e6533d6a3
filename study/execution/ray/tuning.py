"""Runs a planner's jobs as Ray Tune trials.

Each launch is a new Tune experiment. A study resumes from its ledger, not from Tune's state.
"""

import logging
import os
import re
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import ray
from ray import tune
from ray.exceptions import RayError
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from edgenoise.study.errors import StudyFailedError
from edgenoise.study.execution.local import cpu_notice
from edgenoise.study.execution.ray.cluster import connected, overriding
from edgenoise.study.execution.ray.health import LaunchWatch, autoscaler_log, fault_of_all_gpus
from edgenoise.study.execution.ray.placement import (
    HEAD,
    Demand,
    Machine,
    Placement,
    machines_to_come,
    machines_up,
    placement,
)
from edgenoise.study.execution.ray.trainable import Envelope, JobRunner
from edgenoise.study.execution.scratch import folder_for_sockets, scratch_folder
from edgenoise.study.search.planner import Planner
from edgenoise.study.training.jobs import Job

# Tune ends an actor that has nothing to do, and a new one spends seconds on imports. So while the
# next jobs wait for running ones, this many actors are held by idle trials, for this long.
HELD_ACTORS, HOLD_SECONDS = 16, 20.0
GIVE_UP_SECONDS = 600.0  # after a faulty GPU, for any worker to report

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new reporter prints a banner at any verbosity
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


def run_on_ray(planner: Planner, address: str | None, say: Callable[[str], None]) -> None:
    with (
        connected(address, sys.path if planner.plan.encoders else ()) as is_private,
        scratch_folder(folder_for_sockets()) as scratch,
        overriding(os.environ, **TUNE_SETTINGS),
        overriding(vars(logging.getLogger("ray")), level=logging.CRITICAL),
        warnings.catch_warnings(action="ignore"),
    ):
        coming = [] if is_private else machines_to_come()
        placed = _place(planner, coming, say)
        watches = [LaunchWatch(autoscaler_log(), say)] if coming else []
        tasks = {digest: ray.put(task) for digest, task in planner.plan.tasks.items()}
        runner = tune.with_parameters(JobRunner, tasks=tasks, resources=placed.resources)
        planner.clock.workers = placed.resources.concurrency or 1
        while not planner.is_finished:
            _experiment(Dispatch(planner, placed, say), runner, placed, watches, str(scratch))


def _place(planner: Planner, coming: list[Machine], say: Callable[[str], None]) -> Placement:
    """Machines that are rented for their GPUs are never used without them, unless that is asked."""
    asked, cluster = planner.plan.study.resources, machines_up()
    if coming:
        cluster = [machine for machine in cluster if HEAD in machine] + coming
    elif asked.device == "auto" and (fault := fault_of_all_gpus()):
        say(cpu_notice(fault))
        asked = asked.model_copy(update={"device": "cpu"})
    demand = Demand(*(planner.plan.trial_bytes(all_seeds_together=a) for a in (False, True)))
    return placement(asked, demand, cluster)


def _experiment(
    dispatch: "Dispatch", runner: Any, placed: Placement, watches: list[LaunchWatch], scratch: str
) -> None:
    try:
        tune.run(
            runner,
            resources_per_trial=tune.PlacementGroupFactory([placed.bundle]),
            search_alg=_JobSearcher(dispatch),
            scheduler=_ReportScheduler(dispatch),
            num_samples=-1,
            max_concurrent_trials=placed.slots,
            callbacks=watches,
            reuse_actors=True,
            raise_on_failed_trial=False,
            storage_path=scratch,
            trial_dirname_creator=lambda _: "trial",
            verbose=0,
        )
    except RuntimeError as error:
        # Tune gives up if a node dies with a large report that the head has yet to fetch.
        if not isinstance(error.__cause__, RayError):
            raise
        dispatch.lose_all(type(error.__cause__).__name__)
    if dispatch.fatal_fault:
        raise StudyFailedError(f"no worker can train: {dispatch.fatal_fault}")


class Dispatch:
    """Which job each of Tune's trials holds.

    An actor whose GPU is faulty from the start gives its job back, and stays without one. It keeps
    its share of that GPU, so that Ray places no other actor there.
    """

    def __init__(self, planner: Planner, placed: Placement, say: Callable[[str], None]) -> None:
        self._planner, self._slots, self._say = planner, placed.slots, say
        self._concurrency = min(placed.resources.concurrency or 1, max(planner.trials_left(), 1))
        self._faulty: dict[str, str] = {}
        self._has_heard = False  # from a worker that works
        self.fatal_fault: str | None = None
        self._running: dict[str, int] = {}
        self._idle: set[str] = set()
        self._ready: list[Job] = []  # taken from the planner, each for an idle trial's actor
        self._last_job_at = time.monotonic()

    def suggest(self, tune_id: str) -> Any:
        if self._planner.is_finished or self.fatal_fault:
            return Searcher.FINISHED
        if len(self._running) + len(self._idle) >= self._concurrency:
            return None
        if job := self._ready.pop(0) if self._ready else self._planner.next_job():
            self._running[tune_id], self._last_job_at = job.trial, time.monotonic()
        elif len(self._idle) < HELD_ACTORS and self._is_worth_waiting():
            self._idle.add(tune_id)
        else:
            return None
        return {"job": Envelope(job)}

    def goes_on(self, trial: Trial, result: dict[str, Any]) -> bool:
        trial.config["job"].take()
        if "fault" in result:
            self._set_aside(trial.trial_id, result["fault"])
            return not (self._planner.is_finished or self.fatal_fault)
        self._has_heard = True
        if trial.trial_id in self._idle:
            if job := self._planner.next_job():
                self._ready.append(job)
            elif self._is_worth_waiting():
                return True
            self._idle.remove(trial.trial_id)
        elif self._planner.receive(self._running[trial.trial_id], result["report"].take()):
            return True
        self._running.pop(trial.trial_id, None)
        return False

    def lose(self, trial: Trial) -> None:
        trial.config["job"].take()
        self._idle.discard(trial.trial_id)
        self._faulty.pop(trial.trial_id, None)
        if trial.trial_id in self._running:
            lines = str(trial.get_pickled_error() or trial.get_error()).strip().splitlines()
            cause = [lines[-1], *filter(re.compile(r"[\w.]+Error: ").match, lines)][-1]
            self._planner.lose(self._running.pop(trial.trial_id), cause)

    def lose_all(self, cause: str) -> None:
        for trial in [*self._running.values(), *(job.trial for job in self._ready)]:
            self._planner.lose(trial, cause)

    def _set_aside(self, tune_id: str, fault: str) -> None:
        if fault not in self._faulty.values():
            self._say(f"A worker is set aside: {fault}")
        self._faulty[tune_id] = fault
        self._idle.discard(tune_id)
        if tune_id in self._running:
            self._planner.take_back(self._running.pop(tune_id))
        is_late = not self._has_heard and time.monotonic() - self._last_job_at > GIVE_UP_SECONDS
        if len(self._faulty) >= self._slots or is_late:
            self.fatal_fault = fault

    def _is_worth_waiting(self) -> bool:
        has_more = self._planner.trials_left() > len(self._running)
        return has_more and time.monotonic() - self._last_job_at < HOLD_SECONDS


class _JobSearcher(Searcher):
    def __init__(self, dispatch: Dispatch) -> None:
        super().__init__()
        self._dispatch = dispatch

    def suggest(self, trial_id: str) -> Any:
        return self._dispatch.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def get_state(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        pass


class _ReportScheduler(FIFOScheduler):
    def __init__(self, dispatch: Dispatch) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._dispatch = dispatch

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        return self.CONTINUE if self._dispatch.goes_on(trial, result) else self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        self._dispatch.lose(trial)
