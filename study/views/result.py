"""What `run` and `train` return, and the files that are made from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from edgenoise.study.config.keys import nest
from edgenoise.study.errors import InputError
from edgenoise.study.files import write_json
from edgenoise.study.results.folder import HISTORY_FILE, SUMMARY_FILE, TRIALS_FILE, ResultFolder
from edgenoise.study.results.output import write_table
from edgenoise.study.results.saved_models import write_model
from edgenoise.study.results.summary import Arm, Summary, summarise
from edgenoise.study.results.tables import history_table, trials_table
from edgenoise.study.search.plan import Plan
from edgenoise.study.views.summary_json import summary_document
from edgenoise.study.views.wording import summary_text


@dataclass(frozen=True, repr=False)
class Result:
    """A result folder, opened. Printing it gives what the command line prints."""

    folder: ResultFolder

    @property
    def path(self) -> Path:
        return self.folder.path

    @cached_property
    def findings(self) -> Summary:
        return summarise(self.folder.ledger)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return summary_document(self.findings)

    @cached_property
    def trials(self) -> pd.DataFrame:
        return trials_table(self.folder.ledger)

    @cached_property
    def history(self) -> pd.DataFrame:
        return history_table(self.folder.ledger)

    @property
    def config(self) -> dict[str, Any]:
        """The winner's configuration, shaped like a study file."""
        return nest(self._winner("config").record.config.settings())

    @property
    def val(self) -> dict[str, float]:
        return dict(self._winner("val").val)

    @property
    def test(self) -> dict[str, float]:
        return dict(self._winner("test").test)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"{summary_text(self.findings)}\nResults: {self.path}"

    def _winner(self, part: str) -> Arm:
        cell = self.findings.cells[0]
        if cell.axes:
            raise InputError(f"each compared cell has a winner. Use summary['cells'][i]['{part}'].")
        if cell.answer is None:
            raise InputError(f"no trial in {self.path} has completed yet.")
        return cell.answer.winner


def write_tables(result: Result) -> None:
    write_table(result.trials, result.path / TRIALS_FILE)
    write_table(result.history, result.path / HISTORY_FILE)


def write_conclusions(result: Result, plan: Plan) -> None:
    for cell in result.findings.cells:
        if cell.answer:
            write_model(result.folder, cell.answer.winner.record, plan.tasks[cell.data.hash].data)
    write_json(result.path / SUMMARY_FILE, result.summary)
