"""`Kernels` compiled by Triton, for float32, with all seeds in one launch."""

from types import FunctionType

import torch
import triton
import triton.language as tl
from torch import Tensor

from edgenoise.models.ops.kernels import Kernels
from edgenoise.models.ops.sparse import SparseBlocks
from edgenoise.noise import draws
from edgenoise.noise.pairs import EMPTY

MOST_DENSE_WIDTH = 256  # wider rows no longer fit in registers
VALUES = 1024  # that a program of four warps holds at once

_INCREMENT = tl.constexpr(draws.INCREMENT)
_EMPTY = tl.constexpr(EMPTY)
_mixed = triton.jit(FunctionType(draws.mixed.__code__, globals()))  # where Triton finds `tl`


class GpuKernels(Kernels):
    def words(self, keys: Tensor, stream: int, count: int) -> Tensor:
        return _drawn(words_kernel, keys.new_empty(len(keys), count), keys, stream)

    def uniform(self, keys: Tensor, stream: int, count: int) -> Tensor:
        out = keys.new_empty(len(keys), count, dtype=torch.float32)
        return _drawn(uniform_kernel, out, keys, stream)

    def sparse_product(self, matrix: SparseBlocks, dense: Tensor) -> Tensor:
        """CUDA's own walks a row in one thread, so the commonest feature holds up all others."""
        (seeds, _, width), rows = dense.shape, len(matrix.offsets) - 1
        out = dense.new_empty(seeds, rows // seeds, width)
        parts = (matrix.offsets, matrix.columns, matrix.values.contiguous(), dense.contiguous())
        sparse_product_kernel[(rows,)](out, *parts, width, **row_sizes(width), num_warps=2)
        return out

    def propagate(self, edges: Tensor, scales: Tensor, features: Tensor) -> Tensor:
        (seeds, nodes, width), features = features.shape, features.contiguous()
        out, sizes = features * scales.square(), row_sizes(width)
        grid = (triton.cdiv(edges.size(1), sizes["BLOCK"]), seeds)
        propagate_kernel[grid](out, features, edges, scales, nodes, edges.size(1), width, **sizes)
        return out

    def add_pair_gradient(
        self, out: Tensor, z: Tensor, pairs: Tensor, weights: Tensor, unused: int
    ) -> None:
        (seeds, nodes, width), count = z.shape, pairs.size(1)
        sizes, strides = row_sizes(width), (pairs.stride(0), weights.stride(0))
        pair_gradient_kernel[triton.cdiv(count, sizes["BLOCK"]), seeds](
            out, z.contiguous(), pairs, weights, *strides, unused, nodes, count, width, **sizes
        )

    def all_pairs_sum(self, z: Tensor) -> Tensor:
        if z.size(2) > MOST_DENSE_WIDTH:
            return super().all_pairs_sum(z)
        return _over_all_pairs(z, z.new_empty(z.shape[:2]), gradient=False).sum(1)

    def all_pairs_gradient(self, z: Tensor) -> Tensor:
        if z.size(2) > MOST_DENSE_WIDTH:
            return super().all_pairs_gradient(z)
        return _over_all_pairs(z, z.new_empty(z.shape), gradient=True)


def row_sizes(width: int) -> dict[str, int]:
    padded = triton.next_power_of_2(width)
    return {"BLOCK": max(VALUES // padded, 1), "WIDTH": padded}


def _drawn(kernel: triton.JITFunction, out: Tensor, keys: Tensor, stream: int) -> Tensor:
    grid = (triton.cdiv(out.size(1), VALUES) * len(out),)
    kernel[grid](out, keys.contiguous(), stream, out.size(1), BLOCK=VALUES)
    return out


def _over_all_pairs(z: Tensor, out: Tensor, *, gradient: bool) -> Tensor:
    seeds, nodes, width = z.shape
    sizes = block_sizes(width)
    grid = (triton.cdiv(nodes, sizes["BLOCK"]), seeds)
    all_pairs_kernel[grid](z.contiguous(), out, nodes, width, GRADIENT=gradient, **sizes)
    return out


@triton.jit
def _positions(count, BLOCK: tl.constexpr):
    """This program's row, and its positions in that."""
    program, blocks = tl.program_id(0), tl.cdiv(count, BLOCK)
    return (program // blocks).to(tl.int64), (program % blocks).to(tl.int64) * BLOCK + tl.arange(
        0, BLOCK
    )


@triton.jit(do_not_specialize=["stream", "count"])
def words_kernel(words, keys, stream: tl.int64, count, BLOCK: tl.constexpr):
    row, at = _positions(count, BLOCK)
    word = _mixed((tl.load(keys + row) ^ stream) + at * _INCREMENT)
    tl.store(words + row * count + at, word, at < count)


@triton.jit(do_not_specialize=["stream", "count"])
def uniform_kernel(out, keys, stream: tl.int64, count, BLOCK: tl.constexpr):
    row, at = _positions(count, BLOCK)
    word = _mixed((tl.load(keys + row) ^ stream) + (at >> 1) * _INCREMENT)
    top = (word >> (32 * (at & 1))).to(tl.int32) >> 8
    tl.store(out + row * count + at, (top.to(tl.float32) + 0.5) * 2.0**-23, at < count)


@triton.jit
def sparse_product_kernel(
    out, offsets, columns, values, dense, width, BLOCK: tl.constexpr, WIDTH: tl.constexpr
):
    row, features = tl.program_id(0).to(tl.int64), tl.arange(0, WIDTH)
    stop, sums = tl.load(offsets + row + 1), tl.zeros((BLOCK, WIDTH), tl.float32)
    for start in range(tl.load(offsets + row), stop, BLOCK):
        entries = (start + tl.arange(0, BLOCK))[:, None]
        places = (
            tl.load(columns + entries, entries < stop, 0).to(tl.int64) * width + features[None, :]
        )
        rows = tl.load(dense + places, (entries < stop) & (features[None, :] < width), 0.0)
        sums += tl.load(values + entries, entries < stop, 0.0) * rows
    tl.store(out + row * width + features, tl.sum(sums, 0), features < width)


@triton.jit
def _ends(pairs, count, unused, nodes, BLOCK: tl.constexpr):
    """This program's pairs as columns: their nodes, counted through all seeds, and which count."""
    slots = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    packed, first_node = tl.load(pairs + slots, slots < count, 0), _seed() * nodes
    is_used = (slots < count) & (packed != unused)
    return first_node + (packed >> 32), first_node + (packed & 0xFFFFFFFF), is_used


@triton.jit
def _seed():
    return tl.program_id(1).to(tl.int64)


@triton.jit(do_not_specialize=["nodes", "count"])
def propagate_kernel(
    out, rows, edges, scales, nodes, count, width, BLOCK: tl.constexpr, WIDTH: tl.constexpr
):
    a, b, is_used = _ends(edges + _seed() * count, count, _EMPTY, nodes, BLOCK)
    weight, features = tl.load(scales + a) * tl.load(scales + b), tl.arange(0, WIDTH)[None, :]
    a, b, is_inside = a * width + features, b * width + features, is_used & (features < width)
    left, right = tl.load(rows + a, is_inside), tl.load(rows + b, is_inside)
    tl.atomic_add(out + a, weight * right, is_inside, sem="relaxed")
    tl.atomic_add(out + b, weight * left, is_inside, sem="relaxed")


@triton.jit(do_not_specialize=["pair_stride", "weight_stride", "unused", "nodes", "count"])
def pair_gradient_kernel(
    out,
    z,
    pairs,
    weights,
    pair_stride,
    weight_stride,
    unused,
    nodes,
    count,
    width,
    BLOCK: tl.constexpr,
    WIDTH: tl.constexpr,
):
    a, b, is_used = _ends(pairs + _seed() * pair_stride, count, unused, nodes, BLOCK)
    weights, features = weights + _seed() * weight_stride, tl.arange(0, WIDTH)[None, :]
    a, b, is_inside = a * width + features, b * width + features, is_used & (features < width)
    left, right = tl.load(z + a, is_inside, 0.0), tl.load(z + b, is_inside, 0.0)
    slope = tl.load(weights) * tl.sigmoid(tl.sum(left * right, 1)[:, None]) - tl.load(weights + 1)
    tl.atomic_add(out + a, slope * right, is_inside, sem="relaxed")
    tl.atomic_add(out + b, slope * left, is_inside, sem="relaxed")


@triton.jit(do_not_specialize=["nodes"])
def all_pairs_kernel(
    z, out, nodes, width, BLOCK: tl.constexpr, WIDTH: tl.constexpr, GRADIENT: tl.constexpr
):
    """Writes each row of 2 · sigmoid(ZZᵀ)Z, or else each row's sum of softplus(ZZᵀ).

    A program keeps a block of rows in registers and streams all columns past it, so no logit
    reaches memory.
    """
    first_row = tl.program_id(1).to(tl.int64) * nodes
    rows, features = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, WIDTH)[None, :]
    places = (first_row + rows[:, None]) * width + features
    is_inside = (rows[:, None] < nodes) & (features < width)
    own = tl.load(z + places, is_inside, 0.0)
    gradient, value = tl.zeros((BLOCK, WIDTH), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for start in range(0, nodes, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        is_column = (columns[:, None] < nodes) & (features < width)
        others = tl.load(z + (first_row + columns[:, None]) * width + features, is_column, 0.0)
        # Three TF32 products on the tensor cores have about the accuracy of one in float32.
        logits = tl.dot(own, tl.trans(others), input_precision="tf32x3")
        if GRADIENT:  # a column of padding is zero, and so adds nothing
            gradient = tl.dot(tl.sigmoid(logits), others, gradient, input_precision="tf32x3")
        else:
            softplus = tl.maximum(logits, 0.0) + tl.log(1.0 + tl.exp(-tl.abs(logits)))
            value += tl.sum(tl.where(columns[None, :] < nodes, softplus, 0.0), 1)
    if GRADIENT:
        tl.store(out + places, 2.0 * gradient, is_inside)
    else:
        tl.store(out + first_row + rows, value, rows < nodes)


def block_sizes(width: int) -> dict[str, int]:
    """A product's sides are powers of two from 16. Wide rows leave room for fewer."""
    padded = max(triton.next_power_of_2(width), 16)
    return {"BLOCK": 64 if padded <= 64 else 32 if padded == 128 else 16, "WIDTH": padded}
