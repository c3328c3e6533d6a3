"""Random numbers as a pure function of (seed, stream, iteration, position).

There is no generator state to save, a seed draws the same numbers alone or beside others and on any
device, and a shorter draw is a prefix of a longer one. The numbers are SplitMix64's.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import torch
from torch import Tensor

_WORD = 1 << 64
_INCREMENT = 0x9E3779B97F4A7C15 - _WORD
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - _WORD), (27, 0x94D049BB133111EB - _WORD))


@dataclass(frozen=True)
class Draws:
    """One stream of random numbers for each of several seeds. Results lead with the seed axis."""

    keys: Tensor  # (seeds, 1) int64
    stream: str = ""

    @classmethod
    def seeded(cls, seeds: Sequence[int], device: torch.device | str = "cpu") -> Self:
        return cls(torch.tensor([[_digest(str(seed))] for seed in seeds], device=device))

    def fork(self, name: str | int) -> "Draws":
        """An independent stream. The same name gives the same stream."""
        return Draws(self.keys, f"{self.stream}/{name}")

    def at(self, iteration: int | Tensor) -> "Draws":
        """This stream in one iteration. A tensor keeps the counter on the device."""
        return Draws(_mix(self.keys + iteration), self.stream)

    def words(self, count: int) -> Tensor:
        """(seeds, count) uniform 64-bit patterns."""
        positions = torch.arange(count, device=self.keys.device).mul_(_INCREMENT)
        return _mix(positions + (self.keys ^ _digest(self.stream)))

    def below(self, bound: int, count: int) -> Tensor:
        """(seeds, count) integers, uniform in [0, bound)."""
        return self.words(count).remainder_(bound)

    def uniform(self, *shape: int) -> Tensor:
        """(seeds, *shape) floats, uniform in the open interval (−1, 1)."""
        count = math.prod(shape)
        halves = self.words((count + 1) // 2).view(torch.int32)[:, :count]
        return (halves >> 8).float().add_(0.5).mul_(2.0**-23).view(-1, *shape)

    def normal(self, *shape: int) -> Tensor:
        return self.uniform(*shape).erfinv_().mul_(math.sqrt(2))

    def dropout_mask(self, rate: float, *shape: int) -> Tensor:
        """(seeds, *shape) factors: 0 with probability `rate`, else 1 / (1 − rate)."""
        return self.uniform(*shape).ge_(2 * rate - 1).div_(1 - rate)

    def permutation(self, count: int) -> Tensor:
        """(seeds, count): each row is a uniform permutation of range(count)."""
        # Each position rides in the low bits of its random key: a sort is faster than an argsort.
        low_bits = (1 << count.bit_length()) - 1
        keys = self.words(count).bitwise_and_(~low_bits)
        return sort_rows(keys.add_(torch.arange(count, device=keys.device))).bitwise_and_(low_bits)

    def distinct(self, population: int, count: int) -> Tensor:
        """(seeds, count) different integers below `population`, for count ≤ population / 4.

        They are the first distinct values of a stream of independent draws.
        """
        repeats = count * count / (population - count)  # bounds the expected number
        spare = math.ceil(repeats + 16 * math.sqrt(repeats) + 48)  # too few with odds below 1e-20
        values = self.below(population, count + spare)
        ordered, origin = values.sort(stable=True)
        leads_run = ordered.diff(prepend=ordered[:, :1] - 1) != 0
        is_first = torch.empty_like(leads_run).scatter_(1, origin, leads_run)
        slots = torch.where(is_first, is_first.cumsum(1) - 1, count).clamp_(max=count)
        return values.new_zeros(len(values), count + 1).scatter_(1, slots, values)[:, :count]


def sort_rows(keys: Tensor) -> Tensor:
    """Sort along the last axis. On the CPU NumPy's vectorised sort is 15 times PyTorch's."""
    if keys.is_cpu:
        return torch.from_numpy(np.sort(keys.numpy()))
    return keys.sort().values


@lru_cache(maxsize=4096)
def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _mix(words: Tensor) -> Tensor:
    """SplitMix64's finaliser, in place. Signed products wrap as unsigned ones do."""
    for shift, factor in _ROUNDS:
        _xor_shift(words, shift).mul_(factor)
    return _xor_shift(words, 31)


def _xor_shift(words: Tensor, shift: int) -> Tensor:
    # The mask undoes the sign extension of PyTorch's arithmetic shift.
    return words.bitwise_xor_((words >> shift).bitwise_and_((1 << (64 - shift)) - 1))
