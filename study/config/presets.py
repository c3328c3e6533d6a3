"""Ready-made study files. The first line of each is a comment that says what it is for."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "presets"


def preset_paths() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in FOLDER.glob("*.yaml")))
