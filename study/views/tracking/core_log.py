"""What went wrong with a run, from the log of W&B's service.

`Run.finish` returns as usual after an upload was refused, and says nothing while one is retried.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

LOSSES = (
    "filestream: fatal error",
    "file transfer: upload",
    "runfiles: CreateRunFiles",
    "sender: failed to log artifact",
)


def loss(run_folder: Path) -> str | None:
    """Why some of a finished run has not arrived."""
    for entry in _entries(run_folder):
        if entry.get("level", "").startswith("ERROR") and entry["msg"].startswith(LOSSES):
            return str(entry["msg"])
    return None


def retried(run_folder: Path) -> str | None:
    """The last failure of a request that is being sent again."""
    for entry in reversed(list(_entries(run_folder))):
        if "retrying" in entry.get("msg", ""):
            if status := entry.get("status"):
                return f"HTTP {status} {entry.get('body', '')}"
            return str(entry.get("error", entry["msg"]))
    return None


def _entries(run_folder: Path) -> Iterator[dict[str, Any]]:
    with suppress(OSError):
        for line in (run_folder / "logs" / "debug-internal.log").read_bytes().splitlines():
            with suppress(ValueError):  # it is still being written
                yield json.loads(line)
