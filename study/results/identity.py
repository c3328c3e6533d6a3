"""What must be the same for a result folder to be resumed. Data is compared by content."""

import hashlib
import json
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from edgenoise.study.config.keys import Settings, flatten
from edgenoise.study.config.launch import DEFAULT_TRIALS, Search
from edgenoise.study.config.resolve import all_fields
from edgenoise.study.config.study import COMPARE, FILE_KEYS, SPACE, VARIANT, Study
from edgenoise.study.errors import InputError
from edgenoise.study.results.events import LEDGER_FILE, Launched, read_events
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.migrations import migrated_settings

RESULTS = Path("results")


def identity_of(study: Study, contents: Settings) -> Settings:
    """`contents` has digests of what the keys only name, such as data and the user's code."""
    identity: Settings = {
        COMPARE + key: len(values) if key in FILE_KEYS else values
        for key, values in study.compare.items()
    }
    if study.variants:
        identity[COMPARE + VARIANT] = [
            {"name": name} | {k: v for k, v in keys.items() if k not in FILE_KEYS}
            for name, keys in study.variants.items()
        ]
    identity |= {SPACE + k: d.model_dump(exclude_defaults=True) for k, d in study.space.items()}
    identity |= flatten(
        {"search": study.search.model_dump(exclude={"trials", "minutes", "confirm", "refit"})}
    )
    identity["the order of compare"] = list(study.compare)  # it numbers the cells
    if study.search.evolves:  # members evolve together, so none can join later
        identity["search.trials"] = study.search.trials or DEFAULT_TRIALS
    values: dict[str, dict[str, Any]] = defaultdict(dict)
    for config in (config for cell in study.cells for config in cell.corners):
        for key, value in config.settings().items():
            if not key.startswith("data."):
                values[key][repr(value)] = value
    for key, distinct in values.items():
        ordered = [distinct[text] for text in sorted(distinct)]
        identity[key] = ordered if len(ordered) > 1 else ordered[0]
    return dict(json.loads(json.dumps(identity | contents)))


def differences(before: Settings, now: Settings) -> list[str]:
    """A key that an earlier release did not have counts as being at its default."""
    before = {k: v for k, v in _defaults().items() if k in now} | migrated_settings(before)
    return [
        f"  {key}: {before.get(key, 'unset')} there, {now.get(key, 'unset')} here"
        for key in sorted({*before, *now})
        if before.get(key) != now.get(key)
    ]


def check_same_study(folder: ResultFolder, identity: Settings) -> None:
    for first in folder.ledger.launches[:1]:
        if lines := differences(first.identity, identity):
            fix = "Choose another --out, or undo the change:"
            raise InputError("\n".join([f"{folder.path} holds a different study. {fix}", *lines]))


def folder_name(name: str, identity: Settings) -> str:
    """Keys at their defaults are left out, so that a later release's new keys change no name."""
    stated = {key: value for key, value in identity.items() if _defaults().get(key, ()) != value}
    digest = hashlib.sha256(json.dumps(stated, sort_keys=True).encode()).hexdigest()
    return "".join(c if c.isalnum() or c in "-_" else "-" for c in name)[:80] + f"-{digest[:6]}"


def default_folder(name: str, identity: Settings) -> Path:
    """The same study finds its folder again, and any other gets its own."""
    own = RESULTS / folder_name(name, identity)
    for ledger in sorted(RESULTS.glob(f"{own.name[:-6]}{'[0-9a-f]' * 6}/{LEDGER_FILE}")):
        with suppress(InputError):  # another study's damage is not this one's concern
            first, _ = next(read_events(ledger), (None, 0))
            if isinstance(first, Launched) and not differences(first.identity, identity):
                return ledger.parent
    return own


@cache
def _defaults() -> Settings:
    fields = all_fields() | {f"search.{name}": f for name, f in Search.model_fields.items()}
    return {key: field.default for key, field in fields.items()}
