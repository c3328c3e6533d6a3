"""From dotted keys to one trial's configuration, by the schema of its `model.name`."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic.fields import FieldInfo

from edgenoise.study.config.keys import nest, unknown_name, validated
from edgenoise.study.config.links import ArgeConfig, ArvgeConfig, GaeConfig, GnaeConfig
from edgenoise.study.config.noise import unread_keys
from edgenoise.study.config.signals import CaeConfig, MaskedConfig
from edgenoise.study.config.trial import SIGNAL_SETS, TrialConfig

MODELS: dict[str, type[TrialConfig]] = {
    "gae": GaeConfig,
    "vgae": GaeConfig,
    "arge": ArgeConfig,
    "arvge": ArvgeConfig,
    "gnae": GnaeConfig,
    "masked_cae": MaskedConfig,
    "graph_cae": CaeConfig,
}
SECTIONS = ("data", "model", "noise", "train", "split")


def model_named(settings: Mapping[str, Any]) -> str:
    has_signals = (
        "data.signals" in settings or str(settings.get("data.name")).lower() in SIGNAL_SETS
    )
    name = (
        str(settings.get("model.name", "graph_cae" if has_signals else "gae"))
        .lower()
        .replace("-", "_")
    )
    if name not in MODELS:
        raise unknown_name("model", name, MODELS, " in model.name")
    return name


@cache
def fields_of(model: str) -> dict[str, FieldInfo]:
    """The keys that a model reads."""
    fields = MODELS[model].model_fields
    schemas: dict[str, Any] = {section: fields[section].annotation for section in SECTIONS}
    return {
        f"{section}.{name}": field
        for section, schema in schemas.items()
        for name, field in schema.model_fields.items()
    } | {"seeds": fields["seeds"]}


@cache
def all_fields() -> dict[str, FieldInfo]:
    return {key: field for model in MODELS for key, field in fields_of(model).items()}


def applies(key: str, settings: Mapping[str, Any]) -> bool:
    """Whether a trial with these settings reads the key."""
    schedule = str(settings.get("noise.schedule", "constant"))
    return key in fields_of(model_named(settings)) and key not in unread_keys(schedule)


def resolve(settings: Mapping[str, Any]) -> TrialConfig:
    """Apply the model's defaults. Keys that only other models or schedules read are left out."""
    name = model_named(settings)
    own = {key: value for key, value in settings.items() if applies(key, settings)}
    empty: dict[str, Any] = {section: {} for section in SECTIONS}
    return validated(MODELS[name], empty | nest(own | {"model.name": name}))
