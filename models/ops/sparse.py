"""Sparse matrices for several seeds at once, held as one block-diagonal CSR matrix."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.noise.draws import sort_rows
from edgenoise.noise.pairs import unpack

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", module=r"edgenoise\.")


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
        return cls.of(rows, columns, like.new_tensor(entries.data).repeat(seeds, 1), matrix.shape)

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

    def inner_products(self, z: Tensor) -> Tensor:
        """(seeds, entries): z[row] · z[column] at each entry, from z (seeds, nodes, k)."""
        flat = z.reshape(-1, z.size(2))
        if not z.is_cpu:
            return (flat[self.rows] * flat[self.columns]).sum(1).view_as(self.values)
        # The CPU kernel walks the entries as given, repeats included, and gathers nothing.
        zeros, shape = flat.new_zeros(len(self.columns)), (len(flat), len(flat))
        pattern = torch.sparse_csr_tensor(
            self.offsets, self.columns, zeros, shape, check_invariants=False
        )
        products: Tensor = torch.sparse.sampled_addmm(pattern, flat, flat.T)
        return products.values().view_as(self.values)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: SparseBlocks, transpose: SparseBlocks) -> Tensor:
        ctx.transpose = transpose
        return matrix @ dense

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transpose @ gradient, None, None


def multiply(matrix: SparseBlocks, transpose: SparseBlocks, dense: Tensor) -> Tensor:
    """`matrix @ dense`, differentiable in `dense`. Knowing the transpose spares a scatter."""
    product: Tensor = _Product.apply(dense, matrix, transpose)  # type: ignore[no-untyped-call]
    return product


def by_row(parts: list[tuple[Tensor, Tensor]], nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """From parts of (seeds, entries) rows and columns: each entry's key, row and column, sorted."""
    bits = nodes.bit_length()
    keys = torch.cat([columns.add(rows, alpha=1 << bits) for rows, columns in parts], 1)
    keys = sort_rows(keys.int() if bits < 16 else keys)  # narrow keys sort faster
    wide = keys.long()
    return keys, wide >> bits, wide & ((1 << bits) - 1)


class Adjacency:
    """A + I for each seed's undirected graph."""

    def __init__(self, edges: Tensor, nodes: int, dtype: torch.dtype = torch.float32) -> None:
        """`edges` is (seeds, slots), packed and distinct, with `EMPTY` in unused slots."""
        high, low = unpack(edges)
        diagonal = torch.arange(nodes, device=edges.device).expand(len(edges), -1)
        entries, rows, columns = by_row([(high, low), (low, high), (diagonal, diagonal)], nodes)
        # Unused slots are copies of the entry (0, 0). Only the last copy counts.
        counted = (entries != entries.roll(-1, 1)).to(dtype)
        self.edges, self.nodes = edges, nodes
        self.ones = SparseBlocks.of(rows, columns, counted, (nodes, nodes))

    def propagate(self, features: Tensor) -> Tensor:
        """Â · features, where Â = D^-½ (A + I) D^-½."""
        return multiply(self.normalised, self.normalised, features)

    @cached_property
    @torch.inference_mode()
    def normalised(self) -> SparseBlocks:
        ones = self.ones
        degrees = ones.values.new_zeros(len(ones.values) * self.nodes)
        scale = degrees.scatter_add_(0, ones.rows, ones.values.view(-1)).rsqrt_()
        weights = scale.index_select(0, ones.rows).mul_(scale.index_select(0, ones.columns))
        return ones.with_values(weights.view_as(ones.values).mul_(ones.values))
