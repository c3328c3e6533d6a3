"""Opening a user's file: its format, its text, and the part of it that is wanted."""

import gzip
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

from edgenoise.study.data.readers.size_limits import check_file_size
from edgenoise.study.errors import InputError

Part = TypeVar("Part")

PICKLES = (".pkl", ".pickle", ".gpickle", ".pt", ".pth", ".joblib")
ARCHIVES = (".zip", ".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz")
UNREAD = (".h5", ".hdf5", ".feather", ".rds", ".rdata", ".numbers", ".dot", ".gv")


def suffix_of(path: Path) -> str:
    """In lower case, and below any `.gz`."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in PICKLES:
        raise InputError(
            f"{path.name} is a pickle, and loading one can run code. "
            "Load it yourself and pass the object from Python, or save it as CSV."
        )
    if suffix in ARCHIVES:
        raise InputError(f"{path.name} is packed, and only .gz is read as it is. Unpack it.")
    if suffix in UNREAD:
        raise InputError(f"{path.name}: {suffix} files are not read. Save it as a CSV table.")
    return suffix


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    """Unpacked, if it is a `.gz`."""
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_text(path: Path, characters: int = -1) -> str:
    """All of it, or its first `characters`."""
    with reading(path):
        if characters < 0:
            check_file_size(path)
        with io.TextIOWrapper(open_bytes(path), "utf-8-sig") as file:
            if "\0" in (text := file.read(characters)):
                raise UnicodeError
    return text


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(read_text(path))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Libraries refuse a damaged file with exceptions of every kind."""
    try:
        yield
    except InputError:
        raise
    except UnicodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it again as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path.name}, line {error.lineno}: not valid JSON: {error.msg}."
        ) from None
    except RecursionError:
        raise InputError(
            f"{path.name} is nested too deeply. Check that it is the right file."
        ) from None
    except MemoryError:
        raise InputError(f"{path.name} declares or holds more than fits in memory.") from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        form = suffix_of(path) or "text"
        raise InputError(
            f"{path.name} cannot be read as {form}: {cause or type(error).__name__}."
        ) from None


def chosen_part(parts: Mapping[str, Part], role: str, asked: str | None, path: Path) -> Part:
    """The one sheet or variable of a file, or the one that is named for this role."""
    lowered = {name.lower(): part for name, part in parts.items()}
    if len(parts) == 1:
        return next(iter(parts.values()))
    for name in (role, asked):
        if name and name.lower() in lowered:
            return lowered[name.lower()]
    if not parts:
        raise InputError(f"{path.name} holds nothing that could be {role}. Check the file.")
    raise InputError(f"{path.name} holds {', '.join(parts)}. Set data.part to the one with {role}.")
