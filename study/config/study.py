"""A study: fixed settings, axes to compare, and a space to search in each cell."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from edgenoise.study.config.keys import Section, Settings, nest, unknown_name, validated
from edgenoise.study.config.launch import Resources, Search, Wandb
from edgenoise.study.config.resolve import all_fields, applies, resolve
from edgenoise.study.config.space import Dimension, Space, is_integer, is_numeric
from edgenoise.study.config.trial import Data, TrialConfig
from edgenoise.study.errors import InputError

SPACE, COMPARE = "search.space.", "compare."
STUDY_SECTIONS: dict[str, type[Section]] = {
    "search": Search,
    "resources": Resources,
    "wandb": Wandb,
}
FILE_KEYS = tuple(f"data.{name}" for name in Data.FILES)
RIVALS = {  # setting one unsets these
    "data.name": FILE_KEYS,
    "data.edges": ("data.name",),
    "data.signals": ("data.name",),
}
VARIANT = "variant"  # the axis whose values are named sets of keys
MAX_CELLS = 10_000


@dataclass(frozen=True)
class Cell:
    """One value of each compared axis, with a search of its own."""

    index: int
    axes: Settings
    bundled: Settings  # what its variant sets
    space: Space

    def config(self, params: Settings) -> TrialConfig:
        return resolve(self.space.fixed | params)

    @cached_property
    def corners(self) -> list[TrialConfig]:
        return [self.config(params) for params in self.space.corners()]

    @property
    def base(self) -> TrialConfig:
        """For what no search changes: the data, split, seeds and metric."""
        return self.corners[0]


class Study:
    """Built from dotted keys, and valid once built."""

    def __init__(self, name: str, asked: Mapping[str, Any]) -> None:
        self.name = name
        self.asked = {key: value for key, value in asked.items() if value is not None}
        for key in self.asked:
            _check_known(key)
        sections = nest({k: v for k, v in self.asked.items() if not k.startswith(SPACE)})
        self.search = validated(Search, sections.get("search", {}), "search.")
        self.resources = validated(Resources, sections.get("resources", {}), "resources.")
        self.wandb = validated(Wandb, sections.get("wandb", {}), "wandb.")
        self.fixed = {key: value for key, value in self.asked.items() if key in all_fields()}
        self.variants = variants_of(self.asked.get(COMPARE + VARIANT, []))
        self.compare = {
            key: _axis(key, list(self.variants) if key == VARIANT else values)
            for key, values in self._under(COMPARE).items()
        }
        self.space = {key: _dimension(key, given) for key, given in self._under(SPACE).items()}
        self.cells = list(self._cells())
        self._check_every_key_is_read()
        self._check_search()

    def document(self) -> dict[str, Any]:
        """The study as it was asked for, shaped like a study file."""
        document = nest({k: v for k, v in self.asked.items() if not k.startswith(SPACE)})
        if self.space:
            document.setdefault("search", {})["space"] = self._under(SPACE)
        return {"name": self.name} | document

    @property
    def varied_keys(self) -> list[str]:
        return [*self.compare, *self.space]

    def _under(self, prefix: str) -> Settings:
        return {k.removeprefix(prefix): v for k, v in self.asked.items() if k.startswith(prefix)}

    def _cells(self) -> Iterator[Cell]:
        if math.prod(map(len, self.compare.values())) > MAX_CELLS:
            raise InputError(f"compare has more than {MAX_CELLS:,} cells. Shorten its lists.")
        for index, values in enumerate(itertools.product(*self.compare.values())):
            axes = dict(zip(self.compare, values, strict=True))
            bundled = self.variants.get(axes.get(VARIANT, ""), {})
            for key in bundled.keys() & {*self.compare, *self.space}:
                raise InputError(f"{key} is set by a variant, and varied too. Keep one of the two.")
            replaced = {rival for key in bundled for rival in RIVALS.get(key, ())}
            fixed = {key: value for key, value in self.fixed.items() if key not in replaced}
            own = {key: value for key, value in axes.items() if key != VARIANT} | bundled
            yield Cell(index, axes, bundled, Space(self.space, fixed | own))

    def _check_every_key_is_read(self) -> None:
        """A setting that no trial reads would mislead. Resolving every corner validates it."""
        # The rate may stay in a study file while schedules that do without it are tried.
        unread = {key: key for key in [*self.fixed.keys() - {"noise.rate"}, *self.compare]}
        unread.pop(VARIANT, None)
        unbundled = {(name, key) for name, keys in self.variants.items() for key in keys}
        unsearched = {key: SPACE + key for key in self.space}
        for cell in self.cells:
            for params, config in zip(cell.space.corners(), cell.corners, strict=True):
                settings = config.settings()
                unread = {k: v for k, v in unread.items() if not applies(k, settings)}
                unsearched = {k: v for k, v in unsearched.items() if k not in params}
                read = (key for key in cell.bundled if applies(key, settings))
                unbundled -= {(cell.axes[VARIANT], key) for key in read}
        for name, key in sorted(unbundled):
            raise InputError(f"{key} has no effect on the model or schedule of variant {name}.")
        for key in (unread | unsearched).values():
            raise InputError(
                f"{key} has no effect: no model, schedule or condition of this study uses it. "
                f"Remove it, or override it with {key}=null."
            )

    def _check_search(self) -> None:
        for key in self.space.keys() & self.compare.keys():
            raise InputError(f"{key} is both searched and compared. Keep one of the two.")
        for cell in self.cells:
            if len({config.train.metric for config in cell.corners}) > 1:
                raise InputError("search.space mixes trials with different metrics. Use compare.")


def _check_known(key: str) -> None:
    prefix = next((prefix for prefix in (SPACE, COMPARE) if key.startswith(prefix)), "")
    known = {*all_fields()}
    if prefix == COMPARE:
        known.add(VARIANT)
    if not prefix:
        known |= {f"{s}.{n}" for s, schema in STUDY_SECTIONS.items() for n in schema.model_fields}
        if key in {k.partition(".")[0] for k in known - {"seeds"}} | {"search.space", "compare"}:
            raise InputError(f"{key} is a section. Put keys below it, or write {key}.KEY=VALUE.")
        known |= {"search.space", "compare"}
    if key.removeprefix(prefix) not in known:
        where = f" in {prefix[:-1]}" if prefix else ""
        raise unknown_name("key", key.removeprefix(prefix), known, where)


def _axis(key: str, values: Any) -> list[Any]:
    if not isinstance(values, list | tuple) or not 0 < len(values) == len(
        set(map(_as_read, values))
    ):
        raise InputError(f"{COMPARE}{key} needs a list of different values, such as [a, b].")
    return list(values)


def _as_read(value: Any) -> str:
    """0 and 0.0 are one value."""
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _dimension(key: str, given: Any) -> Dimension:
    if not key.startswith(("model.", "noise.", "train.")) or key in (
        "train.metric",
        "train.test_noise",
    ):
        raise InputError(f"{key} cannot be searched, only compared. Move it to compare.")
    dimension = validated(Dimension, given, f"{SPACE}{key}.")
    for parent in dimension.when:
        if parent not in all_fields():
            raise unknown_name("key", parent, all_fields(), f" in {SPACE}{key}.when")
    if not dimension.choices and not is_numeric(key):
        raise InputError(f"{SPACE}{key}: this key takes no range. List its choices, as in [a, b].")
    if is_integer(key) and dimension.step and not dimension.step.is_integer():
        raise InputError(f"{SPACE}{key}: this key takes whole numbers. Use a whole step.")
    if (key == "noise.knots") != bool(dimension.size) and not dimension.choices:
        raise InputError(f"{SPACE}{key}: a range takes size, the number of knots, for noise.knots.")
    return dimension


def variants_of(given: Any) -> dict[str, Settings]:
    """Each variant's keys, by its name."""
    if not isinstance(given, list) or not all(isinstance(v, dict) and "name" in v for v in given):
        raise InputError(
            f"compare.{VARIANT} needs a list of named settings, such as "
            "[{name: small, model.latent: 8}, {name: large, model.latent: 64}]."
        )
    variants: dict[str, Settings] = {}
    for variant in given:
        name = str(variant["name"])
        keys = {key: value for key, value in variant.items() if key != "name"}
        for key in keys.keys() - all_fields().keys():
            raise unknown_name("key", key, all_fields(), f" in variant {name}")
        for other, theirs in variants.items():
            if other == name or theirs == keys:
                same = "name" if other == name else "settings"
                fix = "Change one, or drop any override that makes them alike."
                raise InputError(f"variants {other} and {name} have the same {same}. {fix}")
        variants[name] = keys
    return variants
