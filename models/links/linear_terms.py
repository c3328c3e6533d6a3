"""The terms that a model of format 1 adds to its logit, by the names of their weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.links.graph import Graph
from edgenoise.models.links.heuristics import HEURISTICS, Cosine, Heuristic, SmoothedCosine
from edgenoise.models.ops.matrices import Array


class _Compressed(Heuristic):
    def __init__(self, graph: Graph, name: str, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__(graph)
        self._plain, self._function = HEURISTICS[name](graph), function

    def block(self, rows: Array) -> Tensor:
        return self._function(self._plain.block(rows))

    def pairs(self, ends: Array) -> Array:
        return self._function(torch.from_numpy(self._plain.pairs(ends))).numpy()


class _SumOverEnds(Heuristic):
    def __init__(self, graph: Graph, of_degree: Callable[[Array], Array]) -> None:
        super().__init__(graph)
        self._values = of_degree(graph.degrees).astype(np.float32)

    def block(self, rows: Array) -> Tensor:
        return torch.from_numpy(self._values[rows, None] + self._values)

    def pairs(self, ends: Array) -> Array:
        return np.asarray(self._values[ends].sum(0))


LINEAR_TERMS: dict[str, Callable[[Graph], Heuristic]] = {
    "common_neighbours": partial(_Compressed, name="common_neighbours", function=torch.log1p_),
    "resource_allocation": partial(_Compressed, name="resource_allocation", function=torch.sqrt_),
    "degrees": partial(_SumOverEnds, of_degree=np.log1p),
    "cosine": lambda graph: Cosine(graph, graph.features.tfidf),
    "smoothed_cosine": SmoothedCosine,
    "isolation": partial(_SumOverEnds, of_degree=np.logical_not),
}
