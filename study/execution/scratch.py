"""Temporary folders for Ray and W&B, of which nothing is left behind."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from edgenoise.study.errors import InputError

PREFIX = "edgenoise-"
NEEDED_BYTES = 20 * 10**6  # Ray waits for minutes on processes that could not write their files
# A socket's path may have 103 bytes on macOS, and Ray adds up to 64 to its folder's.
LONGEST_FOR_SOCKETS = 103 - 64 - len(f"/{PREFIX}12345678")
SHORT_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
_LOCK, _IN_USE = "lock", "in-use"


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    """It is removed at the end, or by the next one in `parent` if this process is killed."""
    _remove_abandoned(Path(parent or tempfile.gettempdir()))
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX, dir=parent, ignore_cleanup_errors=True) as name,
        FileLock(Path(name, _LOCK)),
    ):
        Path(name, _IN_USE).touch()
        yield Path(name)


def folder_for_sockets() -> str:
    """Where Ray would keep its files, or the system's own folder if that path is too long."""
    variable = "RAY_TMPDIR" if os.environ.get("RAY_TMPDIR") else "TMPDIR"
    asked = Path(os.environ.get(variable) or tempfile.gettempdir()).absolute()
    for folder in (str(asked), *SHORT_FOLDERS):
        is_short = len(os.fsencode(folder)) <= LONGEST_FOR_SOCKETS
        if is_short and os.access(folder, os.W_OK | os.X_OK) and Path(folder).is_dir():
            if (free := shutil.disk_usage(folder).free) < NEEDED_BYTES:
                raise InputError(
                    f"the temporary folder {folder} is full: it has {free / 1e6:.0f} MB free, and "
                    f"Ray needs {NEEDED_BYTES / 1e6:.0f}. Make room, or set {variable} to another "
                    f"whose path has at most {LONGEST_FOR_SOCKETS} characters."
                )
            return folder
    raise InputError(
        f"Ray needs a temporary folder whose path has at most {LONGEST_FOR_SOCKETS} characters. "
        f"Set {variable} to one, or resources.concurrency to 1."
    )


def _remove_abandoned(parent: Path) -> None:
    """A folder is marked only once it is locked, so a marked one without a lock has no owner."""
    for folder in parent.glob(PREFIX + "?" * 8):
        with suppress(OSError):  # it is locked, or another user's
            if (folder / _IN_USE).exists():
                with FileLock(folder / _LOCK, blocking=False):
                    shutil.rmtree(folder)
