"""What each iteration of a link model trains on: a noisy graph, its target, and sampled pairs."""

from functools import lru_cache, partial

import torch
from torch import Tensor

from edgenoise.models.links.autoencoders import Batch
from edgenoise.models.links.features import Features
from edgenoise.models.links.losses import ReconstructionLoss
from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.pair_sums import AllPairs, PairSum, SampledPairs
from edgenoise.models.ops.sparse import Adjacency
from edgenoise.noise.draws import Draws
from edgenoise.noise.edges import EdgeNoise, edge_counts
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.links import LinkConfig
from edgenoise.study.tasks.task import Hardware

# A call costs more than its work on a small graph, so several iterations share the calls.
ENTRIES_AT_ONCE, GPU_ENTRIES_AT_ONCE = 130_000, 2_000_000
COMPILED_FROM_PAIRS = 10**9  # over a whole trial: from here the kernel repays Numba's half second
COMPILED_MAX_WIDTH = 32  # wider codes are nearly all products, which oneDNN does as fast


class Batches:
    def __init__(
        self,
        config: LinkConfig,
        features: Features,
        graph: Adjacency,
        space: PairSpace,
        hardware: Hardware,
    ) -> None:
        """`graph` holds each seed's training edges."""
        self._config, self._edges, self._nodes = config, graph.edges, graph.nodes
        self._space = space
        entries = ENTRIES_AT_ONCE if graph.edges.is_cpu else GPU_ENTRIES_AT_ONCE
        self.at_once = max(entries // graph.ones.values.numel(), 1)  # iterations
        self._noise = lru_cache(maxsize=4)(
            lambda copies: EdgeNoise(graph.edges.repeat(copies, 1), space, config.noise.kind)
        )
        exact = _all_pairs(hardware, config, graph.nodes)
        sampled = partial(SampledPairs, space=space, count=graph.edges.size(1))
        pairs = (lambda _: exact) if config.train.loss == "dense" else sampled
        self.clean = Batch(features, graph, ReconstructionLoss(graph, space), pairs)

    def counts(self, rates: Array) -> tuple[Tensor, int]:
        """A refit has more edges than the study was checked for, and may lack room for noise."""
        edges = self._edges.size(1)
        room = (self._space.count - edges) / edges
        adds_edges = self._config.noise.kind != "drop"
        return edge_counts(self._edges, rates.clip(max=room) if adds_edges else rates)

    def noisy(self, draws: Draws, counts: Tensor, capacity: int) -> Batch:
        """One iteration's, from its `counts` (seeds, 1)."""
        return self.several(draws, counts[None], capacity)[0]

    @torch.inference_mode()  # these are many small calls, and it makes each cheaper
    def several(self, draws: Draws, counts: Tensor, capacity: int) -> list[Batch]:
        """`draws` has a row for each iteration and seed of `counts` (iterations, seeds, 1)."""
        if capacity == 0:
            return [self.clean] * len(counts)
        noisy = self._noise(len(counts))(draws.fork("noise"), counts.flatten(0, 1), capacity)
        graphs = self._graphs(noisy.edges)
        if (target := self._config.noise.target) == "clean":
            return [self.clean._replace(graph=graph) for graph in graphs]
        targets = graphs if target == "noisy" else self._graphs(noisy.removed)
        return [
            self.clean._replace(graph=graph, loss=ReconstructionLoss(each, self._space))
            for graph, each in zip(graphs, targets, strict=True)
        ]

    def _graphs(self, edges: Tensor) -> list[Adjacency]:
        """One for each iteration. The CPU builds them one by one, which stays in its cache."""
        seeds = len(self._edges)
        parts = edges.split(seeds) if edges.is_cpu else [edges]
        return [graph for part in parts for graph in Adjacency(part, self._nodes).split(seeds)]


def _all_pairs(hardware: Hardware, config: LinkConfig, nodes: int) -> PairSum:
    """The fastest form of the sum. It follows from the settings alone, so a rerun rounds alike."""
    width, pairs = config.model.latent, nodes**2 * config.train.iterations * len(config.seeds)
    if hardware.fused and hardware.device.type == "cuda":
        from edgenoise.models.ops import kernels  # Triton comes only with PyTorch's CUDA builds

        if width <= kernels.MAX_WIDTH:
            return kernels.FusedAllPairs()
    repays_loading = config.train.loss == "dense" and pairs >= COMPILED_FROM_PAIRS
    if repays_loading and width <= COMPILED_MAX_WIDTH and _is_one_x86_thread(hardware):
        from edgenoise.models.ops.cpu_kernel import CompiledAllPairs

        return CompiledAllPairs()
    return AllPairs()


def _is_one_x86_thread(hardware: Hardware) -> bool:
    has_vectors = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return hardware.device.type == "cpu" and has_vectors and torch.get_num_threads() == 1
