"""Writes the files that derive from the ledger. Any of them can be deleted and made again."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edgenoise.study.config.keys import nest
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.files import replace_file, replacing
from edgenoise.study.results.folder import SUMMARY_FILE, ResultFolder
from edgenoise.study.results.ledger import FORMAT, Record
from edgenoise.study.results.output import write_table
from edgenoise.study.results.result import Result
from edgenoise.study.results.schedule_files import schedule_table
from edgenoise.study.results.summary import all_standings


def write_tables(result: Result) -> None:
    write_table(result.trials, result.path / "trials.csv")
    write_table(result.history, result.path / "history.parquet")


def write_conclusions(result: Result, datasets: Mapping[str, Dataset]) -> None:
    ledger = result.folder.ledger
    for cell, standings in zip(ledger.launches[-1]["cells"], all_standings(ledger), strict=True):
        if standings:
            _write_model(result.folder, standings.winner, datasets[cell["data"]])
    _write_json(result.path / SUMMARY_FILE, result.summary)


def model_folder(folder: ResultFolder, cell: int) -> Path:
    compares = folder.ledger.launches[-1]["cells"][cell]["axes"]
    return folder.path / "model" / (str(cell) if compares else "")


def _write_model(folder: ResultFolder, winner: Record, dataset: Dataset) -> None:
    path = model_folder(folder, winner.cell)
    with np.load(folder.model_path(winner)) as saved:
        arrays = dict(saved)
    schedule = schedule_table(arrays.pop("rates"), winner.config["seeds"])
    if is_refitted := winner.refit == "complete":
        with np.load(folder.refitted_model_path(winner)) as saved:
            arrays |= {name: saved[name] for name in saved if name != "rates"}
    write_table(schedule, path / "schedule.csv")
    with replacing(path / "weights.npz") as file:
        np.savez(file, allow_pickle=False, **arrays)
    with replacing(path / "graph.npz") as file:
        dataset.without_samples().save(file)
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
