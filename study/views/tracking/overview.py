"""What a study's summary run holds. The study writes it to a file, for the publisher to read."""

from pathlib import Path
from typing import Any, NamedTuple

WANDB_FOLDER, OVERVIEW_FILE = "wandb", "overview.json"


class Overview(NamedTuple):
    config: dict[str, Any]  # the winner's, or each cell's winner's under its number
    figures: dict[str, float]
    columns: list[str | int]  # of the leaderboard
    rows: list[Any]
    charts: list[tuple[str, str]]  # each one's title, and its image as a data URL


def public(value: Any) -> Any:
    """Of a user's files, only the names leave the machine."""
    if isinstance(value, dict):
        return {key: public(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(public, value))
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
