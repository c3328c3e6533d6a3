"""The ledger's events, one JSON object a line. docs/results.md describes them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from edgenoise.study.config.keys import Settings
from edgenoise.study.config.resolve import resolve
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.errors import InputError
from edgenoise.study.results.migrations import migrated_settings
from edgenoise.study.tasks.metrics import Metrics
from edgenoise.study.training.jobs import Row

LEDGER_FILE = "ledger.jsonl"
FORMAT = 2
LAUNCH_START = b'{"event": "launched", "format": '  # how a launch, and so a ledger, begins

Status = Literal["running", "complete", "pruned", "failed"]
Goal = Literal["max", "min"]


def _row_from(columns: dict[str, Any]) -> Row:
    if not set(map(type, columns.values())) <= {int, float}:
        raise ValueError("a row holds only numbers")
    return Row.from_columns(columns)


# In the file, rows and configurations are flat.
StoredRow = Annotated[
    Row,
    PlainValidator(lambda row: row if isinstance(row, Row) else _row_from(row)),
    PlainSerializer(Row.columns),
]
StoredConfig = Annotated[
    TrialConfig,
    PlainValidator(
        lambda given: given if isinstance(given, TrialConfig) else resolve(migrated_settings(given))
    ),
    PlainSerializer(TrialConfig.settings),
]


class DataInfo(BaseModel):
    nodes: int
    edges: int
    features: int | None = None
    sources: int | None = None  # of a two-sided graph's nodes
    directed: bool | None = None
    samples: int | None = None
    channels: int | None = None
    hash: str
    notes: list[str]

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls.model_validate(
            dataset.counts() | {"hash": dataset.digest, "notes": dataset.notes}
        )


class CellInfo(BaseModel):
    axes: Settings
    bundled: list[str] = Field(default_factory=list)  # the keys that its variant sets
    data: str


class Provenance(BaseModel):
    versions: dict[str, str]
    platform: str
    time: str


class Launched(BaseModel):
    event: Literal["launched"] = "launched"
    format: int = FORMAT
    name: str
    study_id: str
    identity: Settings
    study_file: str | None = None
    sources: dict[str, str]  # from each `data` section to its data set's digest
    datasets: dict[str, DataInfo]
    cells: list[CellInfo]
    varied_keys: list[str]
    confirmation_seeds: list[int]
    provenance: Provenance

    @model_validator(mode="after")
    def _names_its_data(self) -> Self:
        used = {*self.sources.values(), *(cell.data for cell in self.cells)}
        if used != set(self.datasets) or not all(map(json.loads, self.sources)):
            raise ValueError("the cells' data is not the launch's")
        return self


class Started(BaseModel):
    event: Literal["started"] = "started"
    trial: int
    cell: int
    phase: Literal["search", "confirm"]
    control: bool  # proposed as the control of its search
    noisy: bool
    goal: Goal
    params: Settings  # what the search chose
    config: StoredConfig
    evolves: bool = False  # PBT or PB2 sets its rates, starting from the configured one
    source: int | None = None  # the trial whose configuration this one repeats
    replaces: int | None = None  # the failed trial that this one tries again


class Evaluated(BaseModel):
    event: Literal["evaluated"] = "evaluated"
    trial: int
    seconds: float
    iteration: int
    score: float
    rows: list[StoredRow]


class Saved(BaseModel):
    event: Literal["saved"] = "saved"
    trial: int
    iteration: int
    paused: bool


class Heir(BaseModel):
    trial: int
    parent: int  # whose state it goes on from
    rate: float


class Evolved(BaseModel):
    event: Literal["evolved"] = "evolved"
    iteration: int
    members: list[Heir]


class Finished(BaseModel):
    event: Literal["finished"] = "finished"
    trial: int
    status: Status
    selected: list[StoredRow] = Field(default_factory=list)
    baselines: dict[str, list[Metrics]] = Field(default_factory=dict)
    jackknife: dict[str, list[float]] = Field(default_factory=dict)
    model_sizes: dict[str, Any] = Field(
        default={}, validation_alias=AliasChoices("model_sizes", "facts")
    )
    folds: dict[str, list[float]] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)
    out_of_time: bool = False
    device: str | None = None
    error: str | None = None
    may_retry: bool = False  # it failed, and not by diverging


class Refitted(BaseModel):
    event: Literal["refitted"] = "refitted"
    trial: int
    outcome: str  # "complete", or why it failed


Event = Launched | Started | Evaluated | Saved | Evolved | Finished | Refitted
_EVENTS: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])


def event_line(event: Event) -> bytes:
    return json.dumps(event.model_dump(), allow_nan=False).encode() + b"\n"


def read_events(path: Path, offset: int = 0) -> Iterator[tuple[Event, int]]:
    """Each whole line from `offset` on, with its end. A crash may have left half a line."""
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                return
            offset += len(line)
            try:
                fields = json.loads(line)
                is_newer = fields.get("format", FORMAT) > FORMAT
                event = None if is_newer else _EVENTS.validate_python(fields)
            except (ValueError, KeyError, TypeError, AttributeError):
                raise damaged_line(path, offset) from None
            if event is None:
                raise InputError(f"{path.parent} needs a newer edgenoise. Upgrade it.")
            yield event, offset


def damaged_line(path: Path, end: int) -> InputError:
    with path.open("rb") as file:
        line = file.read(end).count(b"\n")
    return InputError(
        f"{path} is damaged at line {line:,}. Restore it from a copy, or delete that line and all "
        "after it, and run the study again to make up for them."
    )


def is_ledger(path: Path) -> bool:
    """Whether a study wrote this file, and not another program that uses the name.

    The data that a study stores beside it vouches for one whose start is damaged or not written.
    """
    try:
        with path.open("rb") as file:
            start = file.read(len(LAUNCH_START))
    except OSError:
        return False
    return start == LAUNCH_START or any(path.parent.glob(f"data/{'[0-9a-f]' * 16}.npz"))


def launches_in(path: Path) -> Iterator[Launched]:
    """Those that can be read, in a fraction of the time that all events take."""
    with suppress(OSError), path.open("rb") as file:
        for line in file:
            if line.startswith(LAUNCH_START):
                with suppress(ValueError):
                    yield Launched.model_validate_json(line)
