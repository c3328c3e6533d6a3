"""Which of a study's runs have reached W&B, and which wait in its folder for `wandb sync`."""

import shutil
from pathlib import Path

from edgenoise.study.views.tracking.overview import WANDB_FOLDER


class Outbox:
    def __init__(self, folder: Path) -> None:
        self._path = folder / WANDB_FOLDER
        self._marks = self._path / "published.txt"  # the runs that are whole, here or there
        marks = self._marks.read_text(errors="replace") if self._marks.exists() else ""
        self._whole = set(marks.split())
        self._unsent = self.unsent()

    def unsent(self) -> set[str]:
        """The ids of the offline runs that `wandb sync` has not marked as done."""
        files = self._path.glob("offline-run-*/run-*.wandb")
        return {
            file.stem.removeprefix("run-")
            for file in files
            if not file.with_suffix(".wandb.synced").exists()
        }

    def is_due(self, run_id: str, *, online: bool) -> bool:
        """Whether earlier launches have left this run to be written."""
        return run_id not in self._whole or (online and run_id in self._unsent)

    def mark_whole(self, run_id: str) -> None:
        with self._marks.open("a") as marks:
            marks.write(f"{run_id}\n")

    def discard(self, run_id: str) -> None:
        """Remove an offline copy, which `wandb sync` would upload beside the one that follows."""
        for copy in self._path.glob(f"*run-*-{run_id}"):
            shutil.rmtree(copy)
