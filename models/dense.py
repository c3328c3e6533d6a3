"""The product of a fixed dense matrix and a batch of signals: most of a Graph-CAE's arithmetic."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

ONEDNN_FROM = 1 << 23  # multiplications from which oneDNN's gain outweighs its set-up


def transform(matrix: Tensor, signals: Tensor) -> Tensor:
    """(1 or seeds, m, n) times (seeds, n, ...), differentiable in the signals."""
    product: Tensor = _Transform.apply(signals.flatten(2), matrix)  # type: ignore[no-untyped-call]
    return torch.unflatten(product, 2, signals.shape[2:])


class _Transform(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, signals: Tensor, matrix: Tensor) -> Tensor:
        ctx.matrix = matrix
        return _product(matrix, signals)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _product(ctx.matrix.mT, gradient), None


def _product(matrix: Tensor, signals: Tensor) -> Tensor:
    matrix = matrix.expand(len(signals), -1, -1)
    suits_onednn = signals.is_cpu and signals.dtype == torch.float32
    is_large = matrix.size(1) * signals[0].numel() >= ONEDNN_FROM
    if not (suits_onednn and is_large and torch.backends.mkldnn.is_available()):
        return matrix.bmm(signals)
    # PyTorch's own products go to MKL, which takes twice oneDNN's time on AMD processors.
    pairs = zip(matrix, signals.contiguous(), strict=True)
    products = [F.linear(m.contiguous().to_mkldnn(), x.T).to_dense() for m, x in pairs]
    return products[0][None] if len(products) == 1 else torch.stack(products)
