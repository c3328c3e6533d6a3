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
from edgenoise.study.errors import InputError
from edgenoise.study.files import replacing, write_json
from edgenoise.study.results.events import FORMAT, LEDGER_FILE, is_ledger
from edgenoise.study.results.folder import ResultFolder, reading_stored
from edgenoise.study.results.ledger import Record
from edgenoise.study.results.migrations import migrated_arrays
from edgenoise.study.results.output import write_table
from edgenoise.study.tasks import TASKS
from edgenoise.study.tasks.task import SavedModel

DESCRIPTION_FILE, WEIGHTS_FILE, GRAPH_FILE = "model.json", "weights.npz", "graph.npz"
SCHEDULE_TABLE = "schedule.csv"
MODEL_ENTRIES = (DESCRIPTION_FILE, WEIGHTS_FILE, GRAPH_FILE, SCHEDULE_TABLE)
REMEDY = "`edgenoise run` on the result folder writes it again."


def model_folder(folder: ResultFolder, cell: int) -> Path:
    compares = folder.ledger.launches[-1].cells[cell].axes
    return folder.path / "model" / (str(cell) if compares else "")


def holds_model(folder: ResultFolder, winner: Record) -> bool:
    """Whether `model/` has this trial's, undamaged."""
    path = model_folder(folder, winner.cell)
    try:
        open_model(path)
    except InputError:
        return False
    described = json.loads((path / DESCRIPTION_FILE).read_bytes())
    expected = {"trial": winner.trial, "refitted": winner.refit == "complete"}
    return {name: described.get(name, False) for name in expected} == expected


def write_model(folder: ResultFolder, winner: Record, dataset: Dataset) -> None:
    if folder.lost_models(winner) and holds_model(folder, winner):
        return  # the checkpoints were cleared away
    path, settings = model_folder(folder, winner.cell), winner.config.settings()
    with np.load(folder.model_path(winner)) as saved:
        arrays = migrated_arrays(saved, settings)
    schedule = schedule_table(arrays.pop("rates"), winner.config.seeds)
    if is_refitted := winner.refit == "complete":
        with np.load(folder.refitted_model_path(winner)) as saved:
            arrays |= {name: saved[name] for name in saved if name != "rates"}
    write_table(schedule, path / SCHEDULE_TABLE)
    with replacing(path / WEIGHTS_FILE) as file:
        np.savez(file, allow_pickle=False, **arrays)
    with replacing(path / GRAPH_FILE) as file:
        dataset.for_saved_model().save(file)
    description = {
        "format": FORMAT,
        "trial": winner.trial,
        "seed": winner.end.selected[0].seed,
        "iteration": winner.end.selected[0].iteration,
        "refitted": is_refitted,
        "config": nest(settings),
    }
    write_json(path / DESCRIPTION_FILE, description)


def open_model(given: Path) -> SavedModel:
    """From a result folder, or from its `model` folder."""
    path = next((p for p in (given / "model", given) if (p / DESCRIPTION_FILE).is_file()), None)
    if path is None:
        if cells := sorted((given / "model").glob(f"*/{DESCRIPTION_FILE}")):
            raise InputError(
                f"{given} compares cells. Give one's model, such as {cells[0].parent}."
            )
        if is_ledger(given / LEDGER_FILE):
            raise InputError(
                f"{given} holds no model: model/{DESCRIPTION_FILE} is missing. To "
                "finish the study, "
                f"or write its model again: edgenoise run {given}"
            )
        raise InputError(f"{given} holds no model. Give the --out of a study that has finished.")
    with reading_stored(path / DESCRIPTION_FILE, REMEDY):
        description = json.loads((path / DESCRIPTION_FILE).read_bytes())
        settings = flatten(description["config"])
        config = None if description["format"] > FORMAT else resolve(settings)
    if config is None:
        raise InputError(f"{given} needs a newer edgenoise. Upgrade it.")
    with reading_stored(path / GRAPH_FILE, REMEDY):
        graph = TASKS[config.TASK].DATA.load(path / GRAPH_FILE)
    with reading_stored(path / WEIGHTS_FILE, REMEDY), np.load(path / WEIGHTS_FILE) as saved:
        return SavedModel(config, graph, migrated_arrays(saved, settings))


def schedule_table(rates: Array, seeds: Sequence[int]) -> pd.DataFrame:
    """From (iterations, seeds)."""
    table = pd.DataFrame(rates, columns=[f"seed_{seed}" for seed in seeds])
    table.insert(0, "iteration", range(1, len(table) + 1))
    return table
