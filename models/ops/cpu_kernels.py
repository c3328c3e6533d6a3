"""`Kernels` compiled by Numba, for float32 on one core."""

from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba.extending import register_jitable
from torch import Tensor

from edgenoise.models.ops.cpu_draws import CpuGenerator
from edgenoise.models.ops.kernels import Kernels
from edgenoise.models.ops.lanes import (
    LANES,
    entry,
    kernel,
    load,
    polynomial_for,
    rounded_down,
    spread,
    store,
    total,
    two_to_the,
)
from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.sparse import SparseBlocks
from edgenoise.noise.pairs import EMPTY, unpack

TILE = 64  # its logits take 16 KB, which stays in the first-level cache
SPAN = 16  # columns of a product at once: one vector with AVX-512, and else two
_BELOW, _BESIDE = (4, 0) if LANES == SPAN else (0, LANES)  # where the second group of sums lies
PAIRS_AT_ONCE = 64  # likewise for their ends' codes
MOST_DENSE_THREADS = 2  # with more, PyTorch's own products are ahead of one compiled core
MOST_DENSE_WIDTH = 64  # wider codes are nearly all products, which oneDNN does as fast
_EXP2 = polynomial_for(np.exp2, 5, 0, 1)  # to float32's precision

register_jitable(unpack)


class CpuKernels(CpuGenerator, Kernels):
    def sparse_product(self, matrix: SparseBlocks, dense: Tensor) -> Tensor:
        seeds, _, width = dense.shape
        if width % (2 * LANES):
            return matrix @ dense
        out = dense.new_empty(seeds, (len(matrix.offsets) - 1) // seeds, width)
        parts = _arrays(matrix.offsets, matrix.columns, matrix.values, dense)
        _sparse_product(out.numpy().reshape(-1, width), *parts)
        return out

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

    def sample(self, heads: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        if noise.size(2) % LANES:
            return super().sample(heads, noise)
        z, divergence = noise.new_empty(noise.shape), noise.new_empty(len(noise))
        _sample(*_arrays(z, divergence, heads, noise))
        return z, divergence

    def sample_gradient(
        self, heads: Tensor, noise: Tensor, at_z: Tensor, at_divergence: float
    ) -> Tensor:
        if noise.size(2) % LANES:
            return super().sample_gradient(heads, noise, at_z, at_divergence)
        out = heads.new_empty(heads.shape)
        _sample_gradient(*_arrays(out, heads, noise, at_z), at_divergence)
        return out

    def all_pairs_gradient(self, z: Tensor) -> Tensor:
        _, nodes, width = z.shape
        if torch.get_num_threads() > MOST_DENSE_THREADS or width > MOST_DENSE_WIDTH:
            return super().all_pairs_gradient(z)
        # A node of padding has a code of zero, and so adds nothing.
        tiles = F.pad(z.detach(), (0, -width % SPAN, 0, -nodes % TILE)).unflatten(1, (-1, TILE))
        half, logits = z.new_zeros(tiles.shape), z.new_empty(TILE, TILE)  # PyTorch aligns them
        parts = (half, tiles.contiguous(), tiles.mT.contiguous(), logits)
        _add_half_gradient(*(each.numpy() for each in parts))
        return half.flatten(1, 2)[:, :nodes, :width].contiguous().mul_(2)


def _arrays(*tensors: Tensor) -> list[Array]:
    return [tensor.contiguous().numpy() for tensor in tensors]


def _padded(rows: Tensor) -> Tensor:
    """To whole vectors."""
    missing = -rows.size(2) % LANES
    return (F.pad(rows, (0, missing)) if missing else rows).contiguous()


@kernel
def _sparse_product(
    out: Array, offsets: Array, columns: Array, values: Array, dense: Array
) -> None:
    rows, weights = dense.reshape(-1, dense.shape[2]), values.reshape(1, -1)
    places = columns.reshape(1, -1)
    for row in range(len(out)):
        for k in range(0, rows.shape[1], 2 * LANES):
            first = second = spread(0)
            for i in range(offsets[row], offsets[row + 1]):
                weight, column = spread(entry(weights, 0, i)), entry(places, 0, i)
                first = first + weight * load(rows, column, k)
                second = second + weight * load(rows, column, k + LANES)
            store(out, row, k, first)
            store(out, row, k + LANES, second)


@kernel
def _count_ends(degrees: Array, edges: Array) -> None:
    for seed in range(len(edges)):
        for edge in edges[seed]:
            for end in unpack(edge):
                degrees[seed, end] += edge != EMPTY


@kernel
def _add_both_ways(out: Array, rows: Array, pair: Any, weight: np.float32) -> None:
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
def _exp(lanes: Any) -> Any:
    limit = 60  # beyond 2⁶⁰ the products would turn subnormal
    exponent = min(max(lanes * spread(np.log2(np.e)), spread(-limit)), spread(limit))
    whole, power = rounded_down(exponent), spread(_EXP2[0])
    for i in range(1, len(_EXP2)):
        power = power * (exponent - whole) + spread(_EXP2[i])
    return power * two_to_the(whole)


@kernel
def _sample(z: Array, divergence: Array, heads: Array, noise: Array) -> None:
    seeds, nodes, width = noise.shape
    for seed in range(seeds):
        out, own, drawn, doubled = z[seed], heads[seed], noise[seed], 0.0
        for node in range(nodes):
            for k in range(0, width, LANES):
                mean, log_deviation = load(own, node, k), load(own, node, width + k)
                deviation = _exp(log_deviation)
                store(out, node, k, mean + deviation * load(drawn, node, k))
                excess = deviation * deviation - spread(1)
                doubled += total(excess + mean * mean - spread(2) * log_deviation)
        divergence[seed] = doubled / (2 * nodes**2)


@kernel
def _sample_gradient(
    outs: Array, heads: Array, noise: Array, at_z: Array, at_divergence: float
) -> None:
    seeds, nodes, width = noise.shape
    for seed in range(seeds):
        out, own, drawn, at = outs[seed], heads[seed], noise[seed], at_z[seed]
        weight = spread(at_divergence / nodes**2)
        for node in range(nodes):
            for k in range(0, width, LANES):
                slope, deviation = load(at, node, k), _exp(load(own, node, width + k))
                at_deviation = slope * load(drawn, node, k) + weight * deviation
                store(out, node, k, slope + weight * load(own, node, k))
                store(out, node, width + k, at_deviation * deviation - weight)


@kernel
def _sigmoid_in_place(matrix: Array) -> None:
    for row in range(len(matrix)):
        for k in range(0, matrix.shape[1], LANES):
            store(matrix, row, k, spread(1) / (spread(1) + _exp(spread(0) - load(matrix, row, k))))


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
    """out += left · right, with two groups of four rows of one vector in registers."""
    for i in range(0, len(out), 4 + _BELOW):
        for j in range(0, out.shape[1], SPAN):
            a = b = c = d = e = f = g = h = spread(0)
            for k in range(len(right)):
                first, second = load(right, k, j), load(right, k, j + _BESIDE)
                a = a + spread(entry(left, i, k)) * first
                b = b + spread(entry(left, i + 1, k)) * first
                c = c + spread(entry(left, i + 2, k)) * first
                d = d + spread(entry(left, i + 3, k)) * first
                e = e + spread(entry(left, i + _BELOW, k)) * second
                f = f + spread(entry(left, i + _BELOW + 1, k)) * second
                g = g + spread(entry(left, i + _BELOW + 2, k)) * second
                h = h + spread(entry(left, i + _BELOW + 3, k)) * second
            _add_rows(out, i, j, (a, b, c, d))
            _add_rows(out, i + _BELOW, j + _BESIDE, (e, f, g, h))


@partial(kernel, inline="always")
def _add_rows(out: Array, row: int, column: int, vectors: Any) -> None:
    for offset, sums in enumerate(vectors):
        store(out, row + offset, column, load(out, row + offset, column) + sums)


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
