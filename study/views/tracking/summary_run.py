"""From a finished study to the overview of it that W&B gets."""

import json
from typing import Any

import pandas as pd

from edgenoise.study.config.keys import flatten
from edgenoise.study.files import replace_file
from edgenoise.study.views.result import Result
from edgenoise.study.views.tracking.overview import OVERVIEW_FILE, WANDB_FOLDER, Overview, public

LEADERBOARD_ROWS = 10_000  # W&B's limit for a table in a run


def write_overview(result: Result, charts: list[tuple[str, str]]) -> None:
    config: dict[str, Any] = {}
    figures: dict[str, float] = {}
    for index, cell in enumerate(result.findings.cells):
        if answer := cell.answer:
            prefix, winner = f"cell{index}." * bool(cell.axes), answer.winner
            config |= flatten(winner.record.config.settings(), f"{prefix}winner.")
            figures |= flatten({"val": winner.val, "test": winner.test}, prefix)
            figures |= flatten(answer.baselines, f"{prefix}baseline.")
            if answer.noise_effect:
                figures[f"{prefix}noise_effect"] = answer.noise_effect.mean
    ledger = result.folder.ledger
    if any(public(varied) != varied for varied in map(ledger.varied, ledger.trials.values())):
        charts = []  # their labels hold the paths of the user's files
    board = json.loads(_leaderboard(result).map(public).to_json(orient="split"))
    overview = Overview(public(config), figures, board["columns"], board["data"], charts)
    replace_file(result.path / WANDB_FOLDER / OVERVIEW_FILE, json.dumps(overview).encode())


def _leaderboard(result: Result) -> pd.DataFrame:
    """Each cell's complete trials first, best on validation first. Errors can name files."""
    records = sorted(
        result.folder.ledger.trials.values(),
        key=lambda r: (r.cell, r.status != "complete", -r.sign * r.scores.get(r.iteration, 0)),
    )
    table = result.trials.drop(columns="error").set_index("trial", drop=False)
    return table.loc[[record.trial for record in records[:LEADERBOARD_ROWS]]]
