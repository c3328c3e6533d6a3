"""A model's folder. It holds JSON and plain arrays, so opening it runs no code."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.keys import flatten, nest
from edgenoise.study.config.resolve import resolve
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.data.readers.sources import reading
from edgenoise.study.errors import InputError
from edgenoise.study.files import replacing, write_json
from edgenoise.study.results.events import FORMAT
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.ledger import Record
from edgenoise.study.results.migrations import migrated_arrays
from edgenoise.study.results.output import write_table
from edgenoise.study.tasks import TASKS
from edgenoise.study.tasks.task import SavedModel


def model_folder(folder: ResultFolder, cell: int) -> Path:
    compares = folder.ledger.launches[-1].cells[cell].axes
    return folder.path / "model" / (str(cell) if compares else "")


def write_model(folder: ResultFolder, winner: Record, dataset: Dataset) -> None:
    path, settings = model_folder(folder, winner.cell), winner.config.settings()
    with np.load(folder.model_path(winner)) as saved:
        arrays = migrated_arrays(saved, settings)
    schedule = schedule_table(arrays.pop("rates"), winner.config.seeds)
    if is_refitted := winner.refit == "complete":
        with np.load(folder.refitted_model_path(winner)) as saved:
            arrays |= {name: saved[name] for name in saved if name != "rates"}
    write_table(schedule, path / "schedule.csv")
    with replacing(path / "weights.npz") as file:
        np.savez(file, allow_pickle=False, **arrays)
    with replacing(path / "graph.npz") as file:
        dataset.for_saved_model().save(file)
    description = {
        "format": FORMAT,
        "trial": winner.trial,
        "seed": winner.end.selected[0].seed,
        "iteration": winner.end.selected[0].iteration,
        "refitted": is_refitted,
        "config": nest(settings),
    }
    write_json(path / "model.json", description)


def open_model(given: Path) -> SavedModel:
    """From a result folder, or from its `model` folder."""
    path = next((p for p in (given / "model", given) if (p / "model.json").is_file()), None)
    if path is None:
        if cells := sorted((given / "model").glob("*/model.json")):
            raise InputError(
                f"{given} compares cells. Give one's model, such as {cells[0].parent}."
            )
        raise InputError(f"{given} holds no model. Give the --out of a study that has finished.")
    with reading(path / "model.json"):
        description = json.loads((path / "model.json").read_bytes())
        version, settings = description["format"], flatten(description["config"])
    if version > FORMAT:
        raise InputError(f"{given} needs a newer edgenoise. Upgrade it.")
    config = resolve(settings)
    with reading(path / "graph.npz"):
        graph = TASKS[config.TASK].DATA.load(path / "graph.npz")
    with reading(path / "weights.npz"), np.load(path / "weights.npz") as saved:
        return SavedModel(config, graph, migrated_arrays(saved, settings))


def schedule_table(rates: Array, seeds: Sequence[int]) -> pd.DataFrame:
    """From (iterations, seeds)."""
    table = pd.DataFrame(rates, columns=[f"seed_{seed}" for seed in seeds])
    table.insert(0, "iteration", range(1, len(table) + 1))
    return table
