"""Hands out jobs and writes down their reports. It knows nothing of where they run."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast, get_args

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from edgenoise.study.files import replace_file
from edgenoise.study.results.events import Evaluated, Finished, Refitted, Saved, Status
from edgenoise.study.results.folder import OPTUNA_FILE, ResultFolder
from edgenoise.study.results.ledger import Record
from edgenoise.study.search.budget import Clock
from edgenoise.study.search.cell_search import CellSearch, Stage
from edgenoise.study.search.plan import Plan
from edgenoise.study.training.jobs import Job, Report

ATTEMPTS = 4  # a trial that loses this many workers without progress is what kills them


class Planner:
    def __init__(self, plan: Plan, folder: ResultFolder, began: float) -> None:
        """`began` is when the command did, by `time.monotonic`."""
        self.clock = Clock(plan.study.search.minutes, began)
        self.plan, self.ledger, self._folder = plan, folder.ledger, folder
        self.watchers: list[Callable[[], None]] = []  # called after each report
        self._cells = [CellSearch(cell, plan, folder, self.clock) for cell in plan.study.cells]
        self._open = [cell for cell in self._cells if not cell.is_finished()]
        self.clock.cells_to_start = len(self._open)
        self._busy: set[int] = set()
        self._losses: Counter[int] = Counter()

    @property
    def is_finished(self) -> bool:
        return not self._open

    @property
    def skipped(self) -> list[Stage]:
        """The stages that `search.minutes` has cut short or left out, in some cell."""
        return [each for each in get_args(Stage) if any(each in c.skipped for c in self._cells)]

    def trials_left(self) -> int:
        running = sum(r.status == "running" for cell in self._open for r in cell.records)
        return running + sum(sum(cell.trials_to_start()) for cell in self._open)

    def work_to_start(self) -> int:
        return sum(cell.work_to_start() for cell in self._open)

    def next_job(self) -> Job | None:
        """None while the rest depends on running jobs."""
        for cell in list(self._open):
            if job := cell.next_job(self._busy):
                self._busy.add(job.trial)
                return job
            if cell.skipped and cell.is_finished():
                self._open.remove(cell)
        return None

    def lost_models(self) -> Iterator[tuple[Path, Job]]:
        for cell in self._cells:
            yield from cell.lost_models()

    def receive(self, trial: int, report: Report) -> bool:
        """Record a report, and say whether the job should go on."""
        record = self.ledger.trials[trial]
        cell = self._cells[record.cell]
        if record.status == "running":
            self._record_training(cell, record, report)
        else:
            self._record_refit(record, report)
        has_ended = record.status != "running"
        if has_ended or report.paused:
            self._busy.remove(trial)
        if has_ended and cell.is_finished():
            self._open.remove(cell)
        for watcher in self.watchers:
            watcher()
        return trial in self._busy

    def take_back(self, trial: int) -> None:
        """The job never began, and is offered again."""
        self._busy.remove(trial)

    def lose(self, trial: int, cause: str) -> None:
        """The job's worker is gone. The trial is offered again, from its last checkpoint."""
        self._losses[trial] += 1
        if self._losses[trial] < ATTEMPTS:
            self.take_back(trial)
        else:
            error = f"its worker died {ATTEMPTS} times, perhaps for lack of memory: {cause}"
            self.receive(trial, Report(error=error))

    def write_optuna_storage(self) -> None:
        if studies := [study for cell in self._cells for study in cell.optuna_studies]:
            partial = self._folder.path / f".{OPTUNA_FILE}.partial"
            partial.write_bytes(b"")
            storage = JournalStorage(JournalFileBackend(str(partial), cast(Any, _NoLock())))
            for study in studies:
                name, direction = study.study_name, study.direction
                copy = optuna.create_study(storage=storage, study_name=name, direction=direction)
                copy.add_trials(study.get_trials(deepcopy=False))
            partial.replace(self._folder.path / OPTUNA_FILE)

    def _record_training(self, cell: CellSearch, record: Record, report: Report) -> None:
        """A file goes to disk before the ledger names it."""
        trial, should_stop = record.trial, False
        # A trial whose checkpoint is lost goes over what the ledger has already.
        known = record.checkpoint[1] if record.checkpoint else 0
        known = min(known, report.iteration - 1) if report.conclusion else known
        for evaluation in (each for each in report.evaluations if each.iteration > known):
            seconds = round(report.seconds / len(report.evaluations), 6)
            self.ledger.append(Evaluated(trial=trial, seconds=seconds, **evaluation._asdict()))
            should_stop = cell.should_stop(record)
        if report.error:
            self._finish(record, "failed", error=report.error, may_retry=not report.diverged)
        elif report.conclusion:
            assert report.model is not None
            replace_file(self._folder.model_path(record), report.model)
            self._finish(record, "complete", selected=report.selected, **vars(report.conclusion))
        elif should_stop:
            self._finish(record, "pruned", selected=report.selected)
        elif report.state and report.iteration >= known:
            self._folder.store_state(record, report.iteration, report.state)
            self.ledger.append(Saved(trial=trial, iteration=report.iteration, paused=report.paused))
            self._losses.pop(trial, None)
        else:
            return
        self._folder.discard_checkpoints(record.cell, cell.models_to_keep())

    def _record_refit(self, winner: Record, report: Report) -> None:
        """A refit has one evaluation, and so one report."""
        if report.model:
            replace_file(self._folder.refitted_model_path(winner), report.model)
        self.ledger.append(Refitted(trial=winner.trial, outcome=report.error or "complete"))

    def _finish(self, record: Record, status: Status, **details: Any) -> None:
        self.ledger.append(Finished(trial=record.trial, status=status, **details))
        self._cells[record.cell].close(record)


class _NoLock:
    """The folder is locked already, and Optuna's lock file would outlive a killed process."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass
