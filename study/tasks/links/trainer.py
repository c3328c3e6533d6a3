"""Link prediction with a graph autoencoder under edge noise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.links.features import features_on
from edgenoise.models.links.model import LinkModel, Scorer
from edgenoise.models.links.module_encoder import ModuleEncoder
from edgenoise.models.links.terms import TERMS, Pairs
from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.sparse import Adjacency
from edgenoise.models.ops.stepping import Stepper
from edgenoise.models.ops.weights import arrays_of
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import unpack
from edgenoise.noise.rates import Overfitting
from edgenoise.study.config.links import LinkConfig
from edgenoise.study.tasks.links.batches import Batches
from edgenoise.study.tasks.links.building import OwnEncoders, build_autoencoder
from edgenoise.study.tasks.links.splits import SeedSplit, Splits
from edgenoise.study.tasks.metrics import separation
from edgenoise.study.tasks.task import Hardware, Outcomes

OVERFITTING_EDGES = 4096  # training edges that the adaptive schedule looks at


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
        self._whole, nodes, device = splits.whole, splits.whole.nodes, hardware.device
        self._splits = [splits.of(config.split, seed) for seed in seeds]
        # The terms' weights need held-out edges, so a refit keeps the winner's.
        self._terms = [kind for key, kind in TERMS.items() if getattr(config.model, key)] * (
            not refit
        )
        self._draws, features = Draws.seeded(seeds, device), splits.whole.features
        config = config.for_graph(nodes)
        self.autoencoder = build_autoencoder(config, features, self._draws.fork("weights"), own)
        encoder, decoder = self.autoencoder.encoder, self.autoencoder.decoder
        self._model = LinkModel(encoder, decoder, config.model.tfidf, features.idf)
        self._features = features_on(device, self._model.inputs(features), len(seeds))
        edges = [(splits.whole if refit else split.graph).edges for split in self._splits]
        self._graph = Adjacency(torch.stack(edges).to(device), nodes)
        self._batches = Batches(config, self._features, self._graph, hardware)
        self._is_built_in = not isinstance(encoder, ModuleEncoder)
        self._is_fused = hardware.fused and self._is_built_in
        self._stepper = Stepper(self.step, self.autoencoder, len(seeds), device, captures=True)
        # A captured step is sized for the schedule's highest rate, so that it is captured once.
        highest = max(config.noise.limits or (0,))
        self._least_capacity = self._batches.counts(np.array(highest))[1]

    def advance(self, first_iteration: int, rates: Array) -> None:
        counts, capacity = self._batches.counts(rates)
        if self._is_fused:
            self._stepper.run(first_iteration, counts, max(capacity, self._least_capacity))
            return
        iterations = torch.arange(len(counts), device=counts.device).add_(first_iteration)
        size = self._batches.at_once
        for some, their_counts in zip(iterations.split(size), counts.split(size), strict=True):
            draws = self._draws.at(some[:, None, None])
            batches = self._batches.several(draws, their_counts, capacity)
            for batch, own in zip(batches, draws.split(len(some)), strict=True):
                self.autoencoder.iterate(batch, own.fork("model"))

    def step(self, iteration: Tensor, counts: Tensor, capacity: int) -> None:
        """One iteration. For a given capacity its shapes are static, and it stays on the device."""
        draws = self._draws.at(iteration)
        self.autoencoder.iterate(self._batches.noisy(draws, counts, capacity), draws.fork("model"))

    @torch.no_grad()
    def evaluate(self, iteration: int, rates: Array) -> list[Outcomes]:
        draws = self._draws.at(iteration)
        batch = self._batches.noisy(draws, *self._batches.counts(rates))
        losses = self.autoencoder.loss(batch, draws.fork("model")).tolist()
        return [
            self._outcomes(loss, *seed) for loss, seed in zip(losses, self._seeds(), strict=True)
        ]

    @torch.no_grad()
    def measure_overfitting(self) -> list[Overfitting]:
        return [
            _overfitting(model.bind(split.graph, z), split) for model, split, z in self._seeds()
        ]

    def state_dict(self) -> dict[str, Tensor]:
        return self.autoencoder.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.autoencoder.load_state_dict(state)

    def _seeds(self) -> Iterator[tuple[LinkModel, SeedSplit, Tensor]]:
        """Each seed's model as it is now, its split, and its embedding of the training graph."""
        embeddings = self._model.encoder.embed(self._features, self._graph)
        for index, (split, z) in enumerate(zip(self._splits, embeddings, strict=True)):
            yield replace(self._model, seed=index), split, z

    def _outcomes(self, loss: float, model: LinkModel, split: SeedSplit, z: Tensor) -> Outcomes:
        val = model.bind(split.graph, z).pairs(split.val)
        if self._terms and np.isfinite(val).all():
            model, val = model.with_terms(self._terms, val, split.val)
        test = model.bind(split.graph, z).pairs(split.test)
        return Outcomes(loss, val.reshape(2, -1), test.reshape(2, -1), partial(self._export, model))

    def _export(self, model: LinkModel) -> dict[str, Array]:
        if self._is_built_in:
            return model.arrays()
        # With the embedding, predictions need neither the encoder's code nor one version of it.
        edges = self._whole.edges.to(self._graph.edges).expand(len(self._splits), -1)
        z = model.encoder.embed(self._features, Adjacency(edges, self._whole.nodes))
        return model.arrays() | arrays_of({"embedding": z}, model.seed)


def _overfitting(scorer: Scorer, split: SeedSplit) -> Overfitting:
    edges = split.graph.edges.numpy()
    sample = np.stack(unpack(edges[:: -(-len(edges) // OVERFITTING_EDGES)]))
    seen, val = scorer.pairs(Pairs(split.graph, sample)), scorer.pairs(split.val).reshape(2, -1)
    return Overfitting(separation(seen, val[0]), separation(*val))
