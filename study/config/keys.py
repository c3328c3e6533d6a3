"""Dotted keys, and the messages for mistakes in them."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from edgenoise.study.errors import InputError

Settings = dict[str, Any]  # dotted key to value

AnyCase = BeforeValidator(lambda text: text.lower() if isinstance(text, str) else text)
Fraction = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


AnySection = TypeVar("AnySection", bound=Section)


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Settings:
    flat: Settings = {}
    for name, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Group `section.name` keys by section."""
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        section, dot, name = key.partition(".")
        if dot:
            nested.setdefault(section, {})[name] = value
        else:
            nested[key] = value
    return nested


def unknown_name(kind: str, name: str, known: Iterable[str], where: str = "") -> InputError:
    """An error that offers the nearest known name, or lists the candidates."""
    known = sorted(known)
    section, _, last = name.rpartition(".")
    siblings = [key for key in known if key.rpartition(".")[0] == section]
    near = [key for key in known if key.rpartition(".")[2].lower() == last.lower()]
    if siblings:  # a shared section would make any two keys look alike
        stems = {key.rpartition(".")[2].lower(): key for key in siblings}
        near += [stems[stem] for stem in difflib.get_close_matches(last.lower(), stems, 1)]
    else:
        near += difflib.get_close_matches(name.lower(), known, 1)
    options = (siblings if section else []) or sorted({key.partition(".")[0] for key in known})
    hint = f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(options)}."
    return InputError(f"unknown {kind} {name}{where}. {hint}")


def validated(schema: type[AnySection], values: Any, prefix: str = "") -> AnySection:
    """Validate, and turn pydantic's first complaint into one line that names the key."""
    try:
        return schema.model_validate(values)
    except ValidationError as failure:
        error = failure.errors()[0]
    key = (prefix + ".".join(part for part in error["loc"] if isinstance(part, str))).rstrip(".")
    if error["type"] == "extra_forbidden":
        raise unknown_name("key", key, (prefix + name for name in schema.model_fields))
    if error["type"] == "value_error":  # one of our own checks, already a sentence
        raise InputError(f"{key}{': ' if key else ''}{error['ctx']['error']}")
    raise InputError(f"{key}={error['input']!r} {error['msg'].removeprefix('Input ')}.")
