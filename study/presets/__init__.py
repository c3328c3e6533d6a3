"""Ready-made study files. The first line of each is a comment that says what it is for."""

from pathlib import Path


def preset_paths() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in Path(__file__).parent.glob("*.yaml")))
