"""Dense matrix products: most of the arithmetic of the dense loss and of the Graph-CAE."""

from typing import Any

import torch
from torch import Tensor

ONEDNN_FROM = 1 << 20  # multiplications from which oneDNN's gain outweighs its set-up
_HAS_ONEDNN = torch.backends.mkldnn.is_available()


def product(left: Tensor, right: Tensor, *, then_sigmoid: bool = False) -> Tensor:
    """(1 or seeds, m, k) times (seeds, k, n), without a gradient."""
    left = left.expand(len(right), -1, -1)
    suits_onednn = right.is_cpu and right.dtype == torch.float32 and _HAS_ONEDNN
    if not suits_onednn or left.size(1) * right[0].numel() < ONEDNN_FROM:
        return left.bmm(right).sigmoid_() if then_sigmoid else left.bmm(right)
    # PyTorch's own products go to MKL, which takes twice oneDNN's time on AMD processors. This is
    # the operator that PyTorch's compiler emits for a linear layer.
    after = "sigmoid" if then_sigmoid else "none"
    products: list[Tensor] = [
        torch.ops.mkldnn._linear_pointwise(a, b.T, None, after, [], "")
        for a, b in zip(left, right.contiguous(), strict=True)
    ]
    return products[0][None] if len(products) == 1 else torch.stack(products)


def transform(matrix: Tensor, signals: Tensor) -> Tensor:
    """(1 or seeds, m, n) times (seeds, n, ...), differentiable in the signals."""
    flat: Tensor = _Transform.apply(signals.flatten(2), matrix)  # type: ignore[no-untyped-call]
    return torch.unflatten(flat, 2, signals.shape[2:])


class _Transform(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, signals: Tensor, matrix: Tensor) -> Tensor:
        ctx.matrix = matrix
        return product(matrix, signals)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return product(ctx.matrix.mT, gradient), None
