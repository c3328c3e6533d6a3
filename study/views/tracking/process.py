"""Starts and stops the processes that publish to W&B. Nothing they do can fail a study."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Lock, Thread

from pydantic import BaseModel, ValidationError

from edgenoise.study.config.launch import Wandb
from edgenoise.study.execution.scratch import scratch_folder
from edgenoise.study.views.tracking.overview import OVERVIEW_FILE, WANDB_FOLDER

PATIENCE_SECONDS = 12.0  # after the study's end, for some run to open or close
HURRIED_SECONDS = 27  # for a server that is stuck, and then the disk
QUIET_SECONDS = 5  # a longer wait is explained
# A script that has a W&B run of its own sets these, and they would capture the study's runs.
NOT_INHERITED = ("WANDB_MODE", "WANDB_SERVICE", "WANDB_SWEEP_ID", "WANDB_RESUME")
LOG_FILE = "publisher.log"


class Order(BaseModel):
    """What a publisher is started with, beside its folder."""

    settings: Wandb
    may_go_online: bool
    patience: float


class Outcome(BaseModel):
    """What a publisher prints when it ends."""

    online: bool
    failure: str | None = None
    project_url: str | None = None
    unsent: int = 0  # the runs that wait in the folder


@contextmanager
def publishing(
    folder: Path, settings: Wandb, say: Callable[[str], None], *, can_wait: bool
) -> Iterator[bool]:
    """Follows the folder's ledger until the block ends. Yields whether W&B is in use."""
    mode = settings.mode or os.environ.get("WANDB_MODE", "").lower() or "auto"
    if mode == "disabled":
        yield False
        return
    runs_folder = folder.absolute() / WANDB_FOLDER
    runs_folder.mkdir(exist_ok=True)
    for name in (OVERVIEW_FILE, LOG_FILE):  # they are of the last launch
        (runs_folder / name).unlink(missing_ok=True)
    with ExitStack() as stack:
        stack.callback(_remove_dangling_links, runs_folder)
        scratch = stack.enter_context(scratch_folder())
        supervisor = _Supervisor(runs_folder, settings, mode, scratch, say)
        has_ended_well = False
        try:
            yield True
            has_ended_well = True
        finally:
            supervisor.end(can_wait=can_wait and has_ended_well)


class _Supervisor:
    """Runs a publisher, and if that one fails online, another that writes the rest to disk.

    It takes a new process, because W&B's service keeps hold of the ids of runs that are stuck.
    """

    def __init__(
        self, runs: Path, settings: Wandb, mode: str, scratch: Path, say: Callable[[str], None]
    ) -> None:
        self._runs, self._settings, self._mode = runs, settings, mode
        self._environment, self._say = _environment(runs, scratch), say
        self._farewell: bytes | None = None  # for each publisher, once the study has ended
        self._outcome = Outcome(online=False, failure="time is up")
        self._lock, self._done, self._is_killed = Lock(), Event(), False
        self._child = self._start()
        Thread(target=self._supervise, daemon=True).start()

    def end(self, *, can_wait: bool) -> None:
        try:
            with self._lock:
                self._farewell = b"." * can_wait
                self._tell_of_end()
            if not self._done.wait(QUIET_SECONDS):
                self._say("W&B: writing the last runs. Ctrl-C leaves them for the next launch.")
                self._done.wait(None if can_wait else HURRIED_SECONDS - QUIET_SECONDS)
        finally:
            with self._lock:
                self._is_killed = True
                self._child.kill()
                self._child.wait()
        self._say(self._last_line())

    def _supervise(self) -> None:
        try:
            outcome = self._await_outcome()
            if outcome.online and outcome.failure:
                with self._lock:
                    if self._is_killed:
                        return
                    self._mode = "offline"
                    self._child = self._start()
                    self._tell_of_end()
                self._say(f"W&B failed: {outcome.failure.rstrip('.')}. The rest goes to disk.")
                outcome = self._await_outcome()
            self._outcome = outcome
        finally:
            self._done.set()

    @property
    def _may_go_online(self) -> bool:
        return self._mode in ("auto", "online")

    def _start(self) -> "subprocess.Popen[bytes]":
        order = Order(
            settings=self._settings,
            may_go_online=self._may_go_online,
            patience=PATIENCE_SECONDS if self._may_go_online else HURRIED_SECONDS,
        )
        # -P keeps the working folder off the path, where a folder named wandb is often found.
        command = [sys.executable, "-P", "-m", "edgenoise.study.views.tracking.publisher"]
        with (self._runs / LOG_FILE).open("ab") as log:
            return subprocess.Popen(
                [*command, self._runs.parent, json.dumps(order.model_dump())],
                bufsize=0,
                stdin=subprocess.PIPE,  # closing it, or dying, tells the child to finish
                stdout=subprocess.PIPE,
                stderr=log,
                env=self._environment,
                start_new_session=True,  # Ctrl-C is for the study, and on Windows too:
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    def _tell_of_end(self) -> None:
        pipe = self._child.stdin
        if self._farewell is not None and pipe and not pipe.closed:
            with suppress(OSError), pipe:  # it may have ended already
                pipe.write(self._farewell)

    def _await_outcome(self) -> Outcome:
        with self._child as child:
            for line in child.stdout or ():
                with suppress(ValidationError):  # a library has printed something
                    outcome = Outcome.model_validate_json(line)
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(QUIET_SECONDS)
                    child.kill()
                    return outcome
        return Outcome(online=self._may_go_online, failure="its process ended")

    def _last_line(self) -> str:
        outcome = self._outcome
        if outcome.failure:
            return (
                f"W&B: not every run is written ({outcome.failure}; see {self._runs / LOG_FILE}). "
                "Run the command again to add the rest."
            )
        quoted = subprocess.list2cmdline if os.name == "nt" else shlex.join
        sync = f"To upload the runs: {quoted(['wandb', 'sync', str(self._runs)])}"
        if outcome.online:
            earlier = f" Earlier runs are offline. {sync}" if outcome.unsent else ""
            return f"W&B: {outcome.project_url or 'no new runs.'}{earlier}"
        state = "is not logged in" if self._mode == "online" else "is offline"
        return f"W&B {state}. {sync if outcome.unsent else 'No run waits for upload.'}"


def _environment(runs: Path, scratch: Path) -> dict[str, str]:
    libraries = sys.path if sys.flags.safe_path else sys.path[1:]  # not the script's own folder
    return {name: value for name, value in os.environ.items() if name not in NOT_INHERITED} | {
        "TMPDIR": str(scratch),
        "WANDB_CACHE_DIR": str(scratch),
        "WANDB_DATA_DIR": str(runs),  # where a model waits until it is uploaded
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_SILENT": "true",  # or logging in waits for the server, to print a name
        "PYTHONPATH": os.pathsep.join(filter(None, libraries)),
    }


def _remove_dangling_links(folder: Path) -> None:
    """W&B links each run to a log in its cache, which is gone by now."""
    for path in folder.rglob("*"):
        with suppress(OSError):
            if path.is_symlink() and not path.exists():
                path.unlink()
