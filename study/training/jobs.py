"""What a search asks of a worker, and what it hears back. Free of PyTorch."""

from dataclasses import dataclass, field
from typing import Any

from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Array

Row = dict[str, float]  # seed, iteration, noise_rate, loss, val_* and test_*


@dataclass(frozen=True)
class Job:
    trial: int
    config: TrialConfig
    data: str  # the data set's digest
    state: bytes | None = None  # a checkpoint to go on from
    rates: Array | None = None  # (iterations, seeds), in place of the configured schedule
    until: int | None = None  # save and pause at this iteration
    watched: bool = False  # report each evaluation at once, since the trial may be stopped
    final: bool = False  # its test figures will be quoted, so their uncertainty is worked out
    refit: bool = False  # train on the held-out edges too: only the model is of use


@dataclass
class Report:
    """What happened since the last report."""

    iteration: int = 0
    seconds: float = 0.0
    evaluations: list[dict[str, Any]] = field(default_factory=list)  # iteration, score and rows
    selected: list[Row] = field(default_factory=list)  # each seed's choice so far
    state: bytes | None = None
    paused: bool = False
    conclusion: dict[str, Any] | None = None  # once complete: baselines, jackknife, device, facts
    model: bytes | None = None  # once complete: the first seed's arrays and every seed's rates
    error: str | None = None
    diverged: bool = False  # the error would come again on any machine

    @property
    def ends_job(self) -> bool:
        return self.paused or self.conclusion is not None or self.error is not None
