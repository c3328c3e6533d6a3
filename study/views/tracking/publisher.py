"""The process that follows a ledger and writes its trials to W&B, until its input closes."""

import os
import shlex
import sys
import time
from pathlib import Path
from threading import Event, Thread

import wandb

from edgenoise.study.config.launch import Wandb
from edgenoise.study.results.events import LEDGER_FILE, read_events
from edgenoise.study.views.tracking.overview import WANDB_FOLDER
from edgenoise.study.views.tracking.runs import Runs

POLL_SECONDS = 0.1
ONLINE_GRACE_SECONDS = 8  # after the study's end; what is left then is written to disk instead
UNANSWERED = "unanswered"  # the mode after the server has failed


class Publisher:
    def __init__(self, folder: Path, settings: Wandb, *, online: bool) -> None:
        self._ledger, self._online = folder / LEDGER_FILE, online
        self.runs = Runs(folder, settings, online=online)
        self._ended, self._deadline = Event(), float("inf")
        Thread(target=self._await_end, daemon=True).start()

    def follow(self) -> None:
        offset, has_ended = 0, False
        while not has_ended:
            has_ended = self._ended.wait(POLL_SECONDS)
            for event, end in read_events(self._ledger, offset):
                if self._online and (self.runs.has_timed_out or time.monotonic() > self._deadline):
                    raise TimeoutError
                self.runs.apply(event)
                offset = end
        self.runs.summarise()
        self.runs.close()

    def _await_end(self) -> None:
        os.read(sys.stdin.fileno(), 1)
        self._deadline = time.monotonic() + ONLINE_GRACE_SECONDS
        self._ended.set()


def main(folder: str, mode: str, settings: str) -> str:
    """Returns the line that tells the user where the runs are."""
    online = mode in ("auto", "online") and _is_logged_in()
    publisher = Publisher(Path(folder), Wandb.model_validate_json(settings), online=online)
    try:
        publisher.follow()
    except Exception:
        if not online:
            raise
        # W&B's service keeps hold of the ids of stuck runs, so a new process takes over, offline.
        os.environ.pop("WANDB_SERVICE", None)
        os.execv(sys.executable, [*sys.orig_argv[:-2], UNANSWERED, settings])
    runs_folder = Path(folder, WANDB_FOLDER)
    sync = f"To upload the runs: wandb sync {shlex.quote(str(runs_folder))}"
    if online and not publisher.runs.has_timed_out:
        earlier = f" Earlier runs are offline. {sync}" if any(runs_folder.glob("offline-*")) else ""
        return f"W&B: {publisher.runs.project_url or 'no new runs.'}{earlier}"
    causes = {UNANSWERED: "did not answer", "online": "is not logged in"}
    cause = causes.get(UNANSWERED if online else mode, "is offline")
    return f"W&B {cause}. {sync}"


def _is_logged_in() -> bool:
    try:
        return wandb.login(prompt=False, verify=False)
    except wandb.Error:  # such as a malformed key
        return False


if __name__ == "__main__":
    print(main(*sys.argv[1:]), flush=True)
