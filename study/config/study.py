"""A study: fixed settings, axes to compare, and a space to search in each cell."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from edgenoise.study.config.keys import Section, Settings, flatten, nest, unknown_name, validated
from edgenoise.study.config.launch import DEFAULT_TRIALS, Resources, Search, Wandb
from edgenoise.study.config.resolve import all_fields, applies, resolve
from edgenoise.study.config.space import MAX_TRIALS, Dimension, Space, is_integer, is_numeric
from edgenoise.study.config.trial import Data, TrialConfig
from edgenoise.study.config.variants import VARIANT, variants_of
from edgenoise.study.errors import InputError

SPACE, COMPARE = "search.space.", "compare."
STUDY_SECTIONS: dict[str, type[Section]] = {
    "search": Search,
    "resources": Resources,
    "wandb": Wandb,
}
FILE_KEYS = tuple(f"data.{name}" for name in Data.FILES)
RIVALS = {"data.name": FILE_KEYS, "data.edges": ("data.name",)}  # setting one unsets these
MAX_CELLS = 10_000
# A folder of format 1 states these keys only where they differ from their defaults. A new key
# goes here, or saved studies could not be resumed.
UNSTATED_DEFAULTS = (
    ("model.decoder", "dot"),
    ("model.encoder", "gcn"),
    ("model.isolation", False),
    ("model.similarity", False),
    ("model.spherical", False),
)

Agenda = list[tuple[bool, Settings | None]]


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

    @cached_property
    def control(self) -> Space | None:
        """The same search without noise, if this cell searches and has noise to switch off."""
        dimensions = self.space.dimensions
        if not dimensions or not any(config.noise.is_on for config in self.corners):
            return None
        quiet = {key: value for key, value in self.space.fixed.items() if not _is_noise(key)}
        others = {
            # A key that depends on a noise key is tuned for the control in any case.
            key: dimension.model_copy(
                update={"when": {k: v for k, v in dimension.when.items() if not _is_noise(k)}}
            )
            for key, dimension in dimensions.items()
            if not _is_noise(key)
        }
        return Space(others, quiet | self.base.noise.OFF)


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
        self._variants = variants_of(self.asked.get(COMPARE + VARIANT, []))
        self.compare = {
            key: _axis(key, list(self._variants) if key == VARIANT else values)
            for key, values in self._under(COMPARE).items()
        }
        self.space = {key: _dimension(key, given) for key, given in self._under(SPACE).items()}
        self.notes: list[str] = []
        self.cells = list(self._cells())
        self._agendas: dict[int, Agenda] = {}
        self._check_every_key_is_read()
        self._check_search()

    def document(self) -> dict[str, Any]:
        """The study as it was asked for, shaped like a study file."""
        document = nest({k: v for k, v in self.asked.items() if not k.startswith(SPACE)})
        if self.space:
            document.setdefault("search", {})["space"] = self._under(SPACE)
        return {"name": self.name} | document

    def identity(self) -> Settings:
        """What must be the same for a result folder to be resumed. Data is compared by content."""
        identity: Settings = {f"{COMPARE}{key}": values for key, values in self.compare.items()}
        identity |= {f"{COMPARE}{key}": len(self.compare[key]) for key in self.compare_files}
        if self._variants:
            identity[COMPARE + VARIANT] = [
                {"name": name} | {k: v for k, v in keys.items() if k not in FILE_KEYS}
                for name, keys in self._variants.items()
            ]
        identity |= {SPACE + k: d.model_dump(exclude_defaults=True) for k, d in self.space.items()}
        identity |= flatten(
            {"search": self.search.model_dump(exclude={"trials", "confirm", "refit"})}
        )
        identity["the order of compare"] = list(self.compare)  # it numbers the cells
        if self.search.evolves:  # members evolve together, so none can join later
            identity["search.trials"] = self.search.trials or DEFAULT_TRIALS
        values: dict[str, dict[str, Any]] = {}
        for config in (config for cell in self.cells for config in cell.corners):
            for key, value in config.settings().items():
                if not key.startswith("data."):
                    values.setdefault(key, {})[repr(value)] = value
        for key, distinct in values.items():
            ordered = [distinct[text] for text in sorted(distinct)]
            identity[key] = ordered if len(ordered) > 1 else ordered[0]
        return {k: v for k, v in identity.items() if (k, v) not in UNSTATED_DEFAULTS}

    @property
    def varied_keys(self) -> list[str]:
        return [*self.compare, *self.space]

    @property
    def compare_files(self) -> list[str]:
        return [key for key in self.compare if key in FILE_KEYS]

    @property
    def confirmation_seeds(self) -> list[int]:
        """Seeds that no search saw, the same in every cell so that cells compare in pairs."""
        first = max(max(cell.base.seeds) for cell in self.cells) + 1
        return list(range(first, first + self.search.confirm)) if self.space else []

    def agenda(self, cell: Cell) -> Agenda:
        """Each search trial: whether it is a control, and its parameters if they are known.

        Raising `search.trials` only appends to this list. Without it, a small space is run through
        once, since a sampler would only repeat itself.
        """
        if cell.index not in self._agendas:
            self._agendas[cell.index] = self._new_agenda(cell)
        return self._agendas[cell.index]

    def _new_agenda(self, cell: Cell) -> Agenda:
        if not cell.space.dimensions:
            return [(False, {})]
        reads_no_key = not any(cell.space.corners())  # the searched keys are other cells'
        is_grid = self.search.sampler == "grid" or reads_no_key
        if is_grid or (self.search.trials is None and _is_small(cell.space)):
            return _grid(cell)[: self.search.trials]
        trials = range(self.search.trials or DEFAULT_TRIALS)
        if cell.control is None:
            return [(False, None) for _ in trials]
        # A control that has settings to tune gets every third trial; else one trial says it all.
        period = 3 if cell.control.dimensions else MAX_TRIALS
        return [(position % period == 0, None) for position in trials]

    def _under(self, prefix: str) -> Settings:
        return {k.removeprefix(prefix): v for k, v in self.asked.items() if k.startswith(prefix)}

    def _cells(self) -> Iterator[Cell]:
        if math.prod(map(len, self.compare.values())) > MAX_CELLS:
            raise InputError(f"compare has more than {MAX_CELLS:,} cells. Shorten its lists.")
        for index, values in enumerate(itertools.product(*self.compare.values())):
            axes = dict(zip(self.compare, values, strict=True))
            bundled = self._variants.get(axes.get(VARIANT, ""), {})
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
        unbundled = {(name, key) for name, keys in self._variants.items() for key in keys}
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
        if not self.space and (self.search.trials or self.search.scheduler != "none"):
            self.notes.append("nothing is searched, since search.space is empty")
        for cell in self.cells:
            if len({config.train.metric for config in cell.corners}) > 1:
                raise InputError("search.space mixes trials with different metrics. Use compare.")
            agenda = self.agenda(cell)
            if self.search.evolves:
                self._check_population(cell, members=len(agenda) - 1)
            if cell.control and all(is_control for is_control, _ in agenda):
                raise InputError("search.trials leaves room only for the control. Raise it.")
            if cell.control:
                for params in cell.control.corners():
                    resolve(cell.control.fixed | params)

    def _check_population(self, cell: Cell, members: int) -> None:
        scheduler, rate = f"search.scheduler={self.search.scheduler}", self.space.get("noise.rate")
        if rate is None or rate.choices or rate.step or rate.when or len(self.space) > 1:
            raise InputError(
                f"{scheduler} evolves the noise rate alone. Give search.space one plain range, "
                "such as noise.rate: {low: 0, high: 0.7}, and move other keys to compare."
            )
        if cell.base.noise.schedule != "constant":
            raise InputError(f"{scheduler} makes its own schedule. Remove noise.schedule.")
        if cell.base.train.eval_every >= cell.base.train.iterations:
            raise InputError(f"{scheduler} evolves at evaluations. Lower train.eval_every.")
        if members < 2:
            raise InputError(f"{scheduler} needs a control and two members. Raise search.trials.")


def _is_noise(key: str) -> bool:
    return key.startswith("noise.")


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


def _is_small(space: Space) -> bool:
    try:
        return len(list(itertools.islice(space.grid(), DEFAULT_TRIALS + 1))) <= DEFAULT_TRIALS
    except InputError:  # it has a continuous range
        return False


def _grid(cell: Cell) -> Agenda:
    """Every grid point, with the control's points spread evenly among the others."""
    points = list(itertools.islice(cell.space.grid(), MAX_TRIALS + 1))
    if len(points) > MAX_TRIALS:
        raise InputError(f"search.space has over {MAX_TRIALS:,} grid points. Use sampler tpe.")
    if cell.control is None:
        return [(False, params) for params in points]
    noisy = [params for params in points if cell.config(params).noise.is_on]
    arms = {True: list(cell.control.grid()), False: noisy}
    placed = [(i / len(arm), c, params) for c, arm in arms.items() for i, params in enumerate(arm)]
    return [(control, params) for _, control, params in sorted(placed, key=lambda p: p[0])]
