"""The ledger as tables: a row for each trial, and a row for each trial, seed and evaluation."""

from collections import defaultdict
from typing import Any

import pandas as pd

from edgenoise.study.results.events import read_events
from edgenoise.study.results.ledger import Ledger, Record
from edgenoise.study.training.metrics import mean_metrics


def trials_table(ledger: Ledger) -> pd.DataFrame:
    rows = [_trial_row(record, ledger.varied(record)) for record in ledger.trials.values()]
    table = pd.DataFrame(rows, columns=None if rows else ["trial", "status"])
    last = [name for name in ("seconds", "error") if name in table]
    return table[[*table.columns.drop(last), *last]]


def _trial_row(record: Record, values: dict[str, Any]) -> dict[str, Any]:
    means = mean_metrics(record.selected) if record.selected else {}
    return {
        "trial": record.trial,
        "status": record.status,
        "phase": record.phase,
        "control": record.control,
        "cell": record.cell,
        **{key: str(value) if isinstance(value, list) else value for key, value in values.items()},
        "iterations": record.iteration,
        **{name: value for name, value in means.items() if name.startswith(("val_", "test_"))},
        "seconds": round(record.seconds, 3),
        "error": record.error,
    }


def history_table(ledger: Ledger) -> pd.DataFrame:
    """An evaluation made again after a resume counts once. Under PBT a trial's history is that of
    the weights it ended with, whichever members trained them."""
    histories: dict[int, dict[int, Any]] = defaultdict(dict)
    columns: dict[tuple[str, ...], tuple[str, ...]] = {}
    for event, _ in read_events(ledger.path):
        if event["event"] == "evaluated":
            names = columns.setdefault(tuple(event["rows"][0]), tuple(event["rows"][0]))
            rows = [tuple(row.values()) for row in event["rows"]]
            histories[event["trial"]][event["iteration"]] = names, rows
        elif event["event"] == "evolved":
            histories |= {m["trial"]: dict(histories[m["parent"]]) for m in event["members"]}
    by_columns: dict[tuple[str, ...], list[tuple[float, ...]]] = defaultdict(list)
    for trial, history in histories.items():
        for names, rows in history.values():
            by_columns[names] += [(trial, *row) for row in rows]
    parts = [pd.DataFrame(rows, columns=["trial", *names]) for names, rows in by_columns.items()]
    order = ["trial", "seed", "iteration"]
    return pd.concat(parts or [pd.DataFrame(columns=order)]).sort_values(order, ignore_index=True)
