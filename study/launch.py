"""One launch of a study: open its folder, run what is left, and write the views."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache

import optuna

from edgenoise.study.config.loading import Request
from edgenoise.study.errors import InputError, StudyFailedError
from edgenoise.study.execution.local import check_fits_this_machine, run_here
from edgenoise.study.execution.mirror import SCHEME, Mirror, local_folder
from edgenoise.study.execution.ray.submission import Submission, check_can_receive
from edgenoise.study.execution.recovery import restore_models
from edgenoise.study.files import user_path
from edgenoise.study.results.events import LEDGER_FILE, is_ledger
from edgenoise.study.results.folder import ResultFolder, check_usable, locked
from edgenoise.study.results.identity import check_same_study, default_folder
from edgenoise.study.results.ledger import Ledger
from edgenoise.study.results.migrations import as_format_1_read, migrated_settings, replaced_keys
from edgenoise.study.search.plan import Plan, make_plan
from edgenoise.study.search.planner import Planner
from edgenoise.study.search.recording import record_launch
from edgenoise.study.views.progress import Display, plan_lines, settings_lines
from edgenoise.study.views.result import Result, write_conclusions, write_tables
from edgenoise.study.views.tracking.process import publishing
from edgenoise.study.views.tracking.summary_run import write_overview


def launch(request: Request, out: str | None, address: str | None, *, progress: bool) -> Result:
    with _quiet_optuna():
        plan, folder = _plan(request, out, runs_here=address is None)
    path = folder.path
    display = Display(shown=progress)
    if _is_job_server(address):
        if not _s3_url(out):
            check_can_receive(path)
        submission = Submission(plan, str(address), _s3_url(out), display.say)
        return Result(submission.finish(submission.start(), path))
    with ExitStack() as stack:
        stack.enter_context(_quiet_optuna())
        stack.enter_context(locked(path))
        if mirror := Mirror(url) if (url := _s3_url(out)) else None:
            stack.enter_context(mirror.held())
            mirror.restore()
        folder.ledger.catch_up()  # with the mirror, or a process that held the lock until now
        record_launch(plan, folder)
        planner = Planner(plan, folder, request.began)
        if mirror:
            planner.watchers.append(mirror.push_if_due)
            stack.callback(mirror.push)
        display.say("\n".join(plan_lines(plan, folder)))
        is_publishing = stack.enter_context(
            publishing(path, plan.study.wandb, display.say, can_wait=not plan.study.search.minutes)
        )
        if address and not planner.is_finished:
            display.say("Waiting for workers. A cluster that scales up takes some minutes.")
        restore_models(planner, display.say)
        result = Result(folder)
        try:
            with display.following(planner):
                _execute(planner, address, display.say)
        finally:
            write_tables(result)
        if planner.skipped:
            display.say(
                f"search.minutes left no time for all of the {' and the '.join(planner.skipped)}."
            )
        planner.write_optuna_storage()
        write_conclusions(result, plan)
        charts = _write_report(result)
        if is_publishing and (len(result.trials) > 1 or plan.study.wandb.upload):
            write_overview(result, charts)
    _check_some_trial_completed(folder.ledger)
    return result


def submit(request: Request, out: str | None, address: str | None, *, progress: bool) -> str:
    if not _is_job_server(address):
        raise InputError("only a job server runs a study unattended. Give --address http://….")
    plan, _ = _plan(request, out, runs_here=False)
    return Submission(plan, str(address), _s3_url(out), Display(shown=progress).say).start()


def describe(request: Request, out: str | None, address: str | None) -> str:
    """The plan in words. Nothing is started or written."""
    plan, folder = _plan(request, out, runs_here=address is None)
    return "\n".join([*plan_lines(plan, folder), *settings_lines(plan)])


def _plan(request: Request, out: str | None, *, runs_here: bool) -> tuple[Plan, ResultFolder]:
    opened = cache(ResultFolder)  # a long ledger takes seconds to read
    path = out and (local_folder(out) if _s3_url(out) else user_path(out))
    known = [each for each in (request.folder, path) if each and is_ledger(each / LEDGER_FILE)]
    path = path or (request.folder if request.resumes else None)
    first = next(iter(opened(path).ledger.launches), None) if path in known else None
    if (
        first
        and "split.protocol" in migrated_settings(first.identity).keys() - first.identity.keys()
    ):
        request = replace(request, keys=as_format_1_read(request.keys))
    plan = make_plan(request, list(map(opened, known)))
    if runs_here:
        check_fits_this_machine(plan)
    path = path or default_folder(plan.study.name, plan.identity)
    check_usable(path)
    check_same_study(opened(path), plan.identity)
    first = next(iter(opened(path).ledger.launches), None)
    replaced = first and replaced_keys(first.format, first.identity)
    if replaced and not Planner(plan, opened(path), request.began).is_finished:
        raise InputError(
            f"{path} was begun by edgenoise 0.2 or earlier, where {replaced} worked in another "
            "way, so no trial can be added to it. Its report still opens. Give another --out to "
            "start the study again."
        )
    return plan, opened(path)


def _s3_url(out: str | None) -> str | None:
    return out if out and out.startswith(SCHEME) else None


def _is_job_server(address: str | None) -> bool:
    return str(address).startswith(("http://", "https://"))


def _execute(planner: Planner, address: str | None, say: Callable[[str], None]) -> None:
    if planner.is_finished:
        return
    planner.plan.prepare()
    is_serial = planner.trials_left() <= 1 or planner.plan.study.resources.concurrency == 1
    if address is None and is_serial:
        run_here(planner, say)
    else:
        from edgenoise.study.execution.ray.tuning import run_on_ray  # Ray takes a second to import

        run_on_ray(planner, address, say)


def _write_report(result: Result) -> list[tuple[str, str]]:
    from edgenoise.study.views.page.page import (
        REPORT_FILE,
        write_report,  # loads Matplotlib
    )

    return write_report([result], result.path / REPORT_FILE)


def _check_some_trial_completed(ledger: Ledger) -> None:
    if not any(record.status == "complete" for record in ledger.trials.values()):
        causes = Counter(record.end.error for record in ledger.trials.values() if record.end.error)
        raise StudyFailedError(f"every trial failed: {causes.most_common(1)[0][0]}")


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
