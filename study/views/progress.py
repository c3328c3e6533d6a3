"""What a user sees on standard error while a study runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from edgenoise.study.config.study import VARIANT
from edgenoise.study.results.events import DataInfo
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.ledger import Record
from edgenoise.study.results.standings import leader
from edgenoise.study.search.plan import Plan
from edgenoise.study.search.planner import Planner
from edgenoise.study.views.values import counts_text, figure, settings_text

REFRESH_SECONDS = 0.2
LINE_SECONDS = 5.0  # between lines where there is no terminal to redraw


class Display:
    def __init__(self, *, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown, highlight=False, markup=False)

    def say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True, emoji=False)

    @contextmanager
    def following(self, planner: Planner) -> Iterator[None]:
        is_live = self._console.is_terminal or self._console.is_jupyter
        text = TextColumn("{task.description}", markup=False)
        bar = Progress(
            TimeElapsedColumn(),
            BarColumn(20),
            text,
            console=self._console,
            transient=True,
            disable=not is_live,
        )
        task, status = bar.add_task("starting", total=None), _Status(planner)
        period = REFRESH_SECONDS if is_live else LINE_SECONDS
        shown_at = -period

        def refresh() -> None:
            nonlocal shown_at
            if time.monotonic() - shown_at >= period:
                shown_at = time.monotonic()
                done, total, line = status.now()
                bar.update(task, completed=done, total=total, description=line)
                if not is_live:
                    self.say(line)

        planner.watchers.append(refresh)
        with bar:
            yield


def plan_lines(plan: Plan, folder: ResultFolder) -> Iterator[str]:
    study, first = plan.study, plan.study.cells[0]
    for data, digest in plan.sources.items():
        dataset = plan.tasks[digest].data
        yield f"Data: {data.title}: {counts_text(DataInfo.of(dataset))}"
        yield from (f"  {note}" for note in dataset.notes)
    if about := plan.task(first).model_sizes(first.base):
        yield f"Model{' (first setting)' * bool(study.varied_keys)}: {settings_text(about)}"
    if study.compare:
        yield f"Compare: {', '.join(study.compare)} ({len(study.cells)} cells)"
    agenda = [slot.is_control for slots in plan.agenda.slots for slot in slots]
    if not study.space and (study.search.trials or study.search.scheduler != "none"):
        yield "Note: nothing is searched, since search.space is empty"
    if study.space:
        search = study.search
        method = search.sampler if search.scheduler == "none" else search.scheduler
        yield f"Search: {', '.join(study.space)}, by {method}"
    seeds = sorted({len(cell.base.seeds) for cell in study.cells})
    trials = (
        f"Trials: {len(agenda)} with {' or '.join(map(str, seeds))} seed{'s' * (seeds != [1])} each"
    )
    trials += f", {sum(agenda)} without noise" if any(agenda) else ""
    fresh = len(plan.agenda.confirmation_seeds)
    yield trials + (f"; then the best are confirmed on {fresh} fresh seeds" if fresh else "")
    ended = sum(record.status != "running" for record in folder.ledger.trials.values())
    yield f"Folder: {folder.path}" + (f" (resuming after {ended} trials)" if ended else "")


def settings_lines(plan: Plan) -> Iterator[str]:
    """What the first trial takes beside the keys that vary, defaults included."""
    first = plan.study.cells[0]
    settings = first.base.for_graph(plan.task(first).data.space).settings()
    variants = {c.axes[VARIANT]: c.bundled for c in plan.study.cells if VARIANT in c.axes}
    varied = {*plan.study.varied_keys, *first.bundled}
    fixed = {key: value for key, value in settings.items() if key not in varied}
    for section in ("model", "noise", "train", "split"):
        if own := {key: value for key, value in fixed.items() if key.startswith(f"{section}.")}:
            yield f"  {settings_text(own)}"
    yield from (f"Variant {name}: {settings_text(keys)}" for name, keys in variants.items())
    yield f"Memory: about {plan.trial_bytes(all_seeds_together=False) / 1e9:.1f} GB for each trial"


class _Status:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._first: tuple[float, float] | None = None  # time and work, once workers have started

    def now(self) -> tuple[float, float, str]:
        """Work done, all work, and a line about it. Work is counted in seeds' iterations."""
        records = list(self._planner.ledger.trials.values())
        done = sum(_work(r, r.iteration) if r.status == "running" else _work(r) for r in records)
        total = sum(map(_work, records)) + self._planner.work_to_start()
        ended = sum(record.status != "running" for record in records)
        parts = [f"{ended}/{ended + self._planner.trials_left()} trials"]
        if failed := sum(record.status == "failed" for record in records):
            parts.append(f"{failed} failed")
        since, before = self._first = self._first or (time.monotonic(), done)
        if done > before:
            needed = (time.monotonic() - since) * (total - done) / (done - before)
            left = round(min(needed, self._planner.clock.seconds_left))
            parts.append(f"about {left // 60}:{left % 60:02} left")
        if best := leader(record for record in records if record.metric == records[-1].metric):
            varied = self._planner.ledger.varied(best)
            parts.append(f"best val {best.metric} {figure(best.score)} {settings_text(varied)}")
        return done, total, " · ".join(parts).strip()


def _work(record: Record, iterations: int | None = None) -> int:
    planned = record.config.train.iterations
    return len(record.config.seeds) * (planned if iterations is None else iterations)
