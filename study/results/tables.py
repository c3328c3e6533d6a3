"""The ledger as tables: a row for each trial, and a row for each trial, seed and evaluation."""

from collections import defaultdict
from typing import Any

import pandas as pd

from edgenoise.study.results.events import Evaluated, Evolved, read_events
from edgenoise.study.results.ledger import Ledger, Record
from edgenoise.study.tasks.metrics import mean_metrics


def trials_table(ledger: Ledger) -> pd.DataFrame:
    rows = [_trial_row(record, ledger.varied(record)) for record in ledger.trials.values()]
    table = pd.DataFrame(rows, columns=None if rows else ["trial", "status"])
    last = [name for name in ("seconds", "error") if name in table]
    return table[[*table.columns.drop(last), *last]]


def _trial_row(record: Record, values: dict[str, Any]) -> dict[str, Any]:
    means = mean_metrics(row.columns() for row in rows) if (rows := record.end.selected) else {}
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
        "error": record.end.error,
    }


def history_table(ledger: Ledger) -> pd.DataFrame:
    """An evaluation made again after a resume counts once. Under PBT a trial's history is that of
    the weights it ended with, whichever members trained them."""
    histories: dict[int, dict[int, Any]] = defaultdict(dict)
    columns: dict[tuple[str, ...], tuple[str, ...]] = {}
    for event, _ in read_events(ledger.path):
        if isinstance(event, Evaluated):
            flat = [row.columns() for row in event.rows]
            names = columns.setdefault(tuple(flat[0]), tuple(flat[0]))
            histories[event.trial][event.iteration] = names, [tuple(r.values()) for r in flat]
        elif isinstance(event, Evolved):
            histories |= {heir.trial: dict(histories[heir.parent]) for heir in event.members}
    by_columns: dict[tuple[str, ...], list[tuple[float, ...]]] = defaultdict(list)
    for trial, history in histories.items():
        for names, rows in history.values():
            by_columns[names] += [(trial, *row) for row in rows]
    parts = [pd.DataFrame(rows, columns=["trial", *names]) for names, rows in by_columns.items()]
    order = ["trial", "seed", "iteration"]
    return pd.concat(parts or [pd.DataFrame(columns=order)]).sort_values(order, ignore_index=True)
