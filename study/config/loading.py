"""Study files, presets and KEY=VALUE overrides, as dotted keys."""

import io
import math
import os
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

from edgenoise.study.config.keys import Settings, unknown_name
from edgenoise.study.config.noise import FROM_PYTHON, SCHEDULE_FILE, SCHEDULE_KEYS, unread_keys
from edgenoise.study.config.study import COMPARE, FILE_KEYS, RIVALS, SPACE, VARIANT, Study
from edgenoise.study.errors import InputError
from edgenoise.study.files import user_path

VARIANTS = COMPARE + VARIANT
STUDY_FILE = "study.yaml"
PRESETS = Path(__file__).resolve().parent.parent / "presets"  # each starts with its description
IN_MEMORY = "<in memory>"  # stands in a saved study for data that was passed from Python

# Values that stay as typed on the command line, whatever YAML would make of them.
TEXT_KEYS = {*FILE_KEYS, "name", "wandb.project", "wandb.entity"} | {
    f"data.{name}" for name in ("source", "target", "weight", "time", "id", "part")
}

# The presets take a few KB, and the parser needs seconds for the largest text that is allowed.
MAX_YAML_BYTES, MAX_YAML_VALUES, MAX_YAML_DEPTH = 200_000, 50_000, 20

Source = str | PathLike[str] | Mapping[str, Any] | None


@dataclass
class Request:
    """What the user asked for, before it is checked."""

    name: str = "study"
    keys: Settings = field(default_factory=dict)
    objects: Settings = field(default_factory=dict)  # data by key, and functions by name
    file: Path | None = None  # the study file that it was read from
    folder: Path | None = None  # the result folder that it was read from
    resumes: bool = True  # whether that folder is also where the results go
    is_staged: bool = False  # sent from another machine, so its paths mean nothing here
    inherited_variants: list[Settings] = field(default_factory=list)  # which overrides change
    began: float = field(default_factory=lambda: time.monotonic())

    @cached_property
    def study(self) -> Study:
        """The checked study. Call it after the last `update`."""
        return Study(self.name, self.keys)

    def without_search(self) -> "Request":
        kept = {k: v for k, v in self.keys.items() if not k.startswith(("search.", COMPARE))}
        is_same = self.keys.keys() - kept.keys() <= {"search.refit"}
        return replace(self, keys=kept | {"search.refit": False}, resumes=is_same)

    def update(self, document: Mapping[str, Any], folder: Path) -> None:
        """Lay keys over the present ones. Paths are relative to `folder`."""
        new = dict(_entries(document))
        self.name = str(new.pop("name", None) or self.name)
        if new.keys() & {"compare", VARIANTS}:
            self.inherited_variants = []
        for key in new:
            self._displace(key)
        if schedule := new.get("noise.schedule"):  # and the old schedule's settings with it
            for key in unread_keys(schedule) if isinstance(schedule, str) else SCHEDULE_KEYS:
                self._displace(key)
                self.keys.pop(key, None)
        for key, value in new.items():
            if key in FILE_KEYS and not isinstance(value, str | Path | None):
                self.objects[key], value = value, IN_MEMORY
            self.keys[key] = self._stored(key, value, folder)

    def _stored(self, key: str, value: Any, folder: Path) -> Any:
        """Functions and files stand in the keys as text: alone, among choices, or in a variant."""
        if isinstance(value, list):
            return [self._stored(key, item, folder) for item in value]
        if isinstance(value, dict) and key == VARIANTS and "name" in value:
            return {k: self._stored(k, v, folder) for k, v in _entries(value)}
        if isinstance(value, dict) and "choices" in value:
            return value | {"choices": self._stored(key, value["choices"], folder)}
        is_schedule, is_encoder = key.endswith("noise.schedule"), key.endswith("model.encoder")
        if callable(value) and (is_schedule or is_encoder):
            name = FROM_PYTHON + (_with_options(value) if is_encoder else _name_of(value))
            while self.objects.setdefault(name, value) is not value:
                name += "'"
            return name
        is_file = key.removeprefix(COMPARE) in FILE_KEYS or (
            is_schedule and str(value).lower().endswith(SCHEDULE_FILE)
        )
        return _anchored(value, folder) if is_file else value

    def _displace(self, key: str) -> None:
        """A new value, axis or range for a key replaces the old one of any sort."""
        bare = key.removeprefix(SPACE).removeprefix(COMPARE)
        if bare in ("search", "search.space", "compare"):
            gone = [old for old in self.keys if old.startswith(f"{bare}.")]
        else:
            rivals = RIVALS.get(bare, ())
            gone = [prefix + k for prefix in ("", SPACE, COMPARE) for k in (bare, *rivals)]
        for old in gone:
            if old != key:  # its place in the order stays
                self.keys.pop(old, None)
            self.objects.pop(old, None)
        for variant in self.inherited_variants:
            if bare == "model.name" and bare in variant:
                raise InputError(f"the variants choose their models. Add {VARIANTS}=null.")
            for name in (bare, *RIVALS.get(bare, ())):
                variant.pop(name, None)


def read_request(source: Source, *overrides: Mapping[str, Any] | None) -> Request:
    """`source` is a study file, a result folder, a preset's name or a mapping."""
    request = Request()
    if isinstance(source, Mapping):
        request.update(source, Path.cwd())
    elif not isinstance(source, str | PathLike | None):
        raise InputError(f"a {type(source).__name__} is no study. Pass a graph as data=.")
    elif source is not None:
        file = _locate(fspath(source))
        request.name, request.file = file.stem, file
        request.folder = file.parent if file.parent == user_path(source).absolute() else None
        request.update(_read_document(file), file.parent)
        if request.folder:  # format 1 had this key, and its folders still open
            request.update({"model.isolation": None}, file.parent)
            del request.keys["model.isolation"]
    if isinstance(variants := request.keys.get(VARIANTS), list):
        request.inherited_variants = [each for each in variants if isinstance(each, dict)]
    for layer in overrides:
        if not isinstance(layer, Mapping | None):
            raise InputError("overrides map dotted keys to values, as in {'noise.rate': 0.1}.")
        request.update(layer or {}, Path.cwd())
    return request


def preset_paths() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in PRESETS.glob("*.yaml")))


def parse_overrides(arguments: Iterable[str]) -> Settings:
    overrides: Settings = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals:
            raise InputError(f"{argument!r} is no override. Write KEY=VALUE, as in noise.rate=0.1.")
        is_text = text and key in TEXT_KEYS
        overrides[key] = text if is_text else _parse_yaml(text, argument)
    return overrides


def to_yaml(document: Mapping[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(document, text)
    return text.getvalue()


def _locate(source: str) -> Path:
    path = user_path(source).absolute()
    # A folder named like a preset is most often that preset's own --out.
    for file in (path, preset_paths().get(source), path / STUDY_FILE):
        if file and file.is_file():
            return file
    if path.is_dir():
        raise InputError(f"{source} has no {STUDY_FILE}. Give the study's own file or preset.")
    if Path(source).suffix or len(Path(source).parts) > 1:
        raise InputError(f"{source}: no such study file or result folder. Check the path.")
    raise unknown_name("preset", source, preset_paths())


def _read_document(file: Path) -> Mapping[str, Any]:
    try:
        with file.open("rb") as stream:
            document = _parse_yaml(stream.read(MAX_YAML_BYTES + 1), file.name)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    if not isinstance(document, Mapping):
        raise InputError(
            f"{file.name} is not a study file: it needs YAML sections such as `data:`. "
            f"If it is a graph, pass it as data.edges={file.name}."
        )
    return document


def _parse_yaml(text: str | bytes, origin: str) -> Any:
    if len(text) > MAX_YAML_BYTES:
        raise InputError(
            f"{origin[:100]} is over {MAX_YAML_BYTES // 1000} KB, the limit for a study. "
            "If it is a graph, pass it as data.edges=FILE."
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # about YAML's versions and reused anchors
            _check_yaml_size(text, origin)
            return YAML(typ="safe", pure=True).load(text)
    except InputError:
        raise
    except Exception as error:  # a bad date, tag or key fails with the error of its Python type
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark and isinstance(text, bytes) else origin
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"{where}: not valid YAML: {problem}.") from None


def _check_yaml_size(text: str | bytes, origin: str) -> None:
    """Measure the document as its aliases would expand it, without building it."""
    anchored: dict[str | None, tuple[float, float]] = {}  # each anchor's values and depth
    parents: list[tuple[str | None, float]] = []  # each open collection's anchor and first value
    depths: list[float] = [0]  # the deepest child so far, of the document and each open collection
    values = 0.0
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, CollectionStartEvent):
            anchored[event.anchor] = (0, math.inf)  # until it closes, an alias to it is a cycle
            parents.append((event.anchor, values))
            depths.append(0)
        elif isinstance(event, CollectionEndEvent):
            (anchor, first), depth = parents.pop(), depths.pop() + 1
            values += 1
            anchored[anchor], depths[-1] = (values - first, depth), max(depths[-1], depth)
        elif isinstance(event, ScalarEvent):  # long text counts as several values
            anchored[event.anchor] = (size := 1 + len(event.value) // 100, 0)
            values += size
        elif isinstance(event, AliasEvent):
            repeated, depth = anchored.get(event.anchor, (0, 0))
            values, depths[-1] = values + repeated, max(depths[-1], depth)
        if len(parents) + depths[-1] > MAX_YAML_DEPTH:
            raise InputError(
                f"{origin[:100]} is nested over {MAX_YAML_DEPTH} levels deep, or has an alias "
                "inside its own anchor. Flatten it."
            )
        if values > MAX_YAML_VALUES:
            raise InputError(
                f"{origin[:100]} has over {MAX_YAML_VALUES:,} values, counting what its aliases "
                "repeat. Shorten it."
            )


def _entries(document: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values. A searched key's range stays whole."""
    for name, value in document.items():
        key = f"{prefix}{name}"
        if key == VARIANTS and isinstance(value, Mapping):  # a slip, which the schema names
            yield key, value
            continue
        if key == "data" and not isinstance(value, Mapping | None):
            key = "data.name" if isinstance(value, str) and value.isalpha() else "data.edges"
        is_range = key.startswith(SPACE) and "." in key.removeprefix(SPACE)
        if is_range and key.count(".") > 3:
            whole = ".".join(key.split(".")[:4])
            raise InputError(f"{key}: give the whole range, as in '{whole}={{low: 0, high: 1}}'.")
        if isinstance(value, Mapping) and not is_range and key not in FILE_KEYS:
            yield from _entries(value, f"{key}.") if value else [(key, None)]
        else:
            yield key, value if key in FILE_KEYS else _plain(value)


def _plain(value: Any) -> Any:
    """Ranges, tuples and NumPy's numbers and vectors, as the values that YAML has."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if getattr(value, "ndim", 2) < 2 else value


def _name_of(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _with_options(function: Any) -> str:
    if not isinstance(function, partial):
        return _name_of(function)
    plain = {
        k: v if isinstance(v, str | float | int) else _name_of(v)
        for k, v in function.keywords.items()
    }
    return f"{_name_of(function.func)}({','.join(f'{k}={v}' for k, v in plain.items())})"


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, Path) or (isinstance(value, str) and value != IN_MEMORY):
        return os.path.realpath(folder / user_path(value))
    return value
