"""Link prediction with a graph autoencoder under edge noise."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.models.autoencoders import Lesson
from edgenoise.models.features import features_on
from edgenoise.models.losses import AllPairs, PairSum, ReconstructionLoss, SampledPairs
from edgenoise.models.module_encoder import ModuleEncoder
from edgenoise.models.sparse import Adjacency
from edgenoise.noise.adaptive import Fit
from edgenoise.noise.draws import Draws
from edgenoise.noise.edges import EdgeNoise, edge_counts
from edgenoise.noise.pairs import pack, unpack
from edgenoise.study.config.links import LinkConfig
from edgenoise.study.config.trial import Split
from edgenoise.study.data.dataset import Array, Dataset, adjacency_of
from edgenoise.study.data.splits import EdgeSplit, split_edges
from edgenoise.study.training.blending import blended
from edgenoise.study.training.heuristics import heuristic_scores
from edgenoise.study.training.interface import Hardware, Outcomes
from edgenoise.study.training.link_inputs import input_features
from edgenoise.study.training.link_models import OwnEncoders, build_autoencoder
from edgenoise.study.training.metrics import link_metrics, separation
from edgenoise.study.training.pair_terms import Terms, term_kinds
from edgenoise.study.training.stepping import Stepper

FIT_EDGES = 4096  # training edges that the adaptive schedule looks at


class LinkTask:
    metrics = staticmethod(link_metrics)

    def __init__(self, dataset: Dataset, own: OwnEncoders, *, holds_out: bool = True) -> None:
        self._dataset, self._own, self._holds_out = dataset, own, holds_out
        self._split = lru_cache(maxsize=64)(lambda split, seed: split_edges(dataset, split, seed))
        self._terms = lru_cache(maxsize=128)(self._find_terms)
        self._baselines = lru_cache(maxsize=64)(self._score_heuristics)

    def trainer(
        self, config: LinkConfig, seeds: Sequence[int], hardware: Hardware
    ) -> "LinkTrainer":
        splits = [self._split(config.split, seed) for seed in seeds]
        kinds = term_kinds(config.model)
        if not self._holds_out:  # the terms' weights need held-out edges, so the winner's are kept
            everything = pack(*torch.tensor(self._dataset.edges))
            splits, kinds = [split._replace(train=everything) for split in splits], ()
        terms = [self._terms(kinds, config.split, seed) for seed in seeds if kinds]
        return LinkTrainer(config, self._dataset, self._own, splits, terms, seeds, hardware)

    def baselines(self, config: LinkConfig, seed: int) -> dict[str, Array]:
        return self._baselines(config.split, seed)

    def _graph(self, split: EdgeSplit) -> csr_array:
        return adjacency_of(_ends(split.train), self._dataset.nodes)

    def _find_terms(self, kinds: tuple[type[Terms], ...], split: Split, seed: int) -> list[Array]:
        parts = self._split(split, seed)
        pairs = torch.cat([parts.val, parts.test], 1)
        each = [kind(self._graph(parts), self._dataset).at(_ends(pairs)) for kind in kinds]
        return np.split(np.hstack(each).reshape(*pairs.shape, -1), [parts.val.size(1)], 1)

    def _score_heuristics(self, split: Split, seed: int) -> dict[str, Array]:
        parts = self._split(split, seed)
        scores = heuristic_scores(self._graph(parts), self._dataset.features, _ends(parts.test))
        return {name: values.reshape(2, -1) for name, values in scores.items()}


class LinkTrainer:
    def __init__(
        self,
        config: LinkConfig,
        dataset: Dataset,
        own: OwnEncoders,
        splits: Sequence[EdgeSplit],
        terms: Sequence[list[Array]],
        seeds: Sequence[int],
        hardware: Hardware,
    ) -> None:
        self._dataset, self._nodes, device = dataset, dataset.nodes, hardware.device
        self._config = config.for_graph(self._nodes)
        self._terms = terms  # each seed's, on validation and on test; empty unless they are used
        self._blend: dict[str, Array] = {}
        self._draws = Draws.seeded(seeds, device)
        train, self._val, self._test = (
            torch.stack(p).to(device) for p in zip(*splits, strict=True)
        )
        self._noise = EdgeNoise(train, self._nodes, config.noise.kind)
        graph = Adjacency(train, self._nodes)
        inputs = features_on(device, input_features(dataset, tfidf=config.model.tfidf), len(seeds))
        self._clean = Lesson(inputs, graph, ReconstructionLoss(graph), self._pairs)
        self.model = build_autoencoder(config, dataset, self._draws.fork("weights"), own)
        self._all_pairs = _all_pairs(hardware, config.model.latent)
        self._is_built_in = not isinstance(self.model.encoder, ModuleEncoder)
        captures = hardware.fused and self._is_built_in
        self._stepper = Stepper(self.step, self.model, len(seeds), device, captures=captures)
        # A captured step is sized for the schedule's highest rate, so that it is captured once.
        highest = max(config.noise.limits or (0,)) if captures else 0
        self._least_capacity = self._counts(np.array(highest))[1]

    def advance(self, first_iteration: int, rates: Array) -> None:
        counts, capacity = self._counts(rates)
        self._stepper.run(first_iteration, counts, max(capacity, self._least_capacity))

    def step(self, iteration: Tensor, counts: Tensor, capacity: int) -> None:
        """One iteration. For a given capacity its shapes are static, and it stays on the device."""
        draws = self._draws.at(iteration)
        self.model.iterate(self._lesson(draws, counts, capacity), draws.fork("model"))

    @torch.no_grad()
    def evaluate(self, iteration: int, rates: Array) -> list[Outcomes]:
        draws = self._draws.at(iteration)
        lesson = self._lesson(draws, *self._counts(rates))
        losses = self.model.loss(lesson, draws.fork("model")).tolist()
        z = self.model.encoder.embed(self._clean.features, self._clean.graph)
        val, test = self._logits(z, self._val), self._logits(z, self._test)
        if not (self._terms and np.isfinite(val).all()):
            return list(map(Outcomes, losses, val, test))
        blends = [blended(v, t, *terms) for v, t, terms in zip(val, test, self._terms, strict=True)]
        self._blend = {"structure_weights": blends[0].weights}
        return [Outcomes(loss, b.val, b.test) for loss, b in zip(losses, blends, strict=True)]

    @torch.no_grad()
    def fit(self) -> list[Fit]:
        z = self.model.encoder.embed(self._clean.features, self._clean.graph)
        edges = self._noise.clean
        sample = edges[:, None, :: -(-edges.size(1) // FIT_EDGES)]
        scores = zip(self._logits(z, sample), self._logits(z, self._val), strict=True)
        return [Fit(separation(seen[0], val[0]), separation(*val)) for seen, val in scores]

    def state_dict(self) -> dict[str, Tensor]:
        return self.model.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.model.load_state_dict(state)

    def export(self) -> dict[str, Array]:
        tensors = self.model.encoder.state_dict() | self.model.decoder.state_dict()
        if not self._is_built_in:  # so that predictions need neither its code nor one version of it
            known = pack(*torch.tensor(self._dataset.edges)).to(self._val)
            graph = Adjacency(known.expand(len(self._val), -1), self._nodes)
            tensors["embedding"] = self.model.encoder.embed(self._clean.features, graph)
        return {name: each[0].cpu().numpy().copy() for name, each in tensors.items()} | self._blend

    def _logits(self, z: Tensor, pairs: Tensor) -> Array:
        """Shaped like `pairs`. Ranking uses logits, because a float32 sigmoid ties all above 17."""
        logits = self.model.decoder.forward(z, *unpack(pairs.flatten(1)))
        return logits.view(pairs.shape).cpu().numpy()

    def _counts(self, rates: Array) -> tuple[Tensor, int]:
        """A refit has more edges than the study was checked for, and may lack room for noise."""
        edges = self._noise.clean
        room = (math.comb(self._nodes, 2) - edges.size(1)) / edges.size(1)
        return edge_counts(edges, rates if self._noise.kind == "drop" else rates.clip(max=room))

    def _lesson(self, draws: Draws, counts: Tensor, capacity: int) -> Lesson:
        if capacity == 0:
            return self._clean
        noisy = self._noise(draws.fork("noise"), counts, capacity)
        graph = Adjacency(noisy.edges, self._nodes)
        match self._config.noise.target:
            case "noisy":
                loss = ReconstructionLoss(graph)
            case "clean":
                loss = self._clean.loss
            case "removed":
                loss = ReconstructionLoss(Adjacency(noisy.removed, self._nodes))
        return self._clean._replace(graph=graph, loss=loss)

    def _pairs(self, draws: Draws) -> PairSum:
        if self._config.train.loss == "dense":
            return self._all_pairs
        return SampledPairs(draws, self._nodes, count=self._noise.clean.size(1))


def _all_pairs(hardware: Hardware, width: int) -> PairSum:
    if hardware.fused and hardware.device.type == "cuda":
        from edgenoise.models import kernels  # Triton comes only with PyTorch's CUDA builds

        if width <= kernels.MAX_WIDTH:
            return kernels.FusedAllPairs()
    return AllPairs()


def _ends(pairs: Tensor) -> Array:
    return torch.stack(unpack(pairs.flatten())).numpy()
