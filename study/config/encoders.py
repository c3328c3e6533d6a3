"""The values of `model.encoder`: the built-in one, a PyG convolution, or the user's own."""

import ast
from typing import Any

from edgenoise.study.config.noise import FROM_PYTHON

BUILT_IN = "gcn"


def is_own(encoder: str) -> bool:
    return encoder.startswith(FROM_PYTHON)


def convolution_of(encoder: str) -> tuple[str, dict[str, Any]]:
    """The name and options in `SAGEConv` or `GATConv(heads=4)`. Nothing in the text is run."""
    try:
        match ast.parse(encoder.strip(), mode="eval").body:
            case ast.Name(name):
                return name, {}
            case ast.Call(ast.Name(name), [], options) if all(option.arg for option in options):
                return name, {str(option.arg): ast.literal_eval(option.value) for option in options}
    except (SyntaxError, ValueError):
        pass
    raise ValueError(
        "name a PyG convolution with Python literals as options, as in SAGEConv(aggr='max'). "
        "In a list, put quotes around one that holds a comma."
    )


def encoder_named(encoder: str) -> str:
    if encoder.lower() == BUILT_IN:
        return BUILT_IN
    if not is_own(encoder):
        convolution_of(encoder)
    return encoder
