"""The files of a result folder, and the lock on it."""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from edgenoise.study.config.loading import STUDY_FILE
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.errors import InputError
from edgenoise.study.files import replace_file, replacing, user_path
from edgenoise.study.results.events import LEDGER_FILE, is_ledger
from edgenoise.study.results.ledger import Ledger, Record
from edgenoise.study.results.migrations import migrated_state
from edgenoise.study.tasks import TASKS

LOCK_FILE, OPTUNA_FILE, SUMMARY_FILE = ".lock", "optuna.log", "summary.json"
TRIALS_FILE, HISTORY_FILE = "trials.csv", "history.parquet"
# All that a study writes to its folder but the page, which `report` may write too.
STUDY_ENTRIES = (
    *(LEDGER_FILE, STUDY_FILE, LOCK_FILE, OPTUNA_FILE, SUMMARY_FILE, TRIALS_FILE, HISTORY_FILE),
    *("checkpoints", "data", "model", "wandb"),
)
_CHECKPOINT = re.compile(r"\.?\d+-(at-\d+|model|refit)\.npz(\.\d+\.partial)?")


class ResultFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.path / LEDGER_FILE)

    @classmethod
    def existing(cls, given: str | Path) -> "ResultFolder":
        path = user_path(given)
        if not is_ledger(path / LEDGER_FILE) or not (folder := cls(path)).ledger.launches:
            raise InputError(
                f"{given} is not a result folder: it has no {LEDGER_FILE} of a study. "
                "Give the --out of a run."
            )
        return folder

    def is_concluded(self) -> bool:
        """Whether the last launch ran to its end."""
        try:
            launch = int(json.loads((self.path / SUMMARY_FILE).read_bytes())["launch"])
        except FileNotFoundError:
            return False
        except (ValueError, LookupError, TypeError):  # it is damaged, so some launch did
            return all(record.status != "running" for record in self.ledger.trials.values())
        return launch == len(self.ledger.launches)

    def dataset(self, digest: str, config: TrialConfig) -> Dataset:
        path = self._dataset_path(digest)
        with reading_stored(path, "Run the study with its data files at hand to write it again."):
            return TASKS[config.TASK].DATA.load(path)

    def store_dataset(self, dataset: Dataset) -> None:
        if not is_intact(path := self._dataset_path(dataset.digest)):
            with replacing(path) as file:
                dataset.save(file)

    def state(self, record: Record) -> bytes | None:
        """The checkpoint that this trial goes on from. Without one it starts from the beginning."""
        if (path := self._state_path(record)) is None or not is_intact(path):
            return None
        return migrated_state(path.read_bytes(), record.config.seeds[0])

    def store_state(self, record: Record, iteration: int, state: bytes) -> None:
        replace_file(self._checkpoints(record.cell) / f"{record.trial}-at-{iteration}.npz", state)

    def model_path(self, record: Record) -> Path:
        return self._checkpoints(record.cell) / f"{record.trial}-model.npz"

    def refitted_model_path(self, record: Record) -> Path:
        return self._checkpoints(record.cell) / f"{record.trial}-refit.npz"

    def lost_models(self, record: Record) -> list[Path]:
        """The files that the ledger names for this trial, and that are missing or damaged."""
        stages = {
            self.model_path(record): record.status,
            self.refitted_model_path(record): record.refit,
        }
        return [path for path, end in stages.items() if end == "complete" and not is_intact(path)]

    def discard_checkpoints(self, cell: int, keeping_models_of: Iterable[Record]) -> None:
        """Remove the states that no trial goes on from, and the models that cannot win."""
        needed = set(map(self._state_path, self.ledger.by_cell[cell]))
        for record in keeping_models_of:
            needed |= {self.model_path(record), self.refitted_model_path(record)}
        for path in self._checkpoints(cell).glob("*"):
            if path not in needed and _CHECKPOINT.fullmatch(path.name):
                path.unlink()

    def _dataset_path(self, digest: str) -> Path:
        return self.path / "data" / f"{digest}.npz"

    def _checkpoints(self, cell: int) -> Path:
        return self.path / "checkpoints" / str(cell)

    def _state_path(self, record: Record) -> Path | None:
        if record.checkpoint is None:
            return None
        return self._checkpoints(record.cell) / "{}-at-{}.npz".format(*record.checkpoint)


def optuna_name(cell: int, *, is_control: bool = False) -> str:
    return f"cell {cell}{' control' * is_control}"


def is_intact(path: Path) -> bool:
    """Whether an .npz file is there, and its checksums are right."""
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(archive.namelist()) and archive.testzip() is None
    except Exception:  # damage shows as errors of every kind
        return False


@contextmanager
def reading_stored(path: Path, remedy: str) -> Iterator[None]:
    """For a file that a study wrote. Libraries refuse a damaged one with errors of every kind."""
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception:
        raise InputError(
            f"{path} is {'damaged' if path.exists() else 'missing'}. {remedy}"
        ) from None


def check_usable(path: Path) -> None:
    """A study writes and deletes files, so it takes no folder that holds someone else's."""
    if path.is_file():
        raise InputError(f"{path} is a file. Give --out a folder.")
    if not is_ledger(path / LEDGER_FILE) and (others := sorted(_foreign_entries(path))):
        raise InputError(
            f"{path} holds other files, such as {others[0].name}, and no {LEDGER_FILE} of a study. "
            "Give --out a new or empty folder."
        )


def _foreign_entries(path: Path) -> Iterator[Path]:
    """A launch that was killed at once leaves an empty ledger, and hidden files in `data`."""
    for entry in path.glob("[!.]*"):
        is_begun = entry.name == LEDGER_FILE and entry.is_file() and not entry.stat().st_size
        if not is_begun and not (entry.name == "data" and _looks_empty(entry)):
            yield entry


def _looks_empty(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.glob("[!.]*"))


@contextmanager
def locked(path: Path) -> Iterator[ResultFolder]:
    """The folder, for this process alone to write. The lock ends with the process."""
    lock = FileLock(path / LOCK_FILE)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"another process is writing to {path}. Wait for it, or stop it."
        ) from None
    except OSError as error:
        raise InputError(
            f"cannot write to {path}: {error.strerror}. Choose another --out."
        ) from None
    try:
        yield ResultFolder(path)
    finally:
        lock.release()
