"""The `Generator` behind draws, compiled by Numba."""

from functools import partial

import numpy as np
import torch
from numba.extending import register_jitable
from scipy.special import erfinv
from torch import Tensor

from edgenoise.models.ops.lanes import kernel, polynomial_for
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.draws import INCREMENT, Generator, mixed

BLOCK = 512  # words at a time, which stay in the first-level cache until they are floats
_MIDDLE = 2.4  # of the values that s takes below
_ROOT_HALF = np.float32(0.5**0.5).view(np.int32)

register_jitable(mixed)


def _quantile_over_u(shifted: Array) -> Array:
    """A smooth function of s = √−log₂(1 − u²), unlike the quantile itself (Giles, 2010)."""
    u = np.sqrt(1 - np.exp2(-((shifted + _MIDDLE) ** 2)))
    return np.asarray(2**0.5 * erfinv(u) / u)


_QUANTILE = polynomial_for(_quantile_over_u, 16, -_MIDDLE, _MIDDLE)
_LOG2_OVER_X = polynomial_for(lambda x: np.log2(1 + x) / x, 7, 0.5**0.5 - 1, 2**0.5 - 1)


class CpuGenerator(Generator):
    def words(self, keys: Tensor, stream: int, count: int) -> Tensor:
        out = np.empty((len(keys), count), np.int64)
        _words(out, keys.numpy(), stream)
        return torch.from_numpy(out)

    def uniform(self, keys: Tensor, stream: int, count: int) -> Tensor:
        out = torch.empty(len(keys), count, dtype=torch.float32)
        _floats(out.numpy(), keys.numpy(), stream, False)
        return out

    def normal(self, keys: Tensor, stream: int, count: int) -> Tensor:
        out = torch.empty(len(keys), count, dtype=torch.float32)
        _floats(out.numpy(), keys.numpy(), stream, True)
        return out


@kernel
def _fill(words: Array, key: int, first: int) -> None:
    for i in range(len(words)):
        words[i] = mixed(key + (first + i) * INCREMENT)


@kernel
def _words(out: Array, keys: Array, stream: int) -> None:
    for row in range(len(out)):
        _fill(out[row], keys[row, 0] ^ stream, 0)


@kernel
def _floats(out: Array, keys: Array, stream: int, is_normal: bool) -> None:
    words = np.empty(BLOCK, np.int64)
    halves = words.view(np.int32)
    for row in range(len(out)):
        for start in range(0, out.shape[1], 2 * BLOCK):
            _fill(words, keys[row, 0] ^ stream, start // 2)
            block = out[row, start : start + 2 * BLOCK]
            for i in range(len(block)):
                block[i] = (np.float32(halves[i] >> 8) + np.float32(0.5)) * np.float32(2.0**-23)
            if is_normal:
                _to_normal(block, halves.view(np.float32))


@partial(kernel, fastmath={"contract"})
def _to_normal(values: Array, scratch: Array) -> None:
    """√2 · erfinv(u), in place. Spelled out, since a call to `log` is not vectorised."""
    one = np.float32(1)
    for i in range(len(values)):
        bits = np.float32((one - values[i]) * (one + values[i])).view(np.int32)
        exponent = np.int32(bits - _ROOT_HALF) >> 23  # it leaves a factor between √½ and √2
        x, ratio = np.int32(bits - (exponent << 23)).view(np.float32) - one, _LOG2_OVER_X[0]
        for power in range(1, len(_LOG2_OVER_X)):
            ratio = ratio * x + _LOG2_OVER_X[power]
        scratch[i] = np.sqrt(abs(np.float32(exponent) + x * ratio)) - np.float32(_MIDDLE)
    for i in range(len(values)):
        ratio = _QUANTILE[0]
        for power in range(1, len(_QUANTILE)):
            ratio = ratio * scratch[i] + _QUANTILE[power]
        values[i] *= ratio
