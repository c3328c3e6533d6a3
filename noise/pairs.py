"""Unordered node pairs packed into one int64 each, in NumPy arrays or in tensors.

A pair is `high << 32 | low` with low < high, so a list of edges sorts and gathers as one vector.
"""

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # data is loaded and checked without PyTorch
    from torch import Tensor

Integers = TypeVar("Integers", "Tensor", "NDArray[Any]")

EMPTY = 0  # the pair (0, 0), which is never an edge, marks an unused slot in a fixed-size list


def pack(high: Integers, low: Integers) -> Integers:
    pairs: Integers = high << 32
    pairs |= low
    return pairs


def pack_unordered(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """From ends in either order."""
    pairs: NDArray[Any] = pack(np.maximum(first, second), np.minimum(first, second))
    return pairs


def unpack(pairs: Integers) -> tuple[Integers, Integers]:
    """The high and the low node of each pair."""
    return pairs >> 32, pairs & 0xFFFFFFFF
