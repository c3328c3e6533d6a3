"""The actor that Ray Tune trains with. It lives through many trials."""

import gc
import platform
import time
from collections.abc import Iterator
from typing import Any, Generic, Self, TypeVar

import ray
from ray import tune

from edgenoise.study.config.launch import Resources
from edgenoise.study.errors import InputError
from edgenoise.study.training.jobs import Job, Report

IDLE_SECONDS, FAULTY_SECONDS = 0.05, 0.5
Content = TypeVar("Content")


class Envelope(Generic[Content]):
    """Holds a job or a report until it is read.

    Tune copies and keeps every trial's configuration and last result, and these hold checkpoints.
    """

    def __init__(self, content: Content | None) -> None:
        self._content = content

    def take(self) -> Content | None:
        content, self._content = self._content, None
        return content

    def __deepcopy__(self, memo: object) -> Self:
        return self


class JobRunner(tune.Trainable):
    def setup(  # type: ignore[override]
        self, config: dict[str, Any], tasks: dict[str, Any], resources: Resources
    ) -> None:
        """`tasks` holds object references: a node fetches each data set once, if it needs it."""
        from edgenoise.study.training.worker import Worker  # loads PyTorch

        gc.freeze()  # the libraries' objects stay for good, so no collection need walk through them
        self._worker: Worker | None = None
        try:
            self._worker = Worker(lambda digest: ray.get(tasks[digest]), resources)
        except InputError as error:
            self._fault = f"on {platform.node()}, {error}"
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        job: Job | None = new_config["job"].take()
        self._reports: Iterator[Report] | None = None
        if job and self._worker:
            self._reports = self._worker.reports(job)
        return True

    def step(self) -> dict[str, Any]:
        """A `DeviceLostError` passes through, since Tune ends an actor that raises."""
        if self._worker is None:
            time.sleep(FAULTY_SECONDS)
            return {"fault": self._fault}
        if self._reports is None:
            time.sleep(IDLE_SECONDS)
        return {"report": Envelope(next(self._reports) if self._reports else None)}
