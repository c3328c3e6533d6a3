"""Sparse matrices for several seeds at once, held as one block-diagonal CSR matrix."""

import warnings
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.noise.draws import sort_rows
from edgenoise.noise.pairs import EMPTY, unpack

warnings.filterwarnings(
    "ignore", "Sparse (CSR tensor support|invariant checks)", module=r"edgenoise\."
)

GATHERED_VALUES = 1 << 25  # at once on a GPU, for each end of the entries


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
    """z[rows] · other[columns], both (nodes, k), in chunks of bounded memory."""
    size = max(GATHERED_VALUES // z.size(1), 1)
    chunks = zip(rows.split(size), columns.split(size), strict=True)
    parts = [z.index_select(0, a).mul_(other.index_select(0, b)).sum(1) for a, b in chunks]
    return parts[0] if len(parts) == 1 else torch.cat(parts)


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


def spread_ends(edges: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """Each slot's two nodes, where an unused slot is the loop of some node, and not always of 0.

    CUDA's product walks a row in one thread, so a long row would hold up all the others.
    """
    loops = torch.arange(edges.size(1), device=edges.device).remainder_(nodes).mul_((1 << 32) + 1)
    return unpack(torch.where(edges == EMPTY, loops, edges))


class Adjacency:
    """A + I for each seed's undirected graph."""

    def __init__(self, edges: Tensor, nodes: int, dtype: torch.dtype = torch.float32) -> None:
        """`edges` is (seeds, slots), packed and distinct, with `EMPTY` in unused slots."""
        high, low = unpack(edges) if edges.is_cpu else spread_ends(edges, nodes)
        diagonal = torch.arange(nodes, device=edges.device).expand(len(edges), -1)
        entries, rows, columns = by_row([(high, low), (low, high), (diagonal, diagonal)], nodes)
        # Unused slots are copies of an entry on the diagonal. Only the last copy counts.
        counted = (entries != entries.roll(-1, 1)).to(dtype)
        self.edges, self.nodes = edges, nodes
        self.ones = SparseBlocks.of(rows, columns, counted, (nodes, nodes))

    def split(self, seeds: int) -> list["Adjacency"]:
        """Into graphs of this many seeds, which share the work of sorting and normalising."""
        if seeds == len(self.edges):
            return [self]
        count, ones = len(self.edges) // seeds, self.ones
        height, entries = seeds * self.nodes, seeds * ones.values.size(1)
        rows, columns = (each.view(count, -1) % height for each in (ones.rows, ones.columns))
        starts = torch.arange(count, device=rows.device)[:, None]
        offsets = ones.offsets.unfold(0, height + 1, height).sub(starts, alpha=entries)
        by_seed = (each.split(seeds) for each in (self.edges, ones.values, self.normalised.values))
        graphs = []
        for row, column, offset, edges, counted, weights in zip(
            rows, columns, offsets, *by_seed, strict=True
        ):
            graphs.append(graph := copy(self))
            graph.edges, graph.ones = edges, SparseBlocks(row, column, offset, counted)
            graph.normalised = graph.ones.with_values(weights)
        return graphs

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
