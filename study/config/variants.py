"""`compare.variant`: an axis whose values are named sets of keys."""

from typing import Any

from edgenoise.study.config.keys import Settings, unknown_name
from edgenoise.study.config.resolve import all_fields
from edgenoise.study.errors import InputError

VARIANT = "variant"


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
