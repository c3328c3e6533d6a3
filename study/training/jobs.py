"""What a search asks of a worker, and what it hears back. Free of PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.tasks.metrics import Metrics


@dataclass(frozen=True)
class Row:
    """One seed's figures at one evaluation."""

    seed: int
    iteration: int
    noise_rate: float  # the mean since the evaluation before
    loss: float
    val: Metrics
    test: Metrics

    def columns(self) -> dict[str, float]:
        """Flat, as the ledger and the tables have it."""
        flat = {k: v for k, v in vars(self).items() if k not in ("val", "test")}
        flat |= {f"val_{name}": value for name, value in self.val.items()}
        return flat | {f"test_{name}": value for name, value in self.test.items()}

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> Self:
        val, test = (
            {k.removeprefix(part): v for k, v in columns.items() if k.startswith(part)}
            for part in ("val_", "test_")
        )
        own = {name: columns[name] for name in ("seed", "iteration", "noise_rate", "loss")}
        return cls(**own, val=val, test=test)


class Evaluation(NamedTuple):
    iteration: int
    score: float  # the deciding metric's mean over each seed's selected evaluation
    rows: list[Row]  # of the seeds that have not stopped


@dataclass(frozen=True)
class Conclusion:
    """What is known of a trial once it is complete."""

    device: str
    model_sizes: dict[str, Any]
    baselines: dict[str, list[Metrics]] = field(default_factory=dict)  # each seed's, on test
    jackknife: dict[str, list[float]] = field(default_factory=dict)  # the model's and baselines'
    folds: dict[str, list[float]] = field(default_factory=dict)  # the model's, in each metric
    notes: list[str] = field(default_factory=list)
    out_of_time: bool = False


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
    traced: bool = False  # its test curve may be drawn, so the deciding metric is in each row
    keeps_model: bool = False  # its model may be saved as it is, so it is made ready for use
    refits: bytes | None = None  # a model to train again, on the held-out items too
    seconds: float | None = None  # after this long it ends where it is


@dataclass
class Report:
    """What happened since the last report."""

    iteration: int = 0
    seconds: float = 0.0
    evaluations: list[Evaluation] = field(default_factory=list)
    selected: list[Row] = field(default_factory=list)  # each seed's choice so far
    state: bytes | None = None
    paused: bool = False
    conclusion: Conclusion | None = None
    model: bytes | None = None  # once complete: the first seed's arrays and every seed's rates
    error: str | None = None
    diverged: bool = False  # the error would come again on any machine

    @property
    def ends_job(self) -> bool:
        return self.paused or self.conclusion is not None or self.error is not None
