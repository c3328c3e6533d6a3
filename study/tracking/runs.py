"""One W&B run for each trial, made from the ledger's events."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

import wandb

from edgenoise.study.config.launch import Wandb
from edgenoise.study.results.events import Event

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
        self._marks = folder / "wandb" / "published.txt"
        self._published = set(self._marks.read_text().split()) if self._marks.exists() else set()
        self._live: dict[int, Any] = {}
        self._logged: dict[int, int] = {}  # the last iteration of each live run
        self._finishing = ThreadPoolExecutor(FINISHING_AT_ONCE)
        self._launch: Event = {}

    def apply(self, event: Event) -> None:
        match event["event"]:
            case "launched":
                self._launch = event
            case "started" if self._id(event) not in self._published:
                self._start(event)
            case "evaluated" if event["trial"] in self._live:
                self._log(event)
            case "finished" if event["trial"] in self._live:
                self._finish(event)

    def close(self) -> None:
        """Unfinished trials stay unpublished, so the next launch takes them up."""
        for run in self._live.values():
            self._finishing.submit(run.finish, exit_code=255)
        self._finishing.shutdown()

    def _id(self, event: Event) -> str:
        return f"{self._launch['study_id']}-{event['trial']}"

    def _start(self, event: Event) -> None:
        run = self._open(event)
        run.define_metric("*", step_metric="iteration")
        self._live[event["trial"]] = run
        self._logged[event["trial"]] = run.step - 1
        self.project_url = run.project_url if self.online else self.project_url

    def _open(self, event: Event) -> Any:
        for partial in (self._folder / "wandb").glob(f"*run-*-{self._id(event)}"):
            shutil.rmtree(partial)  # offline, a second folder would be uploaded as well
        labels = {name: event[name] for name in ("trial", "cell", "phase", "control")}
        return wandb.init(
            project=self._settings.project,
            entity=self._settings.entity,
            id=self._id(event),
            name=f"{event['phase']}-{event['trial']}",
            group=f"{self._launch['name']}-{self._launch['study_id']}",
            job_type=event["phase"],
            config=labels | public_settings(event["config"]),
            dir=self._folder,
            mode="online" if self.online else "offline",
            resume="allow" if self.online else None,
            reinit="create_new",
            settings=wandb.Settings(**LEAN),
        )

    def _log(self, event: Event) -> None:
        if event["iteration"] > self._logged[event["trial"]]:  # a resumed trial repeats some
            self._logged[event["trial"]] = event["iteration"]
            means = _means(event["rows"]) | {"iteration": event["iteration"]}
            self._live[event["trial"]].log(means, step=event["iteration"], commit=True)

    def _finish(self, event: Event) -> None:
        run = self._live.pop(event["trial"])
        selected = _means(event["selected"]) if "selected" in event else {}
        figures = {k: v for k, v in selected.items() if k.startswith(("val_", "test_"))}
        run.summary.update(figures | {"status": event["status"]})
        self._finishing.submit(self._end, run, int(event["status"] == "failed"))

    def _end(self, run: Any, exit_code: int) -> None:
        identity = run.id
        try:
            run.finish(exit_code)
        except TimeoutError:  # the run is whole on disk
            self.has_timed_out = True
        with self._marks.open("a") as marks:
            marks.write(f"{identity}\n")


def public_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Of a user's files, only the names leave the machine."""
    return {
        key: Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
        for key, value in config.items()
    }


def _means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows) for name in rows[0] if name != "seed"}
