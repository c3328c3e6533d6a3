"""`train DIR`: from a finished search to the one configuration that won it."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from edgenoise.study.config.keys import Settings
from edgenoise.study.config.loading import Request, Source, read_request
from edgenoise.study.config.resolve import all_fields, applies
from edgenoise.study.config.study import FILE_KEYS
from edgenoise.study.errors import InputError
from edgenoise.study.files import user_path
from edgenoise.study.results.events import LEDGER_FILE
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.saved_models import model_folder
from edgenoise.study.results.standings import standings


def winner_of(folder: ResultFolder, overrides: Settings) -> Settings:
    """The keys that the winner adds to its study. `overrides` pick among compared cells."""
    cells = [
        index
        for index, cell in enumerate(folder.ledger.launches[-1].cells)
        if all(
            overrides.get(key, value) == value
            for key, value in cell.axes.items()
            if key not in FILE_KEYS
        )
    ]
    if len(cells) != 1:
        axes = ", ".join(folder.ledger.launches[-1].cells[0].axes)
        raise InputError(
            f"{folder.path} compares {axes}, and each cell has a winner. Give one cell's values, "
            f"or its model, such as {model_folder(folder, 0)}."
        )
    return cell_winner(folder, cells[0])


def cell_winner(folder: ResultFolder, cell: int) -> Settings:
    if (result := standings(folder.ledger, cell)) is None or not folder.is_concluded():
        raise InputError(f"{folder.path} has no winner yet. Finish it: edgenoise run {folder.path}")
    winner, info = result.winner, folder.ledger.launches[-1].cells[cell]
    settings = winner.config.settings()
    keys = {
        key: settings[key] for key in [*info.axes, *info.bundled, *winner.params] if key in settings
    }
    if winner.control:
        keys |= {"noise.schedule": "constant"} | winner.config.noise.OFF
    elif winner.evolves:
        keys = {k: v for k, v in keys.items() if k != "noise.rate"}
        keys["noise.schedule"] = model_folder(folder, cell) / "schedule.csv"
    return keys


def training_request(source: Source, *overrides: Mapping[str, Any] | None) -> Request:
    """A searched or compared folder, or one cell's model, gives its winner."""
    path = user_path(source) if isinstance(source, str | PathLike) else None
    cell = int(path.name) if path and path.name.isdigit() and path.parent.name == "model" else None
    source = path.parent.parent if path and cell is not None else source
    request = read_request(source, *overrides)
    own = read_request(source)
    if not (own.folder and (own.folder / LEDGER_FILE).is_file() and own.study.varied_keys):
        return request.without_search()
    folder = ResultFolder.existing(own.folder)
    winner = winner_of(folder, request.keys) if cell is None else cell_winner(folder, cell)
    own = own.without_search()
    own.inherited_variants = []
    for layer in (winner, *overrides):
        own.update(layer or {}, Path.cwd())
    # Keys that only the other trials' models read would be refused as having no effect.
    asked = {key for layer in overrides for key in read_request(layer).keys}
    own.keys = {
        k: v
        for k, v in own.keys.items()
        if k in asked or k not in all_fields() or applies(k, own.keys)
    }
    return replace(own.without_search(), resumes=False)
