"""Random numbers as a pure function of (seed, stream, iteration, position).

There is no generator state to save, a seed draws the same numbers alone or beside others and on any
device, and a shorter draw is a prefix of a longer one. The numbers are SplitMix64's.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

_WORDS_AHEAD = 1 << 21  # 16 MB for each stream
_WORD = 1 << 64
_INCREMENT = 0x9E3779B97F4A7C15 - _WORD
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - _WORD), (27, 0x94D049BB133111EB - _WORD), (31, None))


@dataclass(frozen=True)
class Draws:
    """One stream of random numbers for each of several seeds. Results lead with the seed axis."""

    keys: Tensor  # (seeds, 1) int64
    stream: str = ""
    ahead: "tuple[Lookahead, int] | None" = None  # and which of its parts this is

    @classmethod
    def seeded(cls, seeds: Sequence[int], device: torch.device | str = "cpu") -> Self:
        return cls(torch.tensor([[_digest(str(seed))] for seed in seeds], device=device))

    def fork(self, name: str | int) -> "Draws":
        """An independent stream. The same name gives the same stream."""
        return Draws(self.keys, f"{self.stream}/{name}", self.ahead)

    def at(self, iteration: int | Tensor) -> "Draws":
        """This stream in one iteration. A tensor keeps the counter on the device.

        With (iterations, 1, 1), the result has a row for each iteration and seed, in that order.
        """
        return Draws(_mix(self.keys + iteration).view(-1, 1), self.stream)

    def split(self, parts: int) -> list["Draws"]:
        """Into equal runs of rows. On a GPU, those that are used in order share their calls."""
        ahead = None if self.keys.is_cpu else Lookahead(self.keys, parts)
        chunks = enumerate(self.keys.chunk(parts))
        return [Draws(keys, self.stream, (ahead, part) if ahead else None) for part, keys in chunks]

    def words(self, count: int) -> Tensor:
        """(seeds, count) uniform 64-bit patterns."""
        if self.ahead:
            return self.ahead[0].take(self.ahead[1], self.stream, count)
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
        ordered, origin = _sorted_stably(values, population)
        leads_run = ordered.diff(prepend=ordered[:, :1] - 1) != 0
        is_first = torch.empty_like(leads_run).scatter_(1, origin, leads_run)
        slots = torch.where(is_first, is_first.cumsum(1) - 1, count).clamp_(max=count)
        return values.new_zeros(len(values), count + 1).scatter_(1, slots, values)[:, :count]


def seed_or_random(seed: int | None) -> int:
    """Without a seed, PyTorch's global generator picks one, so `torch.manual_seed` governs it."""
    return int(torch.randint(1 << 62, ()) if seed is None else seed)


class Lookahead:
    """Draws a stream for the next parts too. A draw is 15 kernel launches, whatever its size."""

    def __init__(self, keys: Tensor, parts: int) -> None:
        self._keys, self._rows = keys, len(keys) // parts
        self._drawn: dict[tuple[str, int], dict[int, Tensor]] = {}

    def take(self, part: int, stream: str, count: int) -> Tensor:
        """Words are handed out once, since their taker changes them in place."""
        if part not in self._drawn.get((stream, count), {}):
            parts = max(_WORDS_AHEAD // max(self._rows * count, 1), 1)
            keys = self._keys[part * self._rows : (part + parts) * self._rows]
            words = Draws(keys, stream).words(count).split(self._rows)
            self._drawn[stream, count] = dict(enumerate(words, part))
        return self._drawn[stream, count].pop(part)


def sort_rows(keys: Tensor) -> Tensor:
    """Sort along the last axis. On the CPU NumPy's vectorised sort is 15 times PyTorch's."""
    if keys.is_cpu:
        return torch.from_numpy(np.sort(keys.numpy()))
    return keys.sort().values


def _sorted_stably(values: Tensor, bound: int) -> tuple[Tensor, Tensor]:
    """Values below `bound`, sorted, and where each came from."""
    bits = values.size(1).bit_length()
    if bound.bit_length() + bits > 63:
        return values.sort(stable=True)
    keys = sort_rows(
        torch.arange(values.size(1), device=values.device).add(values, alpha=1 << bits)
    )
    return keys >> bits, keys & ((1 << bits) - 1)


@lru_cache(maxsize=4096)
def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _mix(words: Tensor) -> Tensor:
    """SplitMix64's finaliser, in place. Signed products wrap as unsigned ones do."""
    values = _cheapest(words)
    for shift, factor in _ROUNDS:
        shifted = values >> shift
        shifted &= (1 << (64 - shift)) - 1  # undoes the sign extension
        values ^= shifted
        if factor:
            values *= factor
    return words


def _cheapest(tensor: Tensor) -> Any:
    """The same memory. On the CPU a call to NumPy costs a third of one to PyTorch."""
    return tensor.numpy() if tensor.is_cpu else tensor
