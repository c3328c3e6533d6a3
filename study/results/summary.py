"""`summary.json`: each cell's winner with its figures, and the differences that matter."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from edgenoise.study.config.keys import nest
from edgenoise.study.results.ledger import FORMAT, Ledger, Record
from edgenoise.study.results.standings import Standings, standings
from edgenoise.study.results.statistics import holm, over_seeds, over_seeds_and_items
from edgenoise.study.training.metrics import Metrics, mean_metrics

Summary = dict[str, Any]


def summarise(ledger: Ledger) -> Summary:
    launch = ledger.launches[-1]
    devices = sorted({record.device for record in ledger.trials.values() if record.device})
    provenance = launch["provenance"] | {"device": ", ".join(devices)}
    ranked = all_standings(ledger)
    cells = [_cell(ledger, index, result, provenance) for index, result in enumerate(ranked)]
    head = {"format": FORMAT, "name": launch["name"], "launch": len(ledger.launches)}
    if not launch["cells"][0]["axes"]:
        return head | cells[0]
    cells = [{"axes": plan["axes"]} | c for plan, c in zip(launch["cells"], cells, strict=True)]
    comparisons = _comparisons(ledger, ranked)
    return head | {"cells": cells, "comparisons": comparisons, "provenance": provenance}


def all_standings(ledger: Ledger) -> list[Standings | None]:
    launch = ledger.launches[-1]
    seeds, cells = launch["confirmation_seeds"], enumerate(launch["cells"])
    return [
        standings(ledger.by_cell[index], seeds, [*cell["axes"], *cell.get("bundled", ())])
        for index, cell in cells
    ]


def per_seed(record: Record, part: str) -> list[Metrics]:
    """The `val` or `test` metrics of each seed's selected evaluation."""
    prefix = f"{part}_"
    return [
        {name.removeprefix(prefix): value for name, value in row.items() if name.startswith(prefix)}
        for row in record.selected
    ]


def _cell(ledger: Ledger, index: int, result: Standings | None, provenance: Summary) -> Summary:
    launch = ledger.launches[-1]
    data = launch["datasets"][launch["cells"][index]["data"]]
    summary = {
        "data": data,
        "trials": dict(Counter(record.status for record in ledger.by_cell[index])),
        "provenance": provenance | {"data_hash": data["hash"]},
    }
    if result is None:
        return summary | {"config": None}
    winner = result.winner
    summary |= _figures(winner) | {
        "metric": winner.metric,
        "goal": winner.goal,
        "confirmed": winner.phase == "confirm",
        "model": winner.facts,
        "refit": winner.refit,
        "baselines": {name: mean_metrics(rows) for name, rows in winner.baselines.items()},
        "over_baselines": {name: _difference(winner, winner, name) for name in winner.baselines},
    }
    if result.noisy and result.control:
        summary |= {"noisy": _figures(result.noisy), "control": _figures(result.control)}
        summary["noise_effect"] = _difference(result.noisy, result.control)
    return summary


def _figures(record: Record) -> Summary:
    tests = per_seed(record, "test")
    return {
        "trial": record.trial,
        "search_trial": record.trial if record.source is None else record.source,
        "params": record.params,
        "evolved": record.evolves,
        "config": nest(record.config),
        "val": mean_metrics(per_seed(record, "val")),
        "test": mean_metrics(tests),
        "test_intervals": {m: over_seeds([row[m] for row in tests]).interval for m in tests[0]},
    }


def _difference(record: Record, other: Record, baseline: str | None = None) -> Summary:
    """The deciding metric on test: `record`'s model less `other`'s model or baseline."""
    theirs = other.baselines[baseline] if baseline else per_seed(other, "test")
    pairs = zip(per_seed(record, "test"), theirs, strict=True)
    differences = [ours[record.metric] - rival[record.metric] for ours, rival in pairs]
    estimate = wide = over_seeds(differences)
    if record.jackknife and other.jackknife:
        folds = np.subtract(record.jackknife["model"], other.jackknife[baseline or "model"])
        wide = over_seeds_and_items(differences, folds)
    # Resampled splits give each seed its own test items, so the seeds' spread covers those too.
    covers_items = record.config["split.resample"] or (record.jackknife and other.jackknife)
    return {
        "mean": estimate.mean,
        "over_seeds": estimate.interval,
        "over_seeds_and_test": wide.interval if covers_items else None,
        "p": wide.p,
    }


def _comparisons(ledger: Ledger, ranked: list[Standings | None]) -> list[Summary]:
    """Each cell against the first that has the same data, splits and seeds."""
    groups: dict[str, list[Record]] = defaultdict(list)
    for plan, result in zip(ledger.launches[-1]["cells"], ranked, strict=True):
        if result:
            config = result.winner.config
            shared = [v for k, v in config.items() if k.startswith(("split.", "seeds"))]
            groups[repr([plan["data"], result.winner.metric, shared])].append(result.winner)
    comparisons = [
        {"cell": record.cell, "against": reference.cell} | _difference(record, reference)
        for reference, *others in groups.values()
        for record in others
    ]
    tested = [comparison for comparison in comparisons if comparison["p"] is not None]
    for comparison, adjusted in zip(tested, holm([c["p"] for c in tested]), strict=True):
        comparison["p_holm"] = adjusted
    return comparisons
