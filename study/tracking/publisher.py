"""The process that follows a ledger and writes its trials to W&B, until its input closes."""

import sys
from pathlib import Path
from threading import Thread

import wandb

from edgenoise.study.config.launch import Wandb
from edgenoise.study.results.events import LEDGER_FILE, read_events
from edgenoise.study.tracking.runs import Runs

POLL_SECONDS = 0.1


def publish(folder: Path, mode: str, settings: Wandb) -> str:
    """Returns the line that tells the user where the runs are."""
    online = mode in ("auto", "online") and _is_logged_in()
    runs = Runs(folder, settings, online=online)
    study = Thread(target=sys.stdin.read, daemon=True)
    study.start()
    offset, is_running = 0, True
    while is_running:
        study.join(POLL_SECONDS)
        is_running = study.is_alive()
        for event, end in read_events(folder / LEDGER_FILE, offset):
            runs.apply(event)
            offset = end
    runs.close()
    if not runs.needs_sync:
        return f"W&B: {runs.project_url or 'up to date'}"
    cause = "did not answer" if online else "is not logged in" if mode == "online" else "is offline"
    return f"W&B {cause}. To upload the runs: wandb sync {folder / 'wandb'}"


def _is_logged_in() -> bool:
    try:
        return wandb.login(prompt=False, verify=False)
    except wandb.Error:  # such as a malformed key
        return False


if __name__ == "__main__":
    print(
        publish(Path(sys.argv[1]), sys.argv[2], Wandb.model_validate_json(sys.argv[3])), flush=True
    )
