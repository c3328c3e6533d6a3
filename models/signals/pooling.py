"""Moving signals, and graphs, between two levels of a hierarchy."""

import torch
from scipy import sparse
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.models.ops.sparse import SparseBlocks, multiply
from edgenoise.models.signals.hierarchy import rows_normalised


class Pooling:
    """Signals are (seeds, nodes, ...). Both directions keep a constant signal constant."""

    def __init__(self, prolongation: csr_array, seeds: int, like: Tensor) -> None:
        restriction = rows_normalised(csr_array(prolongation.T))
        self._up, self._up_transposed, self._down, self._down_transposed = (
            SparseBlocks.repeating(csr_array(matrix), seeds, like)
            for matrix in (prolongation, prolongation.T, restriction, restriction.T)
        )
        self._blocks = block_diagonal(prolongation, seeds, like)
        self._blocks_transposed = self._blocks.t().coalesce()

    def pool(self, signals: Tensor) -> Tensor:
        pooled = multiply(self._down, self._down_transposed, signals.flatten(2))
        return torch.unflatten(pooled, 2, signals.shape[2:])

    def unpool(self, signals: Tensor) -> Tensor:
        unpooled = multiply(self._up, self._up_transposed, signals.flatten(2))
        return torch.unflatten(unpooled, 2, signals.shape[2:])

    def folded_into(self, basis: Tensor) -> Tensor:
        """UᵀP, which unpools and transforms in one product, from U (1 or seeds, nodes, nodes)."""
        return (self._up_transposed @ basis.expand(len(self._up.values), -1, -1)).mT

    def coarse_graph(self, graph: Tensor) -> Tensor:
        """PᵀWP with zeros on its diagonal. Both are sparse, with a block for each seed."""
        product = torch.sparse.mm(torch.sparse.mm(self._blocks_transposed, graph), self._blocks)
        product = product.coalesce()
        rows, columns = product.indices()
        product.values().mul_(rows != columns)
        return product  # type: ignore[no-any-return]


def block_diagonal(matrix: csr_array, seeds: int, like: Tensor) -> Tensor:
    blocks = sparse.coo_array(sparse.block_diag([matrix] * seeds))
    rows, columns = (torch.tensor(places, device=like.device).long() for places in blocks.coords)
    return sparse_matrix(rows, columns, like.new_tensor(blocks.data), blocks.shape)


def sparse_matrix(rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    places = torch.stack([rows, columns])
    return torch.sparse_coo_tensor(places, values, shape, check_invariants=False).coalesce()
