"""Search spaces: ranges and choices, each optionally conditional on other keys."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Any, Self, get_args

from pydantic import Field, field_validator, model_validator

from edgenoise.study.config.keys import Section, Settings
from edgenoise.study.config.resolve import all_fields, applies, resolve
from edgenoise.study.errors import InputError

MAX_TRIALS = 100_000
MAX_LIST_SIZE = 32
# These are valid or not with each other.
COUPLED_KEYS = {"model.name", "model.hidden", "model.latent", "model.decoder", "train.loss"}


class Dimension(Section):
    """The values that one key may take: `[a, b]`, or a mapping of these fields."""

    low: float | None = None
    high: float | None = None
    log: bool = False
    step: float | None = Field(None, gt=0)
    choices: tuple[Any, ...] | None = Field(None, min_length=1)
    size: int | None = Field(None, ge=2, le=MAX_LIST_SIZE)  # for a list: how many values to draw
    when: dict[str, list[Any]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _list_is_choices(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            if glued := [key for key in given if ":" in str(key)]:
                raise ValueError(f"YAML needs a space after the colon in {glued[0]}.")
            return given
        if isinstance(given, list | tuple):
            return {"choices": given}
        raise ValueError("give a list of choices, or a range such as {low: 0, high: 0.7}.")

    @field_validator("when", mode="before")
    @classmethod
    def _one_value_is_a_list(cls, when: Any) -> Any:
        if not isinstance(when, Mapping):
            return when
        return {key: value if isinstance(value, list) else [value] for key, value in when.items()}

    @model_validator(mode="after")
    def _range_or_choices(self) -> Self:
        if self.choices is not None:
            if self.model_fields_set - {"choices", "when"}:
                raise ValueError("give choices or a range, not both.")
            if len(set(map(repr, self.choices))) < len(self.choices):
                raise ValueError("a choice is listed twice. Remove one.")
        elif self.low is None or self.high is None or self.low >= self.high:
            raise ValueError("a range needs low and high, with low below high.")
        elif self.log and (self.low <= 0 or self.step):
            raise ValueError("a log range needs low above 0, and no step.")
        elif self.step and (self.high - self.low) / self.step > MAX_TRIALS:
            raise ValueError(f"a range may have {MAX_TRIALS:,} steps. Raise or remove step.")
        return self

    def ends(self) -> Sequence[Any]:
        if self.size:
            return [[self.low] * self.size, [self.high] * self.size]
        return self.choices or (self.low, self.high)

    def steps(self, step: float) -> list[float]:
        """The range's values, counted in decimals so that three steps of 0.1 give 0.3."""
        low, high, stride = (Decimal(str(value)) for value in (self.low, self.high, step))
        return [float(low + i * stride) for i in range(math.floor((high - low) / stride) + 1)]


class Space:
    """Searched keys on top of fixed settings."""

    def __init__(self, dimensions: Mapping[str, Dimension], fixed: Settings) -> None:
        self.fixed = fixed
        self.dimensions = {key: dimensions[key] for key in _parents_first(dimensions)}

    def is_active(self, key: str, chosen: Settings) -> bool:
        """Whether the key is searched, given the choices for the keys before it."""
        settings = self.fixed | chosen
        if not applies(key, settings):
            return False
        return all(
            applies(parent, settings) and _plain(_value_of(parent, settings)) in map(_plain, values)
            for parent, values in self.dimensions[key].when.items()
        )

    def grid(self) -> Iterator[Settings]:
        return self._product(self._grid_values, list(self.dimensions), {})

    def corners(self) -> Iterator[Settings]:
        """Both ends of every range and every choice, in every combination that interacts."""
        parents = {parent for dimension in self.dimensions.values() for parent in dimension.when}
        coupled = parents | COUPLED_KEYS | {k for k in self.dimensions if k.startswith("noise.")}
        for varied in [None, *(key for key in self.dimensions if key not in coupled)]:

            def ends(key: str, varied: str | None = varied) -> Sequence[Any]:
                return self.dimensions[key].ends()[: None if key in {*coupled, varied} else 1]

            yield from self._product(ends, list(self.dimensions), {})

    def _grid_values(self, key: str) -> Iterable[Any]:
        dimension = self.dimensions[key]
        if dimension.choices:
            return dimension.choices
        if dimension.step or (is_integer(key) and not dimension.log):
            steps: list[Any] = dimension.steps(dimension.step or 1)
            steps = list(map(int, steps)) if is_integer(key) else steps
            return map(list, product(steps, repeat=dimension.size)) if dimension.size else steps
        raise InputError(f"search.space.{key}: a grid needs a list of values, or a step.")

    def _product(
        self, values_of: Callable[[str], Iterable[Any]], keys: list[str], chosen: Settings
    ) -> Iterator[Settings]:
        if not keys:
            yield chosen
        elif self.is_active(keys[0], chosen):
            for value in values_of(keys[0]):
                yield from self._product(values_of, keys[1:], chosen | {keys[0]: value})
        else:
            yield from self._product(values_of, keys[1:], chosen)


def is_integer(key: str) -> bool:
    return _mentions(all_fields()[key].annotation, int)


def is_numeric(key: str) -> bool:
    return is_integer(key) or _mentions(all_fields()[key].annotation, float)


def _mentions(annotation: Any, kind: type) -> bool:
    return annotation is kind or any(_mentions(part, kind) for part in get_args(annotation))


def _plain(value: Any) -> Any:
    """As the schema reads it: in any letter case."""
    return value.lower().replace("-", "_") if isinstance(value, str) else value


def _value_of(key: str, settings: Settings) -> Any:
    return settings[key] if key in settings else resolve(settings).settings()[key]


def _parents_first(dimensions: Mapping[str, Dimension]) -> list[str]:
    """The model and the schedule come first, since they decide which other keys are read."""
    keys = sorted(dimensions, key=lambda key: (key != "model.name", key != "noise.schedule"))
    try:
        TopologicalSorter({key: dimensions[key].when for key in keys}).prepare()
    except CycleError as cycle:
        loop = " → ".join(cycle.args[1])
        raise InputError(f"search.space: the conditions form a loop: {loop}.") from None

    def with_parents(key: str) -> list[str]:
        parents = [parent for parent in dimensions[key].when if parent in dimensions]
        return [ancestor for parent in parents for ancestor in with_parents(parent)] + [key]

    return list(dict.fromkeys(ancestor for key in keys for ancestor in with_parents(key)))
