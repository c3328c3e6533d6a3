"""The process that follows a ledger and writes its trials to W&B, until its input closes."""

import gc
import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import Queue
from threading import Event, Thread

import wandb
from filelock import FileLock

from edgenoise.study.results.events import (
    LEDGER_FILE,
    Evaluated,
    Finished,
    Launched,
    Started,
    read_events,
)
from edgenoise.study.views.tracking.overview import WANDB_FOLDER
from edgenoise.study.views.tracking.process import Order, Outcome
from edgenoise.study.views.tracking.runs import Destination, TrialRun, run_id, write_summary

POLL_SECONDS = 0.1
LANES = 16  # nearly all of an online run's time is spent waiting for a dozen answers in turn
LANE_LENGTH = 1000  # steps, which bounds the memory that a long ledger takes


class Publisher:
    """Each run's steps are taken in order in one of several lanes, so runs overlap."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._lanes: list[Queue[Callable[[], None]]] = [Queue(LANE_LENGTH) for _ in range(LANES)]
        self._study_ended = Event()
        self._ends: Queue[str | None] = Queue()  # why it cannot go on, or None when all is written

    def publish(self, patience: float) -> str | None:
        """Returns the first failure, if there is one."""
        jobs = [self._follow, partial(self._watch, patience)]
        for job in jobs + [partial(_work_off, lane) for lane in self._lanes]:
            Thread(target=self._reporting_errors, args=(job,), daemon=True).start()
        return self._ends.get()

    def _reporting_errors(self, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:
            traceback.print_exc()
            self._ends.put(str(error) or repr(error))

    def _follow(self) -> None:
        destination, live = self._destination, dict[int, TrialRun]()
        offset, trials, has_ended = 0, 0, False
        while not has_ended:
            has_ended = self._study_ended.wait(POLL_SECONDS)
            for event, end in read_events(destination.folder / LEDGER_FILE, offset):
                offset = end
                match event:
                    case Launched():
                        launch = event
                    case Started():
                        trials, identity = trials + 1, run_id(launch, event.trial)
                        if destination.outbox.is_due(identity, online=destination.online):
                            live[event.trial] = TrialRun(destination, launch, event)
                            self._queue(event.trial, live[event.trial].open)
                    case Evaluated() if event.trial in live:
                        self._queue(event.trial, partial(live[event.trial].log, event))
                    case Finished() if event.trial in live:
                        self._queue(event.trial, partial(live.pop(event.trial).finish, event))
        for trial, run in live.items():
            self._queue(trial, run.interrupt)
        write_summary(destination, launch, trials)
        for lane in self._lanes:
            lane.join()
        self._ends.put(None)

    def _queue(self, trial: int, step: Callable[[], None]) -> None:
        self._lanes[trial % LANES].put(step)

    def _watch(self, patience: float) -> None:
        """A study that can wait sends a byte, and then runs are sent as long as some get ahead."""
        can_wait = os.read(sys.stdin.fileno(), 1)
        self._study_ended.set()
        ended = since = time.monotonic()
        while (left := since + patience - time.monotonic()) > 0:
            time.sleep(left)
            since = max(ended, self._destination.advanced_at) if can_wait else ended
        is_moving = self._destination.advanced_at > since
        otherwise = "time is up" if is_moving else f"no answer for {patience:g} seconds"
        self._ends.put(self._destination.obstacle() or otherwise)


def _work_off(lane: Queue[Callable[[], None]]) -> None:
    while True:
        lane.get()()
        lane.task_done()


def publish(folder: Path, order: Order) -> Outcome:
    online = order.may_go_online and wandb.login(prompt=False, verify=False)
    wandb.setup()
    spool = Path(tempfile.mkdtemp()) if online else None
    destination = Destination(folder, order.settings, spool)
    failure = Publisher(destination).publish(order.patience)
    return Outcome(
        online=online,
        failure=failure,
        project_url=destination.project_url,
        unsent=len(destination.outbox.unsent()),
    )


def _one_line(message: str) -> str:
    """A proxy answers with a page of HTML, and a path may hold bytes that are not text."""
    words = re.sub("<.*?>", " ", message).encode(errors="replace").decode().split()
    return " ".join(words)[:300]


def main(folder: Path, order: Order) -> None:
    # The publisher of a launch that was killed may still be at work.
    with FileLock(folder / WANDB_FOLDER / ".lock"):
        try:
            outcome = publish(folder, order)
        except wandb.Error as error:  # such as a malformed key
            outcome = Outcome(online=order.may_go_online, failure=str(error))
        if outcome.failure:
            outcome.failure = _one_line(outcome.failure)
        sys.stdout.buffer.write(outcome.model_dump_json().encode() + b"\n")
        sys.stdout.flush()
        if outcome.failure:
            os._exit(1)  # or W&B would wait for the stuck runs. Its service ends with this process.


if __name__ == "__main__":
    main(Path(sys.argv[1]), Order.model_validate_json(sys.argv[2]))
    gc.freeze()  # the study waits for this process to leave
