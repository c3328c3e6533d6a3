"""Starts and stops the process that publishes to W&B. Nothing it does can fail a study."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edgenoise.study.config.launch import Wandb
from edgenoise.study.execution.scratch import scratch_folder
from edgenoise.study.views.tracking.overview import OVERVIEW_FILE, WANDB_FOLDER

EXIT_SECONDS = 27
# A script that has a W&B run of its own sets these, and they would capture the study's runs.
NOT_INHERITED = ("WANDB_MODE", "WANDB_SERVICE", "WANDB_SWEEP_ID", "WANDB_RESUME")
LOG_FILE = "publisher.log"


@contextmanager
def publishing(folder: Path, settings: Wandb, say: Callable[[str], None]) -> Iterator[bool]:
    """Follows the folder's ledger until the block ends. Yields whether W&B is in use."""
    mode = settings.mode or os.environ.get("WANDB_MODE", "").lower() or "auto"
    if mode == "disabled":
        yield False
        return
    log_path = folder / WANDB_FOLDER / LOG_FILE
    log_path.parent.mkdir(exist_ok=True)
    log_path.with_name(OVERVIEW_FILE).unlink(missing_ok=True)  # it is of the last launch
    with ExitStack() as stack:
        stack.callback(_remove_dangling_links, log_path.parent)
        scratch = str(stack.enter_context(scratch_folder()))
        log = stack.enter_context(log_path.open("wb"))
        environment = {
            name: value for name, value in os.environ.items() if name not in NOT_INHERITED
        }
        # Tables and models wait in the data folder until they are uploaded.
        environment |= {
            "TMPDIR": scratch,
            "WANDB_CACHE_DIR": scratch,
            "WANDB_DATA_DIR": str(log_path.parent.absolute()),
        }
        environment |= {"WANDB_ERROR_REPORTING": "false", "PYTHONPATH": _import_path()}
        # -P keeps the working folder off the path, where a folder named wandb is often found.
        command = [sys.executable, "-P", "-m", "edgenoise.study.views.tracking.publisher"]
        child = subprocess.Popen(
            [*command, str(folder.absolute()), mode, settings.model_dump_json()],
            stdin=subprocess.PIPE,  # closing it, or dying, tells the child to finish
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            text=True,
            start_new_session=True,  # Ctrl-C is for the study
        )
        try:
            yield True
        finally:
            say(_farewell(child, log_path))


def _farewell(child: "subprocess.Popen[str]", log_path: Path) -> str:
    try:
        message, _ = child.communicate(timeout=EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        message = ""
    finally:
        child.kill()
    return message.strip() or (
        f"W&B: not every run is written (see {log_path}). Run the command again to add the rest."
    )


def _remove_dangling_links(folder: Path) -> None:
    """W&B links each run to a log in its cache, which is gone by now."""
    for path in folder.rglob("*"):
        with suppress(OSError):
            if path.is_symlink() and not path.exists():
                path.unlink()


def _import_path() -> str:
    return os.pathsep.join(entry for entry in sys.path[1:] if entry)
