"""Runs a planner's jobs as Ray Tune trials.

Each launch is a new Tune experiment. A study resumes from its ledger, not from Tune's state.
"""

import logging
import os
import re
import sys
import time
import warnings
from typing import Any

import ray
from ray import tune
from ray.exceptions import RayError
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from edgenoise.study.execution.ray.cluster import connected, overriding
from edgenoise.study.execution.ray.placement import Demand, Machine, machines, placement
from edgenoise.study.execution.ray.trainable import Envelope, JobRunner
from edgenoise.study.execution.scratch import folder_for_sockets, scratch_folder
from edgenoise.study.search.planner import Planner
from edgenoise.study.training.jobs import Job

# Tune ends an actor that has nothing to do, and a new one spends seconds on imports. So while the
# next jobs wait for running ones, this many actors are held by idle trials, for this long.
HELD_ACTORS, HOLD_SECONDS = 16, 20.0

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new reporter prints a banner at any verbosity
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


def run_on_ray(planner: Planner, address: str | None) -> None:
    with (
        connected(address, sys.path if planner.plan.encoders else ()) as is_private,
        scratch_folder(folder_for_sockets()) as scratch,
        overriding(os.environ, **TUNE_SETTINGS),
        overriding(vars(logging.getLogger("ray")), level=logging.CRITICAL),
        warnings.catch_warnings(action="ignore"),
    ):
        demand = Demand(*(planner.plan.trial_bytes(all_seeds_together=a) for a in (False, True)))
        cluster = machines(is_private=is_private)
        resources, bundle = placement(planner.plan.study.resources, demand, cluster)
        tasks = {digest: ray.put(task) for digest, task in planner.plan.tasks.items()}
        runner = tune.with_parameters(JobRunner, tasks=tasks, resources=resources)
        planner.clock.workers = resources.concurrency or 1
        while not planner.is_finished:
            concurrency = min(resources.concurrency or 1, max(planner.trials_left(), 1))
            _experiment(Dispatch(planner), runner, bundle, concurrency, str(scratch))


def _experiment(
    dispatch: "Dispatch", runner: Any, bundle: Machine, concurrency: int, scratch: str
) -> None:
    try:
        tune.run(
            runner,
            resources_per_trial=tune.PlacementGroupFactory([bundle]),
            search_alg=_JobSearcher(dispatch),
            scheduler=_ReportScheduler(dispatch),
            num_samples=-1,
            max_concurrent_trials=concurrency,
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


class Dispatch:
    """Which job each of Tune's trials holds."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._running: dict[str, int] = {}
        self._idle: set[str] = set()
        self._ready: list[Job] = []  # taken from the planner, each for an idle trial's actor
        self._last_job_at = time.monotonic()

    def suggest(self, tune_id: str) -> Any:
        if self._planner.is_finished:
            return Searcher.FINISHED
        if job := self._ready.pop(0) if self._ready else self._planner.next_job():
            self._running[tune_id], self._last_job_at = job.trial, time.monotonic()
        elif len(self._idle) < HELD_ACTORS and self._is_worth_waiting():
            self._idle.add(tune_id)
        else:
            return None
        return {"job": Envelope(job)}

    def goes_on(self, trial: Trial, result: dict[str, Any]) -> bool:
        trial.config["job"].take()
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
        if trial.trial_id in self._running:
            lines = str(trial.get_pickled_error() or trial.get_error()).strip().splitlines()
            cause = [lines[-1], *filter(re.compile(r"[\w.]+Error: ").match, lines)][-1]
            self._planner.lose(self._running.pop(trial.trial_id), cause)

    def lose_all(self, cause: str) -> None:
        for trial in [*self._running.values(), *(job.trial for job in self._ready)]:
            self._planner.lose(trial, cause)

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
