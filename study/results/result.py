"""What `run` and `train` return."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from edgenoise.study.errors import InputError
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.summary import Summary, summarise
from edgenoise.study.results.tables import history_table, trials_table
from edgenoise.study.results.wording import summary_text


@dataclass(frozen=True, repr=False)
class Result:
    """A result folder, opened. Printing it gives what the command line prints."""

    folder: ResultFolder

    @property
    def path(self) -> Path:
        return self.folder.path

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.folder.ledger)

    @property
    def cells(self) -> list[Summary]:
        """Each compared cell's part of the summary, or the summary itself."""
        return list(self.summary.get("cells", [self.summary]))

    @cached_property
    def trials(self) -> pd.DataFrame:
        return trials_table(self.folder.ledger)

    @cached_property
    def history(self) -> pd.DataFrame:
        return history_table(self.folder.ledger)

    @property
    def config(self) -> dict[str, Any]:
        """The winner's configuration, shaped like a study file."""
        return self._of_winner("config")

    @property
    def val(self) -> dict[str, float]:
        return self._of_winner("val")

    @property
    def test(self) -> dict[str, float]:
        return self._of_winner("test")

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"{summary_text(self.summary)}\nResults: {self.path}"

    def _of_winner(self, part: str) -> dict[str, Any]:
        if "cells" in self.summary:
            raise InputError(f"each compared cell has a winner. Use summary['cells'][i]['{part}'].")
        if self.summary["config"] is None:
            raise InputError(f"no trial in {self.path} has completed yet.")
        return dict(self.summary[part])
