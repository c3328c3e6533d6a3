"""Reading the ledger's file: one JSON event a line. docs/results.md lists the events."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgenoise.study.errors import InputError

LEDGER_FILE = "ledger.jsonl"
Event = dict[str, Any]


def read_events(path: Path, offset: int = 0) -> Iterator[tuple[Event, int]]:
    """Each whole line from `offset` on, with its end. A crash may have left half a line."""
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                return
            offset += len(line)
            try:
                yield json.loads(line), offset
            except ValueError:
                raise InputError(f"{path} is damaged before byte {offset:,}.") from None
