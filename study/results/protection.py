"""The files that a command's output may not replace: what a study read, and what it wrote."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from edgenoise.study.config.keys import flatten
from edgenoise.study.errors import InputError
from edgenoise.study.results.events import LEDGER_FILE, is_ledger, launches_in
from edgenoise.study.results.folder import STUDY_ENTRIES
from edgenoise.study.results.saved_models import DESCRIPTION_FILE, MODEL_ENTRIES


def check_outputs(
    outputs: Iterable[Path], folders: Iterable[Path], inputs: Iterable[Path] = ()
) -> None:
    """`folders` are the result or model folders that a command reads, and `inputs` its files.

    The files of any other study's folder are safe too, and so is all of this through links.
    """
    homes = {home for folder in folders for home in _homes(_real(folder))}
    sources = {source for home in homes for source in _sources(home)}
    protected = dict.fromkeys(filter(os.path.isfile, inputs), "an input of this command")
    protected |= dict.fromkeys(sources, "an input of the study")
    for output in outputs:
        places = _real(output), _real(output.parent) / output.name
        near = homes.union(*(_homes(place.parent) for place in places))
        own = {path: f"a part of {home}" for home in near for path in _entries(home)}
        for path, role in (protected | own).items():
            if _is_same(output, path) or any(p.is_relative_to(_real(path)) for p in places):
                raise InputError(f"{output} is {role}, and is not written to. Name another file.")
        for source in sources:
            if source.name == output.name and _exists(output) and not _exists(source):
                raise InputError(
                    f"{output} may be the study's input, moved from {source}. Name another file."
                )


def _homes(path: Path) -> set[Path]:
    """The result and model folders among this one and those that hold it."""
    return {
        folder
        for folder in (path, *path.parents)
        if is_ledger(folder / LEDGER_FILE) or all(_exists(folder / n) for n in MODEL_ENTRIES[:3])
    }


def _entries(home: Path) -> Iterator[Path]:
    """With the files in its folders, since tools such as DVC turn those into links."""
    names = STUDY_ENTRIES if _exists(home / LEDGER_FILE) else MODEL_ENTRIES
    for entry in (home / name for name in names):
        yield entry
        if entry.name in ("data", "model"):
            yield from entry.rglob("*")


def _sources(home: Path) -> Iterator[Path]:
    """A study keeps the paths of its files absolute, which tells them from its other values."""
    values: list[object] = []
    for launch in launches_in(home / LEDGER_FILE):
        values += [launch.study_file, launch.identity.get("noise.schedule")]
        values += [value for data in launch.sources for value in json.loads(data).values()]
    for description in (home / DESCRIPTION_FILE, home / "model" / DESCRIPTION_FILE):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            values += flatten(json.loads(description.read_bytes())["config"]).values()
    for value in values:
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str) and Path(each).is_absolute():
                yield Path(each)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` fails on a loop of links


def _is_same(first: Path, second: Path) -> bool:
    """Also by a hard link, or in another letter case where the file system ignores that."""
    return _exists(first) and _exists(second) and first.samefile(second)


_exists = os.path.exists  # `Path.exists` fails in a folder that may not be entered
