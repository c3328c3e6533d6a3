"""Writes the files that derive from the ledger. Any of them can be deleted and made again."""

import json
from pathlib import Path

import numpy as np

from edgenoise.study.config.keys import nest
from edgenoise.study.files import replace_file, replacing
from edgenoise.study.results.folder import SUMMARY_FILE, ResultFolder
from edgenoise.study.results.ledger import FORMAT, Record
from edgenoise.study.results.output import write_table
from edgenoise.study.results.schedule_files import schedule_table
from edgenoise.study.results.summary import all_standings, summarise
from edgenoise.study.results.tables import history_table, trials_table


def write_tables(folder: ResultFolder) -> None:
    write_table(trials_table(folder.ledger), folder.path / "trials.csv")
    write_table(history_table(folder.ledger), folder.path / "history.parquet")


def write_conclusions(folder: ResultFolder) -> None:
    for cell, result in enumerate(all_standings(folder.ledger)):
        if result:
            _write_model(folder, result.winner, model_folder(folder, cell))
    _write_json(folder.path / SUMMARY_FILE, summarise(folder.ledger))


def model_folder(folder: ResultFolder, cell: int) -> Path:
    compares = folder.ledger.launches[-1]["cells"][cell]["axes"]
    return folder.path / "model" / (str(cell) if compares else "")


def _write_model(folder: ResultFolder, winner: Record, path: Path) -> None:
    with np.load(folder.model_path(winner)) as saved:
        arrays = dict(saved)
    schedule = schedule_table(arrays.pop("rates"), winner.config["seeds"])
    if is_refitted := winner.refit == "complete":
        with np.load(folder.refitted_model_path(winner)) as saved:
            arrays |= {name: saved[name] for name in saved if name != "rates"}
    write_table(schedule, path / "schedule.csv")
    with replacing(path / "weights.npz") as file:
        np.savez(file, allow_pickle=False, **arrays)
    digest = folder.ledger.launches[-1]["cells"][winner.cell]["data"]
    with replacing(path / "graph.npz") as file:
        folder.dataset(digest).without_samples().save(file)
    description = {
        "format": FORMAT,
        "trial": winner.trial,
        "seed": winner.selected[0]["seed"],
        "iteration": winner.selected[0]["iteration"],
        "refitted": is_refitted,
        "config": nest(winner.config),
    }
    _write_json(path / "model.json", description)


def _write_json(path: Path, document: object) -> None:
    replace_file(path, json.dumps(document, indent=2, allow_nan=False).encode() + b"\n")
