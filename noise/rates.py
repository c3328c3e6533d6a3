"""What a noise rate means, and the adaptive schedule's choice of one. Free of PyTorch."""

import math
from typing import Literal

Kind = Literal["swap", "drop", "add"]


def share_of(total: int, rate: float) -> int:
    """⌊rate · total⌋ for the decimal that was typed: in floats, 0.29 · 100 is just under 29."""
    return math.floor(rate * total * (1 + 1e-14))


# Chosen on the design graphs that docs/dynamic-noise.md lists.
LOWEST_RATE, HIGHEST_RATE = 0.02, 0.6
RISE = 0.0008  # for each stalled iteration


def adapted_rate(stalled: int) -> float:
    """The rate after this many iterations that ended in no new best on validation."""
    return min(LOWEST_RATE + RISE * stalled, HIGHEST_RATE)


def check_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value}")
