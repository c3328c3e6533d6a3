"""Paths as users give them, and writing a file so that a crash never leaves half of it."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from edgenoise.study.errors import InputError


def user_path(given: str | os.PathLike[str]) -> Path:
    """With `~` and `~user` expanded. A file whose own name starts with `~` is found too."""
    path = Path(given)
    if "\0" in str(path):
        raise InputError(f"{str(path)!r} is no path: it holds a null character.")
    try:
        return path.expanduser()
    except RuntimeError:
        if os.path.lexists(path.parts[0]):
            return path
        raise InputError(
            f"{path}: the home folder {path.parts[0]} is not known. Check the user's name, or "
            f"write ./{path} if it is the name of a file."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on disk.

    It keeps the permissions, and where the system allows it the owner, of the one it replaces.
    """
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        with path.open("wb") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))  # and a link stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:50]}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                _copy_access(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):  # as when the disk is full
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def _copy_access(old: Path, new: Path) -> None:
    """Each as far as this user and this file system allow."""
    status = old.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(new, *owner)
    with suppress(OSError):
        shutil.copystat(old, new)  # with access lists; writing then sets the time


def replace_file(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, document: object) -> None:
    replace_file(path, json.dumps(document, indent=2, allow_nan=False).encode() + b"\n")
