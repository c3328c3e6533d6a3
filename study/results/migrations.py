"""What format 1 saved, in the present format's terms."""

import io
import re
from collections.abc import Mapping

import numpy as np

from edgenoise.models.ops.matrices import Array, packed_arrays
from edgenoise.study.config.keys import Settings
from edgenoise.study.config.noise import ADAPTIVE

# Format 1 kept a blend's weights as one vector, in this order.
_BLEND_NAMES = {
    "model.structure": ("common_neighbours", "resource_allocation", "degrees"),
    "model.similarity": ("cosine", "smoothed_cosine"),
}


def migrated_arrays(arrays: Mapping[str, Array], settings: Settings) -> dict[str, Array]:
    """A model's arrays, from any format."""
    migrated = dict(arrays)
    if (weights := migrated.pop("structure_weights", None)) is not None:
        terms = [name for key, names in _BLEND_NAMES.items() if settings.get(key) for name in names]
        terms += ["isolation"] * (len(weights) - 1 - len(terms))  # its key is gone
        migrated |= {f"blend.{n}": w for n, w in zip(["logit", *terms], weights, strict=True)}
    return migrated


def migrated_settings(settings: Settings) -> Settings:
    """A trial's keys, or a study's identity. Format 1 scored links as the papers do."""
    kept = {key: value for key, value in settings.items() if key != "model.isolation"}
    return {"split.protocol": "paper"} | kept if "model.tfidf" in settings else kept


def migrated_state(state: bytes, first_seed: int) -> bytes:
    """A checkpoint. Format 1 kept one array of test outcomes for each seed, and one model."""
    saved = np.load(io.BytesIO(state))
    if not any(name.startswith("model/") for name in saved):
        return state
    renamed = {
        re.sub(
            r"^model/", f"models/{first_seed}/", re.sub(r"^tests/.*", r"\g<0>/items", name)
        ): array
        for name, array in saved.items()
    }
    return packed_arrays(renamed)


def replaced_keys(format: int, identity: Settings) -> str:
    """Those of a study's keys that trained or scored in another way when it was begun."""
    keys = [key for key in (*_BLEND_NAMES, "model.isolation") if identity.get(key)]
    if ADAPTIVE in np.ravel(identity.get("noise.schedule", [])):
        keys.append(f"noise.schedule={ADAPTIVE}")
    return ", ".join(keys) if format == 1 else ""


def as_format_1_read(keys: Settings) -> Settings:
    """A link study's keys, so that it goes on as it began."""
    one_side = {"data.bipartite": False} if keys.get("data.edges") else {}
    return {"split.protocol": "paper"} | one_side | keys
