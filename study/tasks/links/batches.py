"""What each iteration of a link model trains on: a noisy graph and its target."""

from functools import cache, partial

import torch
from torch import Tensor

from edgenoise.models.links.autoencoders import Batch
from edgenoise.models.links.features import Features
from edgenoise.models.links.losses import ReconstructionLoss
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.models.ops.matrices import Array
from edgenoise.noise.draws import Draws
from edgenoise.noise.edges import EdgeNoise, edge_counts
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.links import LinkConfig

# A call costs more than its work on a small graph, so several iterations share the calls.
ENTRIES_AT_ONCE, GPU_ENTRIES_AT_ONCE = 130_000, 2_000_000


class Batches:
    def __init__(
        self, config: LinkConfig, features: Features, graph: Adjacency, space: PairSpace
    ) -> None:
        """`graph` holds each seed's training edges."""
        self._config, self._space, edges = config, space, graph.edges
        entries = ENTRIES_AT_ONCE if edges.is_cpu else GPU_ENTRIES_AT_ONCE
        self.at_once = max(entries // (2 * edges.numel() + len(edges) * graph.nodes), 1)
        # None is ever dropped, since a captured step may still read it.
        self._noise = cache(
            lambda copies: EdgeNoise(edges.repeat(copies, 1), space, config.noise.kind)
        )
        samples = edges.size(1) if config.train.loss == "sampled" else None
        self._loss = partial(
            ReconstructionLoss, space=space, samples=samples, kernels=graph.kernels
        )
        self.clean = Batch(features, graph, self._loss(edges))

    def counts(self, rates: Array) -> tuple[Tensor, int]:
        """A refit has more edges than the study was checked for, and may lack room for noise."""
        edges = self.clean.graph.edges
        room = (self._space.count - edges.size(1)) / edges.size(1)
        adds_edges = self._config.noise.kind != "drop"
        return edge_counts(edges, rates.clip(max=room) if adds_edges else rates)

    def noisy(self, draws: Draws, counts: Tensor, capacity: int) -> Batch:
        """One iteration's, from its `counts` (seeds, 1)."""
        return self.several(draws, counts[None], capacity)[0]

    @torch.inference_mode()  # these are many small calls, and it makes each cheaper
    def several(self, draws: Draws, counts: Tensor, capacity: int) -> list[Batch]:
        """`draws` has a row for each iteration and seed of `counts` (iterations, seeds, 1)."""
        (iterations, seeds, _), (features, clean, loss) = counts.shape, self.clean
        if capacity == 0:
            return [self.clean] * iterations
        noisy = self._noise(iterations)(draws.fork("noise"), counts.flatten(0, 1), capacity)
        graphs = Adjacency(noisy.edges, clean.nodes, kernels=clean.kernels).split(seeds)
        if (target := self._config.noise.target) == "clean":
            return [Batch(features, graph, loss) for graph in graphs]
        parts = {"noisy": [noisy.edges], "removed": [noisy.removed]}
        parts["both"] = [noisy.edges, noisy.removed]
        losses = self._loss(torch.cat(parts[target], 1)).split(seeds)
        return [Batch(features, *each) for each in zip(graphs, losses, strict=True)]
