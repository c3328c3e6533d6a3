"""Sparse matrices for several seeds at once, held as one block-diagonal CSR matrix."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import torch
from scipy.sparse import csr_array
from torch import Tensor

warnings.filterwarnings(
    "ignore", "Sparse (CSR tensor support|invariant checks)", module=r"edgenoise\."
)

GATHERED_VALUES = 1 << 25  # at once on a GPU, for each end of the entries
CPU_GATHERED_VALUES = 1 << 18  # more leave the cache

Product = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class SparseBlocks:
    """Each seed's block has the same shape and number of entries. An entry's value may be zero."""

    rows: Tensor  # (seeds · entries,) ascending, counted through all blocks
    columns: Tensor  # (seeds · entries,)
    offsets: Tensor  # (seeds · height + 1,) where each row starts
    values: Tensor  # (seeds, entries)

    @classmethod
    def of(cls, rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> Self:
        """From (seeds, entries) values and their places within a block, ordered by row."""
        seeds, (height, width) = len(values), shape
        if seeds > 1:
            block = torch.arange(seeds, device=values.device)[:, None]
            rows, columns = rows.add(block, alpha=height), columns.add(block, alpha=width)
        rows, columns = rows.reshape(-1), columns.reshape(-1)
        return cls(
            rows, columns, torch._convert_indices_from_coo_to_csr(rows, seeds * height), values
        )

    @classmethod
    def repeating(cls, matrix: csr_array, seeds: int, like: Tensor) -> Self:
        """The same block for every seed, with the device and precision of `like`."""
        entries = matrix.tocoo()
        rows, columns = (
            torch.tensor(places, device=like.device).long() for places in entries.coords
        )
        whole = cls.of(rows, columns, like.new_tensor(entries.data).repeat(seeds, 1), matrix.shape)
        if seeds * max(matrix.nnz, *matrix.shape) >= 1 << 31:
            return whole
        return cls(
            whole.rows, whole.columns.int(), whole.offsets.int(), whole.values
        )  # less to read

    def with_values(self, values: Tensor) -> Self:
        return type(self)(self.rows, self.columns, self.offsets, values)

    def __matmul__(self, dense: Tensor) -> Tensor:
        """(seeds, width, k) to (seeds, height, k). For gradients, use `multiply`."""
        # An embedding bag is a CSR product that takes half the time of torch.sparse's on the CPU,
        # allows repeated entries, and has static shapes on a GPU.
        seeds, _, width = dense.shape
        rows = dense.detach().contiguous().view(-1, width)
        product, *_ = torch.embedding_bag(
            rows,
            self.columns,
            self.offsets,
            per_sample_weights=self.values.reshape(-1),
            include_last_offset=True,
        )
        return product.view(seeds, -1, width)

    def inner_products(self, z: Tensor, other: Tensor | None = None) -> Tensor:
        """(seeds, entries): z[row] · z[column], or · other[column], from z (seeds, nodes, k)."""
        flat = z.reshape(-1, z.size(2))
        right = flat if other is None else other.reshape(flat.shape)
        if not z.is_cpu:
            return gathered_products(flat, right, self.rows, self.columns).view_as(self.values)
        # The CPU kernel walks the entries as given, repeats included, and gathers nothing.
        zeros, shape = flat.new_zeros(len(self.columns)), (len(flat), len(flat))
        pattern = torch.sparse_csr_tensor(
            self.offsets, self.columns, zeros, shape, check_invariants=False
        )
        products: Tensor = torch.sparse.sampled_addmm(pattern, flat, right.T)
        return products.values().view_as(self.values)


def gathered_products(z: Tensor, other: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """z[rows] · other[columns], both (nodes, k)."""
    chunks = in_chunks(z, rows, columns)
    parts = [z.index_select(0, a).mul_(other.index_select(0, b)).sum(1) for a, b in chunks]
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def in_chunks(z: Tensor, *by_entry: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """So few entries at a time that their rows of z (nodes, k) take bounded memory."""
    size = max((CPU_GATHERED_VALUES if z.is_cpu else GATHERED_VALUES) // z.size(1), 1)
    return zip(*(each.split(size) for each in by_entry), strict=True)


class _LinearMap(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, product: Product, transposed: Product) -> Tensor:
        ctx.transposed = transposed
        return product(dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed(gradient), None, None


def linear_map(product: Product, transposed: Product, dense: Tensor) -> Tensor:
    """`product(dense)`, whose gradient is the product with the transposed matrix."""
    result: Tensor = _LinearMap.apply(dense, product, transposed)  # type: ignore[no-untyped-call]
    return result


def multiply(matrix: SparseBlocks, transpose: SparseBlocks, dense: Tensor) -> Tensor:
    """`matrix @ dense`, differentiable in `dense`. Knowing the transpose spares a scatter."""
    return linear_map(matrix.__matmul__, transpose.__matmul__, dense)
