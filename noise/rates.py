"""What a noise rate means. Free of PyTorch, so that a study can be checked without loading it."""

import math
from typing import Literal

Kind = Literal["swap", "drop", "add"]


def share_of(total: int, rate: float) -> int:
    """⌊rate · total⌋ for the decimal that was typed: in floats, 0.29 · 100 is just under 29."""
    return math.floor(rate * total * (1 + 1e-14))
