"""What a link model's step spends its time in, written in plain PyTorch.

This is the reference, for any device and precision. `CpuKernels` and `GpuKernels` compile the same
operations. Graphs stay lists of packed pairs, since sorting a noisy one costs more than using it.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from edgenoise.models.ops.dense import product
from edgenoise.models.ops.sparse import SparseBlocks, gathered_products, in_chunks
from edgenoise.noise.draws import Generator
from edgenoise.noise.pairs import EMPTY, unpack

CPU_BLOCK_ROWS = 256  # fewer rows cost more calls, and more rows leave the cache
GPU_BLOCK_VALUES = 1 << 26  # launches cost more than memory traffic, so blocks are large


class Kernels(Generator):
    """Codes and features are (seeds, nodes, k), and pairs (seeds, count). None takes a gradient."""

    def sparse_product(self, matrix: SparseBlocks, dense: Tensor) -> Tensor:
        return matrix @ dense

    def degrees(self, edges: Tensor, nodes: int) -> Tensor:
        """(seeds, nodes) int32."""
        degrees = edges.new_zeros(len(edges), nodes, dtype=torch.int32)
        is_used = (edges != EMPTY).int()
        for end in unpack(edges):
            degrees.scatter_add_(1, end, is_used)
        return degrees

    def propagate(self, edges: Tensor, scales: Tensor, features: Tensor) -> Tensor:
        """S (A + I) S · features, where S has `scales` (seeds, nodes, 1) on its diagonal."""
        scaled = (features * scales).contiguous()
        out = scaled.clone()
        _add_both_ways(out, scaled, _places(edges, scaled), edges != EMPTY)
        return out.mul_(scales)

    def add_pair_gradient(
        self, out: Tensor, z: Tensor, pairs: Tensor, weights: Tensor, unused: int
    ) -> None:
        """Adds the gradient of Σ a · softplus(x) − b · x, where x is a pair's inner product.

        `weights` (seeds, 2) holds a and b. Pairs that equal `unused` are left out.
        """
        places, (a, b) = _places(pairs, z), weights.split(1, 1)
        slopes = _products_at(z, places).sigmoid_().mul_(a).sub_(b).mul_(pairs != unused)
        _add_both_ways(out, z, places, slopes)

    def inner_products(self, z: Tensor, pairs: Tensor) -> Tensor:
        return _products_at(z, _places(pairs, z))

    def sample(self, heads: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """z = μ + σ · noise from μ beside log σ, and the KL divergence from N(0, I) over n²."""
        mean, log_deviation = heads.chunk(2, 2)
        deviation = log_deviation.exp()
        doubled = deviation.square().addcmul_(mean, mean).sub_(log_deviation, alpha=2).sub_(1)
        return mean.addcmul(deviation, noise), doubled.sum((1, 2)) / (2 * heads.size(1) ** 2)

    def sample_gradient(
        self, heads: Tensor, noise: Tensor, at_z: Tensor, at_divergence: float
    ) -> Tensor:
        """At the heads, from the gradients at the results of `sample`."""
        mean, log_deviation = heads.chunk(2, 2)
        deviation, weight = log_deviation.exp(), at_divergence / heads.size(1) ** 2
        at_log = (at_z * noise).add_(deviation, alpha=weight).mul_(deviation).sub_(weight)
        return torch.cat([at_z.add(mean, alpha=weight), at_log], 2)

    def all_pairs_sum(self, z: Tensor) -> Tensor:
        """(seeds,): Σ softplus(ZZᵀ), in row blocks over the upper triangle."""
        total = z.new_zeros(len(z))
        for seeds, start, stop in _blocks(z):
            terms = F.softplus(z[seeds, start:stop] @ z[seeds, start:].mT)
            total[seeds] += 2 * terms.sum((1, 2)) - terms[:, :, : stop - start].sum((1, 2))
        return total

    def all_pairs_gradient(self, z: Tensor) -> Tensor:
        """2 · sigmoid(ZZᵀ) Z."""
        half = z.new_zeros(z.shape)
        for seeds, start, stop in _blocks(z):
            rows, columns = z[seeds, start:stop], z[seeds, start:]
            probabilities = product(columns, rows.mT, then_sigmoid=True)
            half[seeds, start:stop] += product(columns.mT, probabilities).mT
            half[seeds, stop:] += product(probabilities[:, stop - start :], rows)
        return half.mul_(2)


PLAIN = Kernels()


def seed_groups(z: Tensor) -> list[slice]:
    """On the CPU one seed at a time, which stays in the cache. On a GPU all at once."""
    return [slice(seed, seed + 1) for seed in range(len(z))] if z.is_cpu else [slice(None)]


def _blocks(z: Tensor) -> Iterator[tuple[slice, int, int]]:
    """The seeds, first row and end row of each block."""
    seeds, nodes, _ = z.shape
    height = CPU_BLOCK_ROWS if z.is_cpu else max(1, GPU_BLOCK_VALUES // (seeds * nodes))
    for group in seed_groups(z):
        for start in range(0, nodes, height):
            yield group, start, min(start + height, nodes)


def _places(pairs: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    """Each pair's two nodes, counted through all seeds."""
    seeds = torch.arange(len(z), device=z.device)[:, None]
    return unpack(pairs.add(seeds, alpha=z.size(1) * ((1 << 32) + 1)))


def _products_at(z: Tensor, places: tuple[Tensor, Tensor]) -> Tensor:
    rows, (first, second) = z.flatten(0, 1), places
    return gathered_products(rows, rows, first.flatten(), second.flatten()).view_as(first)


def _add_both_ways(out: Tensor, x: Tensor, places: tuple[Tensor, Tensor], weights: Tensor) -> None:
    """Each end of a pair gets the other's row of x, times the pair's weight."""
    out, x = out.view(-1, x.size(2)), x.flatten(0, 1)
    for first, second, weight in in_chunks(x, *(each.flatten() for each in (*places, weights))):
        out.index_add_(0, first, x.index_select(0, second).mul_(weight[:, None]))
        out.index_add_(0, second, x.index_select(0, first).mul_(weight[:, None]))
