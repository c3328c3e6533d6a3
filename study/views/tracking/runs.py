"""One W&B run for each trial, made from the ledger's events, and one for the study."""

import json
import shutil
import time
from pathlib import Path
from typing import Any

import wandb

from edgenoise.study.config.launch import Wandb
from edgenoise.study.results.events import Evaluated, Finished, Launched, Started
from edgenoise.study.tasks.metrics import mean_metrics
from edgenoise.study.training.jobs import Row
from edgenoise.study.views.tracking import core_log
from edgenoise.study.views.tracking.labels import Labels, sortable, trial_labels
from edgenoise.study.views.tracking.outbox import Outbox
from edgenoise.study.views.tracking.overview import OVERVIEW_FILE, WANDB_FOLDER, Overview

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
    "init_timeout": 3600,  # waiting costs nothing until the study has ended
}


class Destination:
    """Where runs go: to the server by way of `spool`, or without one into the study's folder."""

    def __init__(self, folder: Path, settings: Wandb, spool: Path | None) -> None:
        self.folder, self.settings, self.online = folder, settings, spool is not None
        self.outbox, self._root = Outbox(folder), spool or folder
        self.project_url: str | None = None
        self.advanced_at = time.monotonic()  # when a run was last opened or closed

    def open(self, launch: Launched, key: int | str, labels: Labels) -> Any:
        if not self.online:
            self.outbox.discard(run_id(launch, key))
        run = wandb.init(
            project=self.settings.project,
            entity=self.settings.entity,
            id=run_id(launch, key),
            name=labels.name,
            group=f"{launch.name}-{launch.study_id}",
            job_type=labels.kind,
            tags=labels.tags,
            config=labels.config,
            dir=self._root,
            mode="online" if self.online else "offline",
            resume="allow" if self.online else None,
            reinit="create_new",
            settings=wandb.Settings(**LEAN),
        )
        self.project_url = run.project_url if self.online else None
        self.advanced_at = time.monotonic()
        return run

    def close(self, run: Any, exit_code: int, *, is_whole: bool = True) -> None:
        """A run that is not whole, or does not arrive, stays due for the next launch."""
        identity, files = run.id, Path(run.dir).parent
        run.finish(exit_code)
        if self.online:
            if loss := core_log.loss(files):
                raise wandb.Error(loss)
            shutil.rmtree(files, ignore_errors=True)
        if is_whole:
            self.outbox.mark_whole(identity)
        if self.online:
            self.outbox.discard(identity)
        self.advanced_at = time.monotonic()

    def obstacle(self) -> str | None:
        """What the server has answered to the runs that are under way."""
        return next(filter(None, map(core_log.retried, self._root.glob("wandb/run-*"))), None)


class TrialRun:
    def __init__(self, destination: Destination, launch: Launched, start: Started) -> None:
        self._destination, self._launch, self._start = destination, launch, start
        self._latest: dict[int, Row] = {}  # by seed

    def open(self) -> None:
        labels = trial_labels(self._launch, self._start)
        self._run = self._destination.open(self._launch, self._start.trial, labels)
        self._run.define_metric("*", step_metric="iteration")
        self._run.define_metric("score", step_metric="iteration", summary=self._start.goal)
        self._logged: int = self._run.step - 1  # the server may have some iterations already

    def log(self, event: Evaluated) -> None:
        self._latest |= {row.seed: row for row in event.rows}  # a stopped seed keeps its last row
        if event.iteration > self._logged:  # a resumed trial repeats some
            self._logged = event.iteration
            means = _means(list(self._latest.values()))
            step = means | {"iteration": event.iteration, "score": event.score}
            self._run.log(step, step=event.iteration, commit=True)

    def finish(self, event: Finished) -> None:
        selected = _means(event.selected) if event.selected else {}
        figures = {k: v for k, v in selected.items() if k.startswith(("val_", "test_"))}
        self._run.summary.update(figures | {"status": event.status})
        self._destination.close(self._run, int(event.status == "failed"))

    def interrupt(self) -> None:
        self._destination.close(self._run, 255, is_whole=False)


def write_summary(destination: Destination, launch: Launched, trials: int) -> None:
    """One more run for the whole study, whenever it has grown."""
    folder, upload = destination.folder, destination.settings.upload
    path, key = folder / WANDB_FOLDER / OVERVIEW_FILE, f"summary-{trials}{'-with-model' * upload}"
    is_due = destination.outbox.is_due(run_id(launch, key), online=destination.online)
    if not (is_due and path.exists()):
        return
    overview = Overview(*json.loads(path.read_bytes()))
    run = destination.open(launch, key, Labels("summary", "summary", ["summary"], overview.config))
    leaderboard = wandb.Table(overview.columns, overview.rows)
    if not destination.online:
        # Unbound, it is also logged as an artifact, whose files are recorded by absolute paths.
        leaderboard.bind_to_run(run, "leaderboard", 0)  # type: ignore[no-untyped-call]
    charts = {
        f"chart_{number:02}_{title[:80]}": wandb.Html(
            f'<img width="100%" src="{image}">', data_is_not_path=True
        )
        for number, (title, image) in enumerate(overview.charts, 1)
    }
    run.log({"leaderboard": leaderboard} | sortable(charts))
    run.summary.update(sortable(overview.figures))
    if upload and (model := folder / "model").is_dir():
        run.log_artifact(str(model), f"model-{launch.study_id}", "model")
    destination.close(run, 0)


def run_id(launch: Launched, key: int | str) -> str:
    return f"{launch.study_id}-{key}"


def _means(rows: list[Row]) -> dict[str, float]:
    means = mean_metrics(row.columns() for row in rows)
    return sortable({name: mean for name, mean in means.items() if name != "seed"})
