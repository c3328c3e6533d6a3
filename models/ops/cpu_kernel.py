"""The dense loss's gradient as one Numba kernel, for one thread.

The logits of a few rows against a panel of columns go through the sigmoid and both products while
they are in the first-level cache. Every inner loop runs along a panel, so LLVM vectorises it.
"""

from contextlib import suppress

import numba
import numpy as np
import torch
import torch.nn.functional as F
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray
from torch import Tensor

from edgenoise.models.ops.pair_sums import AllPairs

Floats = NDArray[np.float32]
Four = tuple[np.float32, np.float32, np.float32, np.float32]

PANEL = 256  # at 128 the loops' set-up adds a sixth, and more is no faster
ROWS = 16
# 2ˣ between 0 and 1, to float32's precision. The highest power comes first.
_EXP2 = tuple(
    Chebyshev.interpolate(np.exp2, 5, [0, 1]).convert(kind=Polynomial).coef[::-1].astype(np.float32)
)
_compiled = numba.njit(fastmath={"contract", "reassoc", "nsz"}, error_model="numpy", nogil=True)


class CompiledAllPairs(AllPairs):
    """For float32 codes on the CPU."""

    def gradient(self, z: Tensor) -> Tensor:
        _, nodes, width = z.shape
        # A node of padding has a code of zero, and so adds nothing.
        codes = F.pad(z.detach(), (0, -width % 4, 0, -nodes % PANEL)).contiguous()
        panels = codes.unflatten(1, (-1, PANEL)).mT.contiguous()
        by_row, by_panel = torch.zeros_like(codes), torch.zeros_like(panels)
        tile = z.new_empty(ROWS, PANEL).numpy()  # PyTorch aligns it for vector loads
        for own, panel, row_sums, panel_sums in zip(
            codes.numpy(), panels.numpy(), by_row.numpy(), by_panel.numpy(), strict=True
        ):
            _add_half_gradient(own, panel, row_sums, panel_sums, tile, nodes)
        by_row.view_as(by_panel.mT).add_(by_panel.mT)
        return 2 * by_row[:, :nodes, :width]


@_compiled
def _across(matrix: Floats, row: int, start: int) -> Four:
    return (
        matrix[row, start],
        matrix[row, start + 1],
        matrix[row, start + 2],
        matrix[row, start + 3],
    )


@_compiled
def _plus_dot(total: np.float32, a: Four, b: Four) -> np.float32:
    return total + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@_compiled
def _plus_multiple(totals: Four, a: np.float32, b: Four) -> Four:
    return totals[0] + a * b[0], totals[1] + a * b[1], totals[2] + a * b[2], totals[3] + a * b[3]


@_compiled
def _add_product(out: Floats, left: Floats, right: Floats) -> None:
    """out (m, PANEL) += left (m, k) · right (k, PANEL), with 2 × 4 of left in registers."""
    for i in range(0, len(out), 2):
        for k in range(0, len(right), 4):
            upper, lower = _across(left, i, k), _across(left, i + 1, k)
            for j in range(PANEL):
                column = right[k, j], right[k + 1, j], right[k + 2, j], right[k + 3, j]
                out[i, j] = _plus_dot(out[i, j], upper, column)
                out[i + 1, j] = _plus_dot(out[i + 1, j], lower, column)


@_compiled
def _add_inner_products(out: Floats, left: Floats, right: Floats) -> None:
    """out (m, k) += left (m, PANEL) · right (k, PANEL)ᵀ, with 2 × 4 of out in registers."""
    for i in range(0, len(out), 2):
        for k in range(0, len(right), 4):
            upper, lower = _across(out, i, k), _across(out, i + 1, k)
            for j in range(PANEL):
                column = right[k, j], right[k + 1, j], right[k + 2, j], right[k + 3, j]
                upper = _plus_multiple(upper, left[i, j], column)
                lower = _plus_multiple(lower, left[i + 1, j], column)
            for offset in range(4):
                out[i, k + offset], out[i + 1, k + offset] = upper[offset], lower[offset]


@_compiled
def _sigmoid_in_place(values: Floats) -> None:
    """Spelled out, since a call to `exp` is not vectorised."""
    one, limit = np.float32(1), np.float32(60)  # beyond 2⁶⁰ the products would turn subnormal
    for j in range(len(values)):
        exponent = min(max(values[j] * np.float32(-np.log2(np.e)), -limit), limit)
        whole, power = np.floor(exponent), _EXP2[0]
        for coefficient in _EXP2[1:]:
            power = power * (exponent - whole) + coefficient
        whole_power = np.int32((np.int32(whole) + 127) << 23).view(np.float32)  # IEEE 754's bits
        values[j] = one / (one + power * whole_power)


@_compiled
def _add_half_gradient(
    codes: Floats, panels: Floats, by_row: Floats, by_panel: Floats, tile: Floats, nodes: int
) -> None:
    """sigmoid(ZZᵀ) Z from the lower triangle, in two parts.

    `codes` and `by_row` are (padded nodes, k). `panels` and `by_panel` are (panels, k, PANEL).
    """
    for index in range(len(panels)):
        for start in range(index * PANEL, nodes, ROWS):
            rows = codes[start : start + ROWS]
            tile.fill(0)
            _add_product(tile, rows, panels[index])
            _sigmoid_in_place(tile.ravel())
            _add_inner_products(by_row[start : start + ROWS], tile, panels[index])
            if start >= (index + 1) * PANEL:  # a square on the diagonal is its own mirror image
                _add_product(by_panel[index], rows.T, tile)


with suppress(RuntimeError):  # with nowhere to write, each process compiles it again
    _add_half_gradient.enable_caching()
