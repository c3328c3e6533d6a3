"""One W&B run for each trial, made from the ledger's events, and one for the study."""

import json
import re
import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import wandb

from edgenoise.study.config.launch import Wandb
from edgenoise.study.results.events import Evaluated, Event, Finished, Launched, Started
from edgenoise.study.tasks.metrics import mean_metrics
from edgenoise.study.training.jobs import Row
from edgenoise.study.views.tracking.overview import OVERVIEW_FILE, WANDB_FOLDER, Overview, public

TIMEOUT_SECONDS = 8
FINISHING_AT_ONCE = 16  # online, most of a run's time is spent waiting for the server
LEAN: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "silent": True,
    "symlink": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    "init_timeout": TIMEOUT_SECONDS,
    "finish_timeout": TIMEOUT_SECONDS,
    "finish_timeout_raises": True,
}


class Runs:
    def __init__(self, folder: Path, settings: Wandb, *, online: bool) -> None:
        self.online, self.has_timed_out = online, False
        self.project_url: str | None = None
        self._folder, self._settings = folder, settings
        self._marks = folder / WANDB_FOLDER / "published.txt"
        marks = self._marks.read_text(errors="replace") if self._marks.exists() else ""
        self._published = set(marks.split())
        self._live: dict[int, Any] = {}
        self._logged: dict[int, int] = {}  # the last iteration of each live run
        self._latest: dict[int, dict[int, Row]] = defaultdict(dict)  # by trial and seed
        self._finishing = ThreadPoolExecutor(FINISHING_AT_ONCE)
        self._launch: Launched
        self._trials: set[int] = set()

    def apply(self, event: Event) -> None:
        match event:
            case Launched():
                self._launch = event
            case Started():
                self._trials.add(event.trial)
                if self._id(event.trial) not in self._published:
                    self._start(event)
            case Evaluated() if event.trial in self._live:
                self._log(event)
            case Finished() if event.trial in self._live:
                self._finish(event)

    def close(self) -> None:
        """Unfinished trials stay unpublished, so the next launch takes them up."""
        for run in self._live.values():
            self._finishing.submit(run.finish, exit_code=255)
        self._finishing.shutdown()

    def summarise(self) -> None:
        """One more run for the whole study, whenever it has grown."""
        path = self._folder / WANDB_FOLDER / OVERVIEW_FILE
        name = f"summary-{len(self._trials)}{'-with-model' * self._settings.upload}"
        if not path.exists() or self._id(name) in self._published:
            return
        overview = Overview(*json.loads(path.read_bytes()))
        run = self._open(name, "summary", "summary", overview.config)
        panels: dict[str, Any] = {"leaderboard": wandb.Table(overview.columns, overview.rows)}
        for number, (title, image) in enumerate(overview.charts, 1):
            key = f"{number:02} {re.sub(r'[^A-Za-z0-9]+', ' ', title)[:80]}"
            panels[key] = wandb.Html(f'<img width="100%" src="{image}">', data_is_not_path=True)
        run.log(panels)
        run.summary.update(overview.figures)
        if self._settings.upload and (model := self._folder / "model").is_dir():
            run.log_artifact(str(model), f"model-{self._launch.study_id}", "model")
        self._finishing.submit(self._end, run, 0)

    def _id(self, name: int | str) -> str:
        return f"{self._launch.study_id}-{name}"

    def _start(self, event: Started) -> None:
        trial, phase = event.trial, event.phase
        labels = event.model_dump(include={"trial", "cell", "phase", "control", "goal"})
        config = labels | self._launch.cells[event.cell].axes | event.config.settings()
        run = self._live[trial] = self._open(trial, f"{phase}-{trial}", phase, public(config))
        run.define_metric("*", step_metric="iteration")
        run.define_metric("score", step_metric="iteration", summary=event.goal)
        self._logged[trial] = run.step - 1

    def _open(self, key: int | str, name: str, kind: str, config: dict[str, Any]) -> Any:
        for partial in (self._folder / WANDB_FOLDER).glob(f"*run-*-{self._id(key)}"):
            shutil.rmtree(partial)  # offline, a second folder would be uploaded as well
        run = wandb.init(
            project=self._settings.project,
            entity=self._settings.entity,
            id=self._id(key),
            name=name,
            group=f"{self._launch.name}-{self._launch.study_id}",
            job_type=kind,
            config=config,
            dir=self._folder,
            mode="online" if self.online else "offline",
            resume="allow" if self.online else None,
            reinit="create_new",
            settings=wandb.Settings(**LEAN),
        )
        self.project_url = run.project_url if self.online else self.project_url
        return run

    def _log(self, event: Evaluated) -> None:
        if event.iteration > self._logged[event.trial]:  # a resumed trial repeats some
            self._logged[event.trial] = event.iteration
            latest = self._latest[event.trial]  # a seed that has stopped keeps its last row
            latest |= {row.seed: row for row in event.rows}
            means = _means(list(latest.values())) | {
                "iteration": event.iteration,
                "score": event.score,
            }
            self._live[event.trial].log(means, step=event.iteration, commit=True)

    def _finish(self, event: Finished) -> None:
        run = self._live.pop(event.trial)
        self._latest.pop(event.trial, None)
        selected = _means(event.selected) if event.selected else {}
        figures = {k: v for k, v in selected.items() if k.startswith(("val_", "test_"))}
        run.summary.update(figures | {"status": event.status})
        self._finishing.submit(self._end, run, int(event.status == "failed"))

    def _end(self, run: Any, exit_code: int) -> None:
        identity = run.id
        try:
            run.finish(exit_code)
        except TimeoutError:  # the run is whole on disk
            self.has_timed_out = True
        with self._marks.open("a") as marks:
            marks.write(f"{identity}\n")


def _means(rows: list[Row]) -> dict[str, float]:
    return {k: v for k, v in mean_metrics(row.columns() for row in rows).items() if k != "seed"}
