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
    """The arithmetic behind draws. A compiled one gives the same numbers, to rounding."""

    def words(self, keys: Tensor, stream: int, count: int) -> Tensor:
        positions = torch.arange(count, device=keys.device).mul_(INCREMENT)
        return _mix(positions + (keys ^ stream))

    def uniform(self, keys: Tensor, stream: int, count: int) -> Tensor:
        """A word gives two floats, each from the top 24 bits of a half."""
        halves = self.words(keys, stream, (count + 1) // 2).view(torch.int32)[:, :count]
        return (halves >> 8).float().add_(0.5).mul_(2.0**-23)

    def normal(self, keys: Tensor, stream: int, count: int) -> Tensor:
        return self.uniform(keys, stream, count).erfinv_().mul_(math.sqrt(2))


@dataclass(frozen=True)
class Draws:
    """One stream of random numbers for each of several seeds. Results lead with the seed axis."""

    keys: Tensor  # (seeds, 1) int64
    stream: str = ""
    generator: Generator = field(default_factory=Generator)

    @classmethod
    def seeded(cls, seeds: Sequence[int], device: torch.device | str = "cpu") -> Self:
        return cls(torch.tensor([[_digest(str(seed))] for seed in seeds], device=device))

    def fork(self, name: str | int) -> "Draws":
        """An independent stream. The same name gives the same stream."""
        return Draws(self.keys, f"{self.stream}/{name}", self.generator)

    def at(self, iteration: int | Tensor) -> "Draws":
        """This stream in one iteration. A tensor keeps the counter on the device.

        With (iterations, 1, 1), the result has a row for each iteration and seed, in that order.
        """
        return Draws(_mix(self.keys + iteration).view(-1, 1), self.stream, self.generator)

    def split(self, parts: int) -> list["Draws"]:
        """Into equal runs of rows."""
        return [Draws(keys, self.stream, self.generator) for keys in self.keys.chunk(parts)]

    def words(self, count: int) -> Tensor:
        """(seeds, count) uniform 64-bit patterns."""
        return self.generator.words(self.keys, _digest(self.stream), count)

    def below(self, bound: int, count: int) -> Tensor:
        """(seeds, count) integers, uniform in [0, bound)."""
        words = self.words(count)
        if not words.is_cpu:
            return words.remainder_(bound)
        values = words.numpy()
        values -= values // bound * bound  # NumPy vectorises this division, and no remainder
        return words

    def uniform(self, *shape: int) -> Tensor:
        """(seeds, *shape) floats, uniform in the open interval (−1, 1)."""
        flat = self.generator.uniform(self.keys, _digest(self.stream), math.prod(shape))
        return flat.view(-1, *shape)

    def normal(self, *shape: int) -> Tensor:
        flat = self.generator.normal(self.keys, _digest(self.stream), math.prod(shape))
        return flat.view(-1, *shape)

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


def sort_rows(keys: Tensor) -> Tensor:
    """Sort along the last axis. On the CPU NumPy's vectorised sort is 15 times PyTorch's."""
    if keys.is_cpu:
        return torch.from_numpy(np.sort(keys.numpy()))
    return keys.sort().values


def count_up_to(ordered: Tensor, values: Tensor) -> Tensor:
    """For each value, how many of its row of `ordered` are no larger."""
    if not values.is_cpu:
        return torch.searchsorted(ordered, values.contiguous(), right=True)
    counts, given = np.empty(values.shape, np.int64), values.numpy()
    for out, row, own, order in zip(counts, ordered.numpy(), given, given.argsort(), strict=True):
        out[order] = row.searchsorted(own[order], "right")  # in order, its branches are predictable
    return torch.from_numpy(counts)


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
