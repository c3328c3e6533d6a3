"""The files of a result folder, and the lock on it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.errors import InputError
from edgenoise.study.files import replace_file, replacing
from edgenoise.study.results.events import LEDGER_FILE
from edgenoise.study.results.ledger import Ledger, Record
from edgenoise.study.results.migrations import migrated_state
from edgenoise.study.tasks import TASKS

LOCK_FILE, OPTUNA_FILE, SUMMARY_FILE = ".lock", "optuna.log", "summary.json"


class ResultFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.path / LEDGER_FILE)

    @classmethod
    def existing(cls, given: str | Path) -> "ResultFolder":
        path = Path(given).expanduser()
        if not (path / LEDGER_FILE).is_file() or not (folder := cls(path)).ledger.launches:
            raise InputError(f"{given} is not a result folder. Give the --out of a run.")
        return folder

    def is_concluded(self) -> bool:
        """Whether the last launch ran to its end."""
        path = self.path / SUMMARY_FILE
        return path.is_file() and json.loads(path.read_bytes())["launch"] == len(
            self.ledger.launches
        )

    def dataset(self, digest: str, config: TrialConfig) -> Dataset:
        return TASKS[config.TASK].DATA.load(self._dataset_path(digest))

    def store_dataset(self, dataset: Dataset) -> None:
        if not (path := self._dataset_path(dataset.digest)).exists():
            with replacing(path) as file:
                dataset.save(file)

    def state(self, record: Record) -> bytes | None:
        """The checkpoint that this trial goes on from."""
        path = self._state_path(record)
        return migrated_state(path.read_bytes(), record.config.seeds[0]) if path else None

    def store_state(self, record: Record, iteration: int, state: bytes) -> None:
        replace_file(self._checkpoints(record.cell) / f"{record.trial}-at-{iteration}.npz", state)

    def model_path(self, record: Record) -> Path:
        return self._checkpoints(record.cell) / f"{record.trial}-model.npz"

    def refitted_model_path(self, record: Record) -> Path:
        return self._checkpoints(record.cell) / f"{record.trial}-refit.npz"

    def discard_checkpoints(self, cell: int, keeping_models_of: Iterable[Record]) -> None:
        """Remove the states that no trial goes on from, and the models that cannot win."""
        needed = set(map(self._state_path, self.ledger.by_cell[cell]))
        for record in keeping_models_of:
            needed |= {self.model_path(record), self.refitted_model_path(record)}
        for path in self._checkpoints(cell).glob("*"):
            if path not in needed:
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


def check_usable(path: Path) -> None:
    """A study writes and deletes files, so it takes no folder that holds someone else's."""
    if path.is_file():
        raise InputError(f"{path} is a file. Give --out a folder.")
    others = (entry for entry in path.glob("*") if not entry.name.startswith("."))
    if not (path / LEDGER_FILE).exists() and any(others):
        raise InputError(f"{path} holds other files. Give --out a new or empty folder.")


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
