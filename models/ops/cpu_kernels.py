"""`Kernels` compiled by Numba, for float32 on one core."""

import numpy as np
import torch
import torch.nn.functional as F
from numba.extending import register_jitable
from numpy.polynomial import Chebyshev, Polynomial
from torch import Tensor

from edgenoise.models.ops.kernels import Kernels
from edgenoise.models.ops.lanes import (
    LANES,
    entry,
    kernel,
    load,
    rounded_down,
    spread,
    store,
    total,
    two_to_the,
)
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.draws import INCREMENT, mixed
from edgenoise.noise.pairs import EMPTY, unpack

TILE = 64  # its logits take 16 KB, which stays in the first-level cache
PAIRS_AT_ONCE = 64  # likewise for their ends' codes
MOST_DENSE_THREADS = 2  # with more, PyTorch's own products are ahead of one compiled core
MOST_DENSE_WIDTH = 64  # wider codes are nearly all products, which oneDNN does as fast
# 2ˣ between 0 and 1, to float32's precision. The highest power comes first.
_EXP2 = tuple(
    Chebyshev.interpolate(np.exp2, 5, [0, 1]).convert(kind=Polynomial).coef[::-1].astype(np.float32)
)

register_jitable(mixed)
register_jitable(unpack)


class CpuKernels(Kernels):
    def words(self, keys: Tensor, stream: int, count: int) -> Tensor:
        out = np.empty((len(keys), count), np.int64)
        _words(out, keys.numpy(), stream)
        return torch.from_numpy(out)

    def uniform(self, words: Tensor) -> Tensor:
        halves = words.numpy().view(np.int32)
        _uniform(halves.view(np.float32), halves)
        return words.view(torch.float32)

    def degrees(self, edges: Tensor, nodes: int) -> Tensor:
        out = np.zeros((len(edges), nodes), np.int32)
        _count_ends(out, edges.numpy())
        return torch.from_numpy(out)

    def propagate(self, edges: Tensor, scales: Tensor, features: Tensor) -> Tensor:
        rows = _padded(features)
        out = torch.empty_like(rows)
        _propagate(out.numpy(), edges.numpy(), scales.numpy(), rows.numpy())
        return out if rows.shape == features.shape else out[:, :, : features.size(2)]

    def add_pair_gradient(
        self, out: Tensor, z: Tensor, pairs: Tensor, weights: Tensor, unused: int
    ) -> None:
        rows = _padded(z)
        sums = out if rows.shape == z.shape else torch.zeros_like(rows)
        _add_pair_gradient(sums.numpy(), rows.numpy(), pairs.numpy(), weights.numpy(), unused)
        if sums is not out:
            out += sums[:, :, : z.size(2)]

    def all_pairs_gradient(self, z: Tensor) -> Tensor:
        _, nodes, width = z.shape
        if torch.get_num_threads() > MOST_DENSE_THREADS or width > MOST_DENSE_WIDTH:
            return super().all_pairs_gradient(z)
        # A node of padding has a code of zero, and so adds nothing.
        tiles = F.pad(z.detach(), (0, -width % LANES, 0, -nodes % TILE)).unflatten(1, (-1, TILE))
        half, logits = z.new_zeros(tiles.shape), z.new_empty(TILE, TILE)  # PyTorch aligns them
        parts = (half, tiles.contiguous(), tiles.mT.contiguous(), logits)
        _add_half_gradient(*(each.numpy() for each in parts))
        return half.flatten(1, 2)[:, :nodes, :width].contiguous().mul_(2)


def _padded(rows: Tensor) -> Tensor:
    """To whole vectors."""
    missing = -rows.size(2) % LANES
    return (F.pad(rows, (0, missing)) if missing else rows).detach().contiguous()


@kernel
def _words(out: Array, keys: Array, stream: int) -> None:
    for seed in range(len(out)):
        key = keys[seed, 0] ^ stream
        for position in range(out.shape[1]):
            out[seed, position] = mixed(key + position * INCREMENT)


@kernel
def _uniform(out: Array, halves: Array) -> None:
    block = np.empty(1024, np.float32)  # a loop that writes where it reads is not vectorised
    for start in range(0, out.size, len(block)):
        given, taken = halves.ravel()[start:], out.ravel()[start:]
        for i in range(min(len(block), len(given))):
            block[i] = (np.float32(given[i] >> 8) + np.float32(0.5)) * np.float32(2.0**-23)
        for i in range(min(len(block), len(given))):
            taken[i] = block[i]


@kernel
def _count_ends(degrees: Array, edges: Array) -> None:
    for seed in range(len(edges)):
        for edge in edges[seed]:
            for end in unpack(edge):
                degrees[seed, end] += edge != EMPTY


@kernel
def _add_both_ways(out: Array, rows: Array, pair: int, weight: np.float32) -> None:
    (a, b), factor = unpack(pair), spread(weight)
    for k in range(0, rows.shape[1], LANES):
        store(out, a, k, load(out, a, k) + factor * load(rows, b, k))
        store(out, b, k, load(out, b, k) + factor * load(rows, a, k))


@kernel
def _propagate(outs: Array, edges: Array, scales: Array, features: Array) -> None:
    for seed in range(len(edges)):
        out, scale, rows = outs[seed], scales[seed], features[seed]
        for node in range(len(rows)):
            own = spread(entry(scale, node, 0) * entry(scale, node, 0))
            for k in range(0, rows.shape[1], LANES):
                store(out, node, k, own * load(rows, node, k))
        for edge in edges[seed]:
            if edge != EMPTY:
                a, b = unpack(edge)
                _add_both_ways(out, rows, edge, entry(scale, a, 0) * entry(scale, b, 0))


@kernel
def _sigmoid_in_place(matrix: Array) -> None:
    one, limit = spread(1), 60  # beyond 2⁶⁰ the products would turn subnormal
    for row in range(len(matrix)):
        for column in range(0, matrix.shape[1], LANES):
            exponent = load(matrix, row, column) * spread(-np.log2(np.e))
            exponent = min(max(exponent, spread(-limit)), spread(limit))
            whole, power = rounded_down(exponent), spread(_EXP2[0])
            for coefficient in _EXP2[1:]:
                power = power * (exponent - whole) + spread(coefficient)
            store(matrix, row, column, one / (one + power * two_to_the(whole)))


@kernel
def _add_pair_gradient(outs: Array, z: Array, pairs: Array, weights: Array, unused: int) -> None:
    logits = np.zeros((1, PAIRS_AT_ONCE), np.float32)
    for seed in range(len(pairs)):
        out, rows, (a, b) = outs[seed], z[seed], weights[seed]
        for start in range(0, pairs.shape[1], PAIRS_AT_ONCE):
            some = pairs[seed, start : start + PAIRS_AT_ONCE]
            for i in range(len(some)):
                (first, second), products = unpack(some[i]), spread(0)
                for k in range(0, rows.shape[1], LANES):
                    products = products + load(rows, first, k) * load(rows, second, k)
                logits[0, i] = total(products)
            _sigmoid_in_place(logits)
            for i in range(len(some)):
                if some[i] != unused:
                    _add_both_ways(out, rows, some[i], a * logits[0, i] - b)


@kernel
def _add_product(out: Array, left: Array, right: Array) -> None:
    """out += left · right, with eight rows of one vector in registers."""
    for i in range(0, len(out), 8):
        for j in range(0, out.shape[1], LANES):
            a = b = c = d = e = f = g = h = spread(0)
            for k in range(len(right)):
                row = load(right, k, j)
                a = a + spread(entry(left, i, k)) * row
                b = b + spread(entry(left, i + 1, k)) * row
                c = c + spread(entry(left, i + 2, k)) * row
                d = d + spread(entry(left, i + 3, k)) * row
                e = e + spread(entry(left, i + 4, k)) * row
                f = f + spread(entry(left, i + 5, k)) * row
                g = g + spread(entry(left, i + 6, k)) * row
                h = h + spread(entry(left, i + 7, k)) * row
            for offset, sums in enumerate((a, b, c, d, e, f, g, h)):
                store(out, i + offset, j, load(out, i + offset, j) + sums)


@kernel
def _add_half_gradient(out: Array, tiles: Array, transposed: Array, logits: Array) -> None:
    """sigmoid(ZZᵀ) Z from the lower triangle. `out` and `tiles` are (seeds, tiles, TILE, k)."""
    for seed in range(len(tiles)):
        for row in range(tiles.shape[1]):
            for column in range(row + 1):
                logits.fill(0)
                _add_product(logits, transposed[seed, row].T, transposed[seed, column])
                _sigmoid_in_place(logits)
                _add_product(out[seed, row], logits, tiles[seed, column])
                if column < row:  # a square on the diagonal is its own mirror image
                    _add_product(out[seed, column], logits.T, tiles[seed, row])
