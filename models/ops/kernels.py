"""The dense loss's sum over all pairs as one Triton kernel, batched over seeds.

A program keeps a block of rows in registers and streams all columns past it, so no logit reaches
memory. It does the whole square: using the symmetry would need atomic adds, whose order varies.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

MAX_WIDTH = 256  # wider rows no longer fit in registers


@triton.jit  # type: ignore[untyped-decorator]
def all_pairs_kernel(  # type: ignore[no-untyped-def]
    z, out, nodes, width, BLOCK: tl.constexpr, WIDTH: tl.constexpr, GRADIENT: tl.constexpr
):
    """Writes each row of 2 · sigmoid(ZZᵀ)Z, or else each row's sum of softplus(ZZᵀ)."""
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


class FusedAllPairs:
    """`AllPairs` for float32 codes of at most `MAX_WIDTH` values."""

    def value(self, z: Tensor) -> Tensor:
        return _launch(z, z.new_empty(z.shape[:2]), gradient=False).sum(1)

    def gradient(self, z: Tensor) -> Tensor:
        return _launch(z, torch.empty_like(z, memory_format=torch.contiguous_format), gradient=True)


def _launch(z: Tensor, out: Tensor, *, gradient: bool) -> Tensor:
    seeds, nodes, width = z.shape
    sizes = block_sizes(width)
    grid = (triton.cdiv(nodes, sizes["BLOCK"]), seeds)
    all_pairs_kernel[grid](z.contiguous(), out, nodes, width, GRADIENT=gradient, **sizes)
    return out
