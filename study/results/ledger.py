"""The append-only record of a study, and the state of its trials that follows from it."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from edgenoise.study.config.keys import Settings
from edgenoise.study.config.variants import VARIANT
from edgenoise.study.errors import InputError
from edgenoise.study.results.events import Event, read_events
from edgenoise.study.training.jobs import Row

FORMAT = 1

Status = Literal["running", "complete", "pruned", "failed"]


@dataclass
class Record:
    """One trial, as far as the ledger knows it."""

    trial: int
    cell: int
    phase: Literal["search", "confirm"]
    control: bool  # proposed as the control of its search
    noisy: bool
    goal: Literal["max", "min"]
    params: Settings  # what the search chose
    config: Settings
    evolves: bool = False  # PBT or PB2 sets its rates, starting from the configured one
    source: int | None = None  # the trial whose configuration this one repeats
    replaces: int | None = None  # the failed trial that this one tries again

    status: Status = "running"
    iteration: int = 0
    seconds: float = 0.0
    scores: dict[int, float] = field(default_factory=dict)  # the deciding metric, as selected
    fitness: dict[int, float] = field(default_factory=dict)  # the same, of that very evaluation
    rates: dict[int, float] = field(default_factory=dict)  # under PBT, from each generation on
    parents: dict[int, int] = field(default_factory=dict)  # and whose state it went on from
    checkpoint: tuple[int, int] | None = None  # the trial that saved it, and the iteration
    paused: bool = False
    selected: list[Row] = field(default_factory=list)
    baselines: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    jackknife: dict[str, list[float]] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # about the model, such as its sizes
    device: str | None = None
    error: str | None = None
    may_retry: bool = False  # it failed, and not by diverging
    refit: str | None = None  # "complete" once it is trained on all edges, or why that failed

    @property
    def metric(self) -> str:
        return str(self.config["train.metric"])

    @property
    def sign(self) -> int:
        return 1 if self.goal == "max" else -1

    @property
    def score(self) -> float:
        return self.scores[self.iteration]


def leader(records: Iterable[Record], *, noisy: bool | None = None) -> Record | None:
    """The complete search trial that is best on validation. A tie goes to the earlier one."""
    rivals = [r for r in records if r.phase == "search" and r.status == "complete"]
    rivals = [record for record in rivals if noisy in (None, record.noisy)]
    return max(rivals, key=lambda record: record.sign * record.score, default=None)


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.launches: list[Event] = []
        self.trials: dict[int, Record] = {}
        self.by_cell: dict[int, list[Record]] = defaultdict(list)
        self._length = 0
        self.catch_up()

    def catch_up(self) -> None:
        """Read what the file has gained. It is only ever appended to."""
        for event, end in read_events(self.path, self._length) if self.path.exists() else ():
            self._apply(event)
            self._length = end

    def varied(self, record: Record) -> Settings:
        """A trial's value of each compared or searched key."""
        launch = self.launches[-1]
        known = record.config | {VARIANT: launch["cells"][record.cell]["axes"].get(VARIANT)}
        return {key: known.get(key) for key in launch["varied_keys"]}

    def append(self, kind: str, **fields: Any) -> None:
        line = json.dumps({"event": kind, **fields}, allow_nan=False).encode() + b"\n"
        with self.path.open("ab") as file:
            file.truncate(self._length)  # drops what a crash or a full disk left unfinished
            file.write(line)
            file.flush()
            if kind != "evaluated":  # an evaluation that is lost is simply made again
                os.fsync(file.fileno())
        self._length += len(line)
        self._apply(json.loads(line))

    def _apply(self, event: Event) -> None:
        fields = {name: value for name, value in event.items() if name != "event"}
        match event["event"]:
            case "launched":
                if event["format"] > FORMAT:
                    raise InputError(f"{self.path.parent} needs a newer edgenoise. Upgrade it.")
                self.launches.append(event)
            case "started":
                record = self.trials[event["trial"]] = Record(**fields)
                self.by_cell[record.cell].append(record)
            case "evaluated":
                self._apply_evaluation(self.trials[event["trial"]], event)
            case "saved":
                record = self.trials[event["trial"]]
                record.checkpoint = (record.trial, event["iteration"])
                record.paused = event["paused"]
            case "evolved":
                for heir in event["members"]:
                    record = self.trials[heir["trial"]]
                    record.checkpoint, record.paused = (heir["parent"], event["iteration"]), False
                    record.rates[event["iteration"]] = heir["rate"]
                    record.parents[event["iteration"]] = heir["parent"]
            case "refitted":
                self.trials[event["trial"]].refit = event["outcome"]
            case "finished":
                vars(self.trials[event["trial"]]).update(fields, checkpoint=None, paused=False)

    @staticmethod
    def _apply_evaluation(record: Record, event: Event) -> None:
        record.iteration = event["iteration"]
        record.seconds += event["seconds"]
        record.scores[record.iteration] = event["score"]
        values = [row[f"val_{record.metric}"] for row in event["rows"]]
        record.fitness[record.iteration] = sum(values) / len(values)
