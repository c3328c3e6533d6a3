"""Sums over each series' neighbours, with weights that are learned, on a clean or noisy graph."""

from typing import Any

import torch
from torch import Tensor

from edgenoise.models.ops.sparse import SparseBlocks
from edgenoise.noise.pairs import EMPTY, unpack


class Neighbourhoods:
    """Each seed's graph as entries, ordered by row. An edge has one for each direction."""

    def __init__(self, edges: Tensor, origins: Tensor, nodes: int, clean_edges: int) -> None:
        """Packed `edges` (seeds, slots). `origins` are the clean edges whose weights serve."""
        high, low = unpack(edges)
        rows, order = torch.cat([high, low], 1).sort(stable=True)
        columns = torch.cat([low, high], 1).gather(1, order)
        self._origins = torch.cat([origins, origins + clean_edges], 1).gather(1, order)
        self.is_used = (edges != EMPTY).repeat(1, 2).gather(1, order).float()
        self.matrix = SparseBlocks.of(rows, columns, self.is_used, (nodes, nodes))
        flipped, self.flip = columns.sort(stable=True)
        self.transpose = SparseBlocks.of(
            flipped, rows.gather(1, self.flip), self.is_used, (nodes, nodes)
        )

    def entries(self, values: Tensor) -> Tensor:
        """(seeds, k, entries), from values (seeds, k, 2 · clean edges)."""
        return values.gather(2, self._origins[:, None].expand(-1, values.size(1), -1))

    def shares(self, weights: Tensor) -> Tensor:
        """(seeds, k, entries) positive weights, scaled so that each node's sum to 1."""
        flat = (weights * self.is_used[:, None]).transpose(0, 1).flatten(1)
        totals = flat.new_zeros(len(flat), len(self.matrix.offsets) - 1)
        totals = totals.index_add(1, self.matrix.rows, flat).index_select(1, self.matrix.rows)
        return (flat / (totals + 1e-12)).view(weights.size(1), *self.is_used.shape).transpose(0, 1)

    def sum(self, weights: Tensor, signals: Tensor) -> Tensor:
        """Weights (seeds, entries) and signals (seeds, nodes, ...), differentiable in both."""
        if not weights.numel():
            return torch.zeros_like(signals)
        sums: Tensor = _WeightedSum.apply(weights, signals.flatten(2), self)  # type: ignore[no-untyped-call]
        return sums.view_as(signals)


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, signals: Tensor, graph: Neighbourhoods) -> Tensor:
        ctx.graph = graph
        ctx.save_for_backward(weights, signals)
        return graph.matrix.with_values(weights.detach()) @ signals

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        (weights, signals), graph = ctx.saved_tensors, ctx.graph
        of_weights = graph.matrix.inner_products(gradient.contiguous(), signals)
        if not ctx.needs_input_grad[1]:
            return of_weights, None, None
        transpose = graph.transpose.with_values(weights.gather(1, graph.flip))
        return of_weights, transpose @ gradient, None
