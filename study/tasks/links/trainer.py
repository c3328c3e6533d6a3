"""Link prediction with a graph autoencoder under edge noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.links.features import features_on
from edgenoise.models.links.model import LinkModel
from edgenoise.models.links.module_encoder import ModuleEncoder
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.models.ops.compilers import kernels_for
from edgenoise.models.ops.kernels import PLAIN
from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.stepping import Stepper
from edgenoise.models.ops.weights import arrays_of
from edgenoise.noise.draws import Draws
from edgenoise.study.config.links import SUGGESTION_METRICS, LinkConfig
from edgenoise.study.tasks.links.batches import Batches
from edgenoise.study.tasks.links.building import OwnEncoders, build_autoencoder, fitted_ranker
from edgenoise.study.tasks.links.calibration import BlendPairs
from edgenoise.study.tasks.links.checks import ranked_nodes
from edgenoise.study.tasks.links.splits import SeedSplit, Splits
from edgenoise.study.tasks.task import Hardware, SeedResult


class LinkTrainer:
    def __init__(
        self,
        config: LinkConfig,
        splits: Splits,
        own: OwnEncoders,
        seeds: Sequence[int],
        hardware: Hardware,
        *,
        refit: bool,
    ) -> None:
        self._known, nodes, device = splits.known, splits.known.nodes, hardware.device
        self._splits = [splits.of(config.split, seed) for seed in seeds]
        self._is_refit, self._config = refit, config
        kernels = kernels_for(device) if hardware.compiles else PLAIN
        features = splits.known.features
        self._draws = replace(Draws.seeded(seeds, device), generator=kernels)
        config = config.for_graph(splits.known.space)
        self.autoencoder = build_autoencoder(config, features, self._draws.fork("weights"), own)
        encoder, decoder = self.autoencoder.encoder, self.autoencoder.decoder
        self._model = LinkModel(encoder, decoder, config.model.tfidf, features.idf)
        self._features = features_on(device, self._model.inputs(features), len(seeds), kernels)
        edges = [(splits.known if refit else split.graph).edges for split in self._splits]
        self._graph = Adjacency(torch.stack(edges).to(device), nodes, kernels=kernels)
        self._rankers = [
            fitted_ranker(config.model, splits.known, seed)
            if refit and config.model.has_ranker
            else split.ranker(config.model)
            for seed, split in zip(seeds, self._splits, strict=True)
        ]
        self._blend_pairs: dict[int, BlendPairs] = {}
        self._batches = Batches(config, self._features, self._graph, splits.known.space)
        self._is_built_in = not isinstance(encoder, ModuleEncoder)
        captures = hardware.captures and self._is_built_in and device.type != "cpu"
        self._stepper = Stepper(self.step, device, at_once=self._batches.at_once, captures=captures)
        # A captured step is sized for the schedule's highest rate, so that it is captured once.
        highest = max(config.noise.limits or (1,)) if captures else 0
        self._least_capacity = self._batches.counts(np.array(highest))[1]

    def advance(self, first_iteration: int, rates: Array) -> None:
        counts, capacity = self._batches.counts(rates)
        self._stepper.run(first_iteration, counts, max(capacity, self._least_capacity))

    def step(self, first_iteration: Tensor, counts: Tensor, capacity: int) -> None:
        """For a given capacity its shapes are static, and it stays on the device."""
        iterations = torch.arange(len(counts), device=counts.device).add_(first_iteration)
        draws = self._draws.at(iterations[:, None, None])
        batches = self._batches.several(draws, counts, capacity)
        for batch, own in zip(batches, draws.split(len(counts)), strict=True):
            self.autoencoder.iterate(batch, own.fork("model"))

    @torch.no_grad()
    def evaluate(self, iteration: int, rates: Array) -> list[SeedResult]:
        draws = self._draws.at(iteration)
        batch = self._batches.noisy(draws, *self._batches.counts(rates))
        losses = self.autoencoder.loss(batch, draws.fork("model")).tolist()
        return [
            self._outcomes(loss, *seed) for loss, seed in zip(losses, self._seeds(), strict=True)
        ]

    def state_dict(self) -> dict[str, Tensor]:
        return self.autoencoder.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.autoencoder.load_state_dict(state)

    def _seeds(self) -> Iterator[tuple[LinkModel, SeedSplit, Tensor]]:
        """Each seed's model as it is now, its split, and its embedding of the training graph."""
        embeddings = self._model.encoder.embed(self._features, self._graph).cpu()  # in one transfer
        for index, (split, z) in enumerate(zip(self._splits, embeddings, strict=True)):
            yield replace(self._model, seed=index, ranker=self._rankers[index]), split, z

    def _outcomes(self, loss: float, model: LinkModel, split: SeedSplit, z: Tensor) -> SeedResult:
        if not z.square().sum().isfinite():
            loss = math.nan
        if self._is_refit or math.isnan(loss):  # a refit has no held-out edge, and keeps the blend
            return SeedResult(loss, {}, {}, partial(self._export, model))
        hidden = None
        if self._config.train.metric in SUGGESTION_METRICS:
            hidden = split.hidden_val(ranked_nodes(self._config, split.graph.space))
        if model.ranker:
            if model.seed not in self._blend_pairs:
                self._blend_pairs[model.seed] = BlendPairs(split, model.ranker, hidden)
            model = replace(
                model, blend=self._blend_pairs[model.seed].blend(model.bind(split.graph, z))
            )
        scorer = model.bind(split.graph, z)
        val, test = (part.outcomes(scorer.pairs(part.pairs)) for part in (split.val, split.test))
        if hidden:  # a ranker has scored every node's shortlist already
            is_whole = model.ranker or self._config.train.metric == "precision"
            val |= hidden.outcomes(scorer) if is_whole else hidden.list_outcomes(scorer)
        return SeedResult(loss, val, test, partial(self._export, model))

    def _export(self, model: LinkModel) -> dict[str, Array]:
        if self._is_built_in or model.seed:  # only a first seed's model is ever saved
            return model.arrays()
        # With the embedding, predictions need neither the encoder's code nor one version of it.
        edges = self._known.edges.to(self._graph.edges).expand(len(self._splits), -1)
        z = model.encoder.embed(self._features, Adjacency(edges, self._known.nodes))
        return model.arrays() | arrays_of({"embedding": z}, model.seed)
