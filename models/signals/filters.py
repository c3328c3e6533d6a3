"""Graph convolutions. Signals are (seeds, nodes, batch, channels).

The weights θ are (seeds, tracked weights, input channels, output channels).
"""

from functools import cache
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.ops.dense import transform
from edgenoise.models.ops.sparse import SparseBlocks, multiply
from edgenoise.models.signals.pooling import Pooling

TIE_TOLERANCE = 2e-6  # of the largest eigenvalue: ten times the error of a float32 solver


class Filters(Protocol):
    """The filters on one level's graph."""

    def convolve(self, signals: Tensor, theta: Tensor) -> Tensor: ...

    def unpool_and_convolve(self, signals: Tensor, theta: Tensor) -> Tensor:
        """For signals on the next coarser level."""


class SpectralFilters:
    """y_o = U Σ_i (k_io ⊙ Uᵀx_i), where k_io is a cubic spline through θ over eigenvalue rank."""

    def __init__(self, eigenvalues: Tensor, basis: Tensor, pooling: Pooling) -> None:
        """The eigenvalues (1 or seeds, nodes) ascend, and go with the basis's columns."""
        self._basis, self._unpooling_transform = basis, pooling.folded_into(basis)
        self._doubled_ranks = _doubled_ranks(eigenvalues)

    @classmethod
    def of(cls, graph: Tensor, seeds: int, pooling: Pooling) -> Self:
        nodes = len(graph) // seeds
        rows, columns = graph.indices()
        negated = graph.values().new_zeros(seeds * nodes, nodes)
        negated.index_put_((rows, columns % nodes), -graph.values())
        laplacian = negated.view(seeds, nodes, nodes)
        laplacian.diagonal(dim1=1, dim2=2).copy_(-laplacian.sum(2))
        eigenvalues, basis = torch.linalg.eigh(laplacian)
        return cls(eigenvalues, basis, pooling)

    def convolve(self, signals: Tensor, theta: Tensor) -> Tensor:
        return self._filter(transform(self._basis.mT, signals), theta)

    def unpool_and_convolve(self, signals: Tensor, theta: Tensor) -> Tensor:
        return self._filter(transform(self._unpooling_transform, signals), theta)

    def _filter(self, spectrum: Tensor, theta: Tensor) -> Tensor:
        spline = _spline(spectrum.size(1), theta.size(1), theta.dtype, theta.device)
        kernel = (spline[self._doubled_ranks] @ theta.flatten(2)).unflatten(2, theta.shape[2:])
        return transform(self._basis, spectrum @ kernel)


def _doubled_ranks(eigenvalues: Tensor) -> Tensor:
    """Equal eigenvalues share their mean rank, or the filter would depend on the solver's basis."""
    gaps = eigenvalues.diff(prepend=eigenvalues[:, :1])
    run = (gaps > TIE_TOLERANCE * eigenvalues[:, -1:]).cumsum(1)
    return torch.searchsorted(run, run) + torch.searchsorted(run, run, right=True) - 1


@cache
def _spline(nodes: int, tracked: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """(2 · nodes − 1, tracked): each tracked weight's share at every whole and half rank."""
    from scipy.interpolate import CubicSpline

    shares = CubicSpline(np.linspace(0, 1, tracked), np.eye(tracked), bc_type="natural")
    return torch.tensor(shares(np.linspace(0, 1, 2 * nodes - 1)), dtype=dtype, device=device)


class ChebyshevFilters:
    """y = Σ_k T_k(L̃) x θ_k (Defferrard et al., 2016), which needs no basis.

    L̃ = −D⁻¹W has its spectrum in [−1, 1] on any noisy graph. Unlike the symmetric form, it maps a
    constant signal to a constant.
    """

    def __init__(self, graph: Tensor, seeds: int, pooling: Pooling) -> None:
        (rows, columns), weights = graph.indices(), graph.values()
        degrees = weights.new_zeros(len(graph)).index_add_(0, rows, weights)
        scale = torch.where(degrees > 0, -2 / degrees, 0)
        self._doubled = SparseBlocks.of(
            rows, columns, (weights * scale[rows])[None], (len(graph),) * 2
        )
        self._transposed = self._doubled.with_values((weights * scale[columns])[None])
        self._pooling = pooling

    def convolve(self, signals: Tensor, theta: Tensor) -> Tensor:
        # The recurrence runs on whichever side of the channel mixing is narrower.
        if theta.size(2) > theta.size(3):
            return self._clenshaw([_mixed(signals, weights) for weights in theta.unbind(1)])
        terms = [signals, self._twice_laplacian(signals) / 2]
        while len(terms) < theta.size(1):
            terms.append(self._twice_laplacian(terms[-1]) - terms[-2])
        return _mixed(torch.cat(terms, 3), theta.flatten(1, 2))

    def unpool_and_convolve(self, signals: Tensor, theta: Tensor) -> Tensor:
        return self.convolve(self._pooling.unpool(signals), theta)

    def _clenshaw(self, coefficients: list[Tensor]) -> Tensor:
        """Σ_k T_k(L̃) c_k."""
        first, *middle, last = coefficients
        latest, earlier = last, torch.zeros_like(last)
        for coefficient in reversed(middle):
            latest, earlier = coefficient + self._twice_laplacian(latest) - earlier, latest
        return first + self._twice_laplacian(latest) / 2 - earlier

    def _twice_laplacian(self, signals: Tensor) -> Tensor:
        flat = signals.reshape(1, -1, signals[0, 0].numel())  # all seeds' nodes, as one graph
        return multiply(self._doubled, self._transposed, flat).view_as(signals)


def _mixed(signals: Tensor, weights: Tensor) -> Tensor:
    return torch.unflatten(signals.flatten(1, 2).bmm(weights), 1, signals.shape[1:3])
