"""Training again the models that the ledger names, and whose files are missing or damaged."""

from collections.abc import Callable
from pathlib import Path

from edgenoise.study.errors import InputError, StudyFailedError
from edgenoise.study.files import replace_file
from edgenoise.study.results.migrations import replaced_keys
from edgenoise.study.search.planner import Planner
from edgenoise.study.training.jobs import Job, Report


def restore_models(planner: Planner, say: Callable[[str], None]) -> None:
    """The ledger stays as it is: a trial's seeds decide its weights."""
    for path, job in planner.lost_models():
        first = planner.ledger.launches[0]
        if replaced_keys(first.format, first.identity):
            raise InputError(
                f"{path} is missing or damaged, and only edgenoise 0.2 or earlier can train it. "
                "Restore it from a copy, or give another --out to start the study again."
            )
        say(f"{path} is missing or damaged, so it is trained again.")
        report = _last_report(planner, job, path)
        assert report.model is not None
        replace_file(path, report.model)
        recorded = planner.ledger.trials[job.trial].end.selected
        if not job.refits and [r.val for r in report.selected] != [r.val for r in recorded]:
            say(
                "It scores differently on validation than the ledger records, as it may on another "
                "device or release, or under search.minutes. The study's figures stay the first's."
            )


def _last_report(planner: Planner, job: Job, path: Path) -> Report:
    from edgenoise.study.training.worker import Worker  # loads PyTorch

    plan = planner.plan
    plan.prepare()
    *_, report = Worker(plan.tasks.__getitem__, plan.study.resources).reports(job)
    if report.error:
        raise StudyFailedError(f"{path} could not be trained again: {report.error}")
    return report
