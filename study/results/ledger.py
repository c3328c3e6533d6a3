"""The append-only record of a study, and the state of its trials that follows from it."""

import os
from collections import defaultdict
from pathlib import Path

from edgenoise.study.config.keys import Settings
from edgenoise.study.config.study import VARIANT
from edgenoise.study.results.events import (
    Evaluated,
    Event,
    Evolved,
    Finished,
    Launched,
    Refitted,
    Saved,
    Started,
    Status,
    damaged_line,
    event_line,
    read_events,
)
from edgenoise.study.tasks.metrics import METRICS
from edgenoise.study.training.jobs import Row


class Record:
    """One trial, as far as the ledger knows it. `Started` describes the first fields."""

    def __init__(self, start: Started, launch: Launched) -> None:
        self.trial, self.cell, self.phase = start.trial, start.cell, start.phase
        self.config, self.params, self.goal = start.config, start.params, start.goal
        self.control, self.noisy, self.evolves = start.control, start.noisy, start.evolves
        self.source, self.replaces = start.source, start.replaces
        self.launch = launch  # the last one that trained it
        self.end = Finished(trial=start.trial, status="running")
        self.iteration, self.seconds = 0, 0.0
        self.scores: dict[int, float] = {}  # the deciding metric, as selected
        self.fitness: dict[int, float] = {}  # the same, of that very evaluation
        self.rates: dict[int, float] = {}  # under PBT, from each generation on
        self.parents: dict[int, int] = {}  # and whose state it went on from
        self.checkpoint: tuple[int, int] | None = None  # the trial that saved it, and the iteration
        self.paused = False
        self.refit: str | None = None  # "complete" once trained on all edges, or why that failed

    @property
    def status(self) -> Status:
        return self.end.status

    @property
    def metric(self) -> str:
        return self.config.train.metric

    @property
    def sign(self) -> int:
        return self.config.train.SIGN

    @property
    def score(self) -> float:
        return self.scores[self.iteration]


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.launches: list[Launched] = []
        self.trials: dict[int, Record] = {}
        self.by_cell: dict[int, list[Record]] = defaultdict(list)
        self._length = 0
        self.catch_up()

    def catch_up(self) -> None:
        """Read what the file has gained. It is only ever appended to."""
        for event, end in read_events(self.path, self._length) if self.path.exists() else ():
            if not self._can_follow(event):
                raise damaged_line(self.path, end)
            self._apply(event)
            self._length = end

    def varied(self, record: Record) -> Settings:
        """A trial's value of each compared or searched key."""
        launch = self.launches[-1]
        known = record.config.settings() | {VARIANT: launch.cells[record.cell].axes.get(VARIANT)}
        return {key: known.get(key) for key in launch.varied_keys}

    def append(self, event: Event) -> None:
        line = event_line(event)
        with self.path.open("ab") as file:
            file.truncate(self._length)  # drops what a crash or a full disk left unfinished
            file.write(line)
            file.flush()
            if not isinstance(event, Evaluated):  # an evaluation that is lost is simply made again
                os.fsync(file.fileno())
        self._length += len(line)
        self._apply(event)

    def _can_follow(self, event: Event) -> bool:
        """False if a line before it is lost or repeated, or it has lost what the views need."""
        match event:
            case Launched():
                return True
            case Started():
                cells = range(len(self.launches[-1].cells) if self.launches else 0)
                earlier = {event.source, event.replaces} - {None} <= self.trials.keys()
                return event.trial == len(self.trials) and event.cell in cells and earlier
            case Evolved():
                return all(
                    {heir.trial, heir.parent} <= self.trials.keys() for heir in event.members
                )
            case _ if event.trial not in self.trials:
                return False
            case Evaluated():
                return (
                    _are_alike(event.rows) and self.trials[event.trial].metric in event.rows[0].val
                )
            case Finished() if event.status == "complete":
                return _is_whole(event, self.trials[event.trial])
        return True

    def _apply(self, event: Event) -> None:
        match event:
            case Launched():
                self.launches.append(event)
            case Started():
                record = self.trials[event.trial] = Record(event, self.launches[-1])
                self.by_cell[record.cell].append(record)
            case Evaluated():
                record = self.trials[event.trial]
                record.iteration, record.launch = event.iteration, self.launches[-1]
                record.seconds += event.seconds
                record.scores[event.iteration] = event.score
                values = [row.val[record.metric] for row in event.rows]
                record.fitness[event.iteration] = sum(values) / len(values)
            case Saved():
                record = self.trials[event.trial]
                record.checkpoint, record.paused = (event.trial, event.iteration), event.paused
            case Evolved():
                for heir in event.members:
                    record = self.trials[heir.trial]
                    record.checkpoint, record.paused = (heir.parent, event.iteration), False
                    record.rates[event.iteration] = heir.rate
                    record.parents[event.iteration] = heir.parent
            case Finished():
                record = self.trials[event.trial]
                record.end, record.checkpoint, record.paused = event, None, False
            case Refitted():
                self.trials[event.trial].refit = event.outcome


def _are_alike(rows: list[Row]) -> bool:
    return len({(frozenset(row.val), frozenset(row.test)) for row in rows}) == 1


def _is_whole(end: Finished, record: Record) -> bool:
    """Whether it has the same known metrics for each seed, of the model and of each baseline."""
    rows, seeds = end.selected, len(record.config.seeds)
    if not (record.scores and len(rows) == seeds and _are_alike(rows)):
        return False
    val, test, rivals = rows[0].val, rows[0].test, end.baselines.values()
    return (
        record.metric in val.keys() & test.keys()
        and all(len(each) == seeds and len(set(map(frozenset, each))) == 1 for each in rivals)
        and {*val, *test, *end.folds}.union(*(each[0] for each in rivals)) <= METRICS.keys()
    )
