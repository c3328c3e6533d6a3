"""Edge noise and the keyed random draws behind it. Knows no model.

The public names load on first use, since a study's settings are checked without PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgenoise.noise.edge_index import perturb
    from edgenoise.noise.rate_tables import adaptive_rate, noise_rates
    from edgenoise.noise.transform import AddEdgeNoise

__all__ = ["AddEdgeNoise", "adaptive_rate", "noise_rates", "perturb"]
_MODULES = {
    "AddEdgeNoise": "transform",
    "adaptive_rate": "rate_tables",
    "noise_rates": "rate_tables",
    "perturb": "edge_index",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
