"""Each cell's winner with its figures, and the differences that matter."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from edgenoise.study.config.keys import Settings
from edgenoise.study.results.events import DataInfo, Provenance, Status
from edgenoise.study.results.ledger import Ledger, Record
from edgenoise.study.results.standings import Standings, standings
from edgenoise.study.results.statistics import holm, over_seeds, over_seeds_and_items
from edgenoise.study.tasks.metrics import METRICS, mean_metrics

Interval = tuple[float, float] | None


@dataclass(frozen=True)
class Difference:
    """In the deciding metric, on the test set."""

    mean: float
    over_seeds: Interval
    over_seeds_and_test: Interval
    p: float | None


@dataclass(frozen=True)
class Comparison:
    cell: int
    against: int
    metric: str
    difference: Difference
    p_holm: float | None


class Arm:
    """The figures of one trial that stands for its cell."""

    def __init__(self, record: Record) -> None:
        self.record, rows = record, record.end.selected
        self.search_trial = record.trial if record.source is None else record.source
        self.val, self.test = mean_metrics(r.val for r in rows), mean_metrics(r.test for r in rows)
        folds = {m: each for m, each in record.end.folds.items() if METRICS[m].is_over_nodes}
        self.intervals = {
            m: over_seeds_and_items([r.test[m] for r in rows], folds.get(m, ())).interval
            for m in self.test
        }


class Answer:
    """What a cell found, once one of its trials has completed."""

    def __init__(self, result: Standings) -> None:
        winner, noisy, control = result
        self.winner, self.metric = Arm(winner), winner.metric
        self.baselines = {name: mean_metrics(rows) for name, rows in winner.end.baselines.items()}
        self.over_baselines = {
            name: _difference(winner, winner, name)
            for name, metrics in self.baselines.items()
            if self.metric in metrics
        }
        self.arms = (Arm(noisy), Arm(control)) if noisy and control else None
        self.noise_effect = _difference(noisy, control) if noisy and control else None


@dataclass(frozen=True)
class CellSummary:
    axes: Settings
    data: DataInfo
    trials: Counter[Status]
    answer: Answer | None


@dataclass(frozen=True)
class Summary:
    name: str
    launches: int
    cells: list[CellSummary]
    comparisons: list[Comparison]
    provenance: list[Provenance]  # of the launches that trained something, the latest last
    devices: list[str]
    failures: Counter[str]  # by cause, of the trials that were not started again
    trials: int  # also without those that were


def summarise(ledger: Ledger) -> Summary:
    launch, records = ledger.launches[-1], ledger.trials.values()
    cells = [
        CellSummary(
            cell.axes,
            launch.datasets[cell.data],
            Counter(record.status for record in ledger.by_cell[index]),
            Answer(result) if (result := standings(ledger, index)) else None,
        )
        for index, cell in enumerate(launch.cells)
    ]
    trained = {id(record.launch) for record in records} or {id(launch)}
    provenance = [each.provenance for each in ledger.launches if id(each) in trained]
    devices = sorted({record.end.device for record in records if record.end.device})
    replaced = {record.replaces for record in records}
    standing = [record for record in records if record.trial not in replaced]
    failures = Counter(record.end.error for record in standing if record.end.error)
    return Summary(
        launch.name,
        len(ledger.launches),
        cells,
        _comparisons(cells),
        provenance,
        devices,
        failures,
        len(standing),
    )


def _difference(record: Record, other: Record, baseline: str | None = None) -> Difference:
    """`record`'s model less `other`'s model or baseline."""
    ours, theirs = record.end, other.end
    rivals = theirs.baselines[baseline] if baseline else [row.test for row in theirs.selected]
    pairs = zip(ours.selected, rivals, strict=True)
    differences = [row.test[record.metric] - rival[record.metric] for row, rival in pairs]
    estimate = wide = over_seeds(differences)
    if has_folds := "model" in ours.jackknife and (baseline or "model") in theirs.jackknife:
        folds = np.subtract(ours.jackknife["model"], theirs.jackknife[baseline or "model"])
        wide = over_seeds_and_items(differences, folds)
    # Resampled splits give each seed its own test items, so the seeds' spread covers those too.
    covers_items = record.config.split.resample or has_folds
    return Difference(
        estimate.mean, estimate.interval, wide.interval if covers_items else None, wide.p
    )


def _comparisons(cells: list[CellSummary]) -> list[Comparison]:
    """Each cell against the first that has the same data, splits and seeds."""
    groups: dict[object, list[Record]] = defaultdict(list)
    for cell in cells:
        if cell.answer:
            winner = cell.answer.winner.record
            groups[cell.data.hash, winner.metric, winner.config.split, winner.config.seeds].append(
                winner
            )
    pairs = [(other, first) for first, *others in groups.values() for other in others]
    differences = [_difference(*pair) for pair in pairs]
    adjusted = iter(holm([each.p for each in differences if each.p is not None]))
    return [
        Comparison(
            other.cell, first.cell, first.metric, each, None if each.p is None else next(adjusted)
        )
        for (other, first), each in zip(pairs, differences, strict=True)
    ]
