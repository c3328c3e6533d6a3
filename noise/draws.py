"""Random numbers as a pure function of (seed, stream, iteration, position).

There is no generator state to save, a seed draws the same numbers alone or beside others and on any
device, and a shorter draw is a prefix of a longer one. The numbers are SplitMix64's.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

import numpy as np
import torch
from torch import Tensor

_WORDS_AHEAD = 1 << 21  # 16 MB for each stream
INCREMENT = 0x9E3779B97F4A7C15 - (1 << 64)


def mixed(word):  # type: ignore[no-untyped-def]  # Triton reads annotations as its own
    """SplitMix64's finaliser, in place for an array. Numba and Triton compile it for one word.

    Signed products wrap as unsigned ones do, and the masks undo a shift's sign extension.
    """
    word ^= (word >> 30) & 0x3FFFFFFFF
    word *= -0x40A7B892E31B1A47
    word ^= (word >> 27) & 0x1FFFFFFFFF
    word *= -0x6B2FB644ECCEEE15
    word ^= (word >> 31) & 0x1FFFFFFFF
    return word


class Generator:
    """The arithmetic behind draws. A compiled one gives the same numbers sooner."""

    def words(self, keys: Tensor, stream: int, count: int) -> Tensor:
        positions = torch.arange(count, device=keys.device).mul_(INCREMENT)
        return _mix(positions + (keys ^ stream))

    def uniform(self, words: Tensor) -> Tensor:
        """Two floats in (−1, 1) for each word, which may take its place."""
        return (words.view(torch.int32) >> 8).float().add_(0.5).mul_(2.0**-23)


@dataclass(frozen=True)
class Draws:
    """One stream of random numbers for each of several seeds. Results lead with the seed axis."""

    keys: Tensor  # (seeds, 1) int64
    stream: str = ""
    generator: Generator = field(default_factory=Generator)
    ahead: "tuple[Lookahead, int] | None" = None  # and which of its parts this is

    @classmethod
    def seeded(cls, seeds: Sequence[int], device: torch.device | str = "cpu") -> Self:
        return cls(torch.tensor([[_digest(str(seed))] for seed in seeds], device=device))

    def fork(self, name: str | int) -> "Draws":
        """An independent stream. The same name gives the same stream."""
        return Draws(self.keys, f"{self.stream}/{name}", self.generator, self.ahead)

    def at(self, iteration: int | Tensor) -> "Draws":
        """This stream in one iteration. A tensor keeps the counter on the device.

        With (iterations, 1, 1), the result has a row for each iteration and seed, in that order.
        """
        return Draws(_mix(self.keys + iteration).view(-1, 1), self.stream, self.generator)

    def split(self, parts: int) -> list["Draws"]:
        """Into equal runs of rows. On a GPU, those that are used in order share their calls."""
        ahead = None if self.keys.is_cpu else Lookahead(self, parts)
        return [
            Draws(keys, self.stream, self.generator, (ahead, part) if ahead else None)
            for part, keys in enumerate(self.keys.chunk(parts))
        ]

    def words(self, count: int) -> Tensor:
        """(seeds, count) uniform 64-bit patterns."""
        if self.ahead:
            return self.ahead[0].take(self.ahead[1], self.stream, count)
        return self.generator.words(self.keys, _digest(self.stream), count)

    def below(self, bound: int, count: int) -> Tensor:
        """(seeds, count) integers, uniform in [0, bound)."""
        return self.words(count).remainder_(bound)

    def uniform(self, *shape: int) -> Tensor:
        """(seeds, *shape) floats, uniform in the open interval (−1, 1)."""
        count = math.prod(shape)
        return self.generator.uniform(self.words((count + 1) // 2))[:, :count].reshape(-1, *shape)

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
    """Draws a stream for the next parts too. A plain draw is 15 launches, whatever its size."""

    def __init__(self, whole: Draws, parts: int) -> None:
        self._whole, self._rows = whole, len(whole.keys) // parts
        self._drawn: dict[tuple[str, int], dict[int, Tensor]] = {}

    def take(self, part: int, stream: str, count: int) -> Tensor:
        """Words are handed out once, since their taker changes them in place."""
        if part not in self._drawn.get((stream, count), {}):
            parts = max(_WORDS_AHEAD // max(self._rows * count, 1), 1)
            keys = self._whole.keys[part * self._rows : (part + parts) * self._rows]
            words = Draws(keys, stream, self._whole.generator).words(count).split(self._rows)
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
    """On the CPU a call to NumPy costs a third of one to PyTorch."""
    mixed(words.numpy() if words.is_cpu else words)  # type: ignore[no-untyped-call]
    return words
