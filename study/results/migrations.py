"""What format 1 saved, in the present format's terms."""

from collections.abc import Mapping

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.keys import Settings

# Format 1 kept a blend's weights as one vector, in this order.
_BLEND_NAMES = {
    "model.structure": ("common_neighbours", "resource_allocation", "degrees"),
    "model.similarity": ("cosine", "smoothed_cosine"),
    "model.isolation": ("isolation",),
}


def migrated_arrays(arrays: Mapping[str, Array], settings: Settings) -> dict[str, Array]:
    """A model's arrays, from any format."""
    migrated = dict(arrays)
    if (weights := migrated.pop("structure_weights", None)) is not None:
        terms = (name for key, names in _BLEND_NAMES.items() if settings.get(key) for name in names)
        migrated |= {f"blend.{n}": w for n, w in zip(["logit", *terms], weights, strict=True)}
    return migrated
