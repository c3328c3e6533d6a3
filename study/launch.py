"""One launch of a study: open its folder, run what is left, and write the views."""

import platform
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import optuna

from edgenoise.study.config.loading import STUDY_FILE, Request, to_yaml
from edgenoise.study.errors import StudyFailedError
from edgenoise.study.files import replace_file
from edgenoise.study.plan import Plan, check_same_study, source_key
from edgenoise.study.progress import Display
from edgenoise.study.results.events import LEDGER_FILE
from edgenoise.study.results.folder import ResultFolder, check_usable, locked
from edgenoise.study.results.ledger import FORMAT, Ledger
from edgenoise.study.results.result import Result
from edgenoise.study.results.views import write_conclusions, write_tables
from edgenoise.study.results.wording import settings_text
from edgenoise.study.search.local import run_here
from edgenoise.study.search.planner import Planner
from edgenoise.study.tracking.process import publishing
from edgenoise.study.training.tasks import facts

PACKAGES = ("edgenoise", "torch", "numpy", "scipy", "ray", "optuna", "wandb")


def launch(request: Request, out: Path | None, address: str | None, *, progress: bool) -> Result:
    plan, path = _plan(request, out)
    display = Display(shown=progress)
    with locked(path) as folder, _quiet_optuna():
        _record_launch(plan, folder)
        planner = Planner(plan, folder)
        for line in _plan_lines(plan, folder):
            display.say(line)
        with publishing(path, plan.study.wandb, display.say):
            try:
                with display.following(planner):
                    _execute(planner, address)
            finally:
                write_tables(folder)
            planner.write_optuna_storage()
            write_conclusions(folder)
    _check_some_trial_completed(folder.ledger)
    return Result(folder)


def describe(request: Request, out: Path | None) -> str:
    """The plan in words. Nothing is started or written."""
    plan, path = _plan(request, out)
    study, lines = plan.study, list(_plan_lines(plan, ResultFolder(path)))
    first = study.cells[0]
    settings = first.base.for_graph(plan.dataset(first).nodes).settings()
    fixed = {key: value for key, value in settings.items() if key not in study.varied_keys}
    for section in ("model", "noise", "train", "split"):
        if own := {key: value for key, value in fixed.items() if key.startswith(f"{section}.")}:
            lines.append(f"  {settings_text(own)}")
    return "\n".join(lines)


def _plan(request: Request, out: Path | None) -> tuple[Plan, Path]:
    known = [path for path in (out, request.folder) if path and (path / LEDGER_FILE).is_file()]
    plan = Plan(request, [ResultFolder(path) for path in known])
    path = out or (request.folder if request.resumes else None) or plan.default_folder()
    check_usable(path)
    for earlier in ResultFolder(path).ledger.launches[:1]:
        check_same_study(path, earlier["identity"], plan.identity())
    return plan, path


def _record_launch(plan: Plan, folder: ResultFolder) -> None:
    study, launches = plan.study, folder.ledger.launches
    for earlier in launches[:1]:  # another process may have come first
        check_same_study(folder.path, earlier["identity"], plan.identity())
    folder.ledger.path.touch()  # marks the folder as ours before anything else is in it
    for dataset in plan.datasets.values():
        folder.store_dataset(dataset)
    replace_file(folder.path / STUDY_FILE, to_yaml(study.document()).encode())
    versions = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    folder.ledger.append(
        "launched",
        format=FORMAT,
        name=launches[0]["name"] if launches else study.name,
        study_id=launches[0]["study_id"] if launches else secrets.token_hex(4),
        identity=plan.identity(),
        sources={source_key(data): digest for data, digest in plan.sources.items()},
        datasets={
            digest: dataset.counts() | {"hash": digest, "notes": dataset.notes}
            for digest, dataset in plan.datasets.items()
        },
        cells=[{"axes": cell.axes, "data": plan.dataset(cell).digest} for cell in study.cells],
        varied_keys=study.varied_keys,
        confirmation_seeds=study.confirmation_seeds,
        provenance={
            "versions": versions,
            "platform": platform.platform(),
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
        },
    )


def _execute(planner: Planner, address: str | None) -> None:
    if planner.is_finished:
        return
    is_serial = planner.trials_left() <= 1 or planner.plan.study.resources.concurrency == 1
    if address is None and is_serial:
        run_here(planner)
    else:
        from edgenoise.study.search.tuning import run_on_ray  # Ray takes a second to import

        run_on_ray(planner, address)


def _plan_lines(plan: Plan, folder: ResultFolder) -> Iterator[str]:
    study, first = plan.study, plan.study.cells[0]
    for data, digest in plan.sources.items():
        dataset = plan.datasets[digest]
        yield f"Data: {data.name or Path(str(data.edges)).name}: {dataset.describe()}"
        yield from (f"  {note}" for note in dataset.notes)
    if about := facts(first.base, plan.dataset(first)):
        yield f"Model{' (first setting)' * bool(study.varied_keys)}: {settings_text(about)}"
    if study.compare:
        yield f"Compare: {', '.join(study.compare)} ({len(study.cells)} cells)"
    agenda = [control for cell in study.cells for control, _ in study.agenda(cell)]
    if study.space:
        search = study.search
        method = search.sampler if search.scheduler == "none" else search.scheduler
        yield f"Search: {', '.join(study.space)}, by {method}"
    trials = f"Trials: {len(agenda)} of {len(first.base.seeds)} seeds"
    trials += f", {sum(agenda)} without noise" if any(agenda) else ""
    fresh = len(study.confirmation_seeds)
    yield trials + (f"; then the best are confirmed on {fresh} fresh seeds" if fresh else "")
    ended = sum(record.status != "running" for record in folder.ledger.trials.values())
    yield f"Folder: {folder.path}" + (f" (resuming after {ended} trials)" if ended else "")


def _check_some_trial_completed(ledger: Ledger) -> None:
    if not any(record.status == "complete" for record in ledger.trials.values()):
        causes = Counter(record.error for record in ledger.trials.values() if record.error)
        raise StudyFailedError(f"every trial failed: {causes.most_common(1)[0][0]}")


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
