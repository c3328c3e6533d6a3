"""Link prediction with a graph autoencoder under edge noise."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.features import features_on
from edgenoise.models.module_encoder import ModuleEncoder
from edgenoise.models.sparse import Adjacency
from edgenoise.noise.adaptive import Fit
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import pack, unpack
from edgenoise.study.config.links import LinkConfig
from edgenoise.study.data.dataset import Array, Dataset
from edgenoise.study.data.splits import EdgeSplit
from edgenoise.study.training.interface import Hardware, Outcomes
from edgenoise.study.training.links.blending import blended
from edgenoise.study.training.links.building import OwnEncoders, build_autoencoder
from edgenoise.study.training.links.inputs import input_features
from edgenoise.study.training.links.lessons import Lessons
from edgenoise.study.training.metrics import separation
from edgenoise.study.training.stepping import Stepper

FIT_EDGES = 4096  # training edges that the adaptive schedule looks at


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
        self._terms = terms  # each seed's, on validation and on test; empty unless they are used
        self._blend: dict[str, Array] = {}
        self._draws = Draws.seeded(seeds, device)
        train, self._val, self._test = (
            torch.stack(p).to(device) for p in zip(*splits, strict=True)
        )
        features = input_features(dataset, tfidf=config.model.tfidf)
        self._features = features_on(device, features, len(seeds))
        self._graph = Adjacency(train, self._nodes)
        config = config.for_graph(self._nodes)
        self._lessons = Lessons(config, self._features, self._graph, hardware)
        self.model = build_autoencoder(config, dataset, self._draws.fork("weights"), own)
        self._is_built_in = not isinstance(self.model.encoder, ModuleEncoder)
        self._is_fused = hardware.fused and self._is_built_in
        self._stepper = Stepper(self.step, self.model, len(seeds), device, captures=True)
        # A captured step is sized for the schedule's highest rate, so that it is captured once.
        highest = max(config.noise.limits or (0,))
        self._least_capacity = self._lessons.counts(np.array(highest))[1]

    def advance(self, first_iteration: int, rates: Array) -> None:
        counts, capacity = self._lessons.counts(rates)
        if self._is_fused:
            self._stepper.run(first_iteration, counts, max(capacity, self._least_capacity))
            return
        iterations = torch.arange(len(counts), device=counts.device).add_(first_iteration)
        size = self._lessons.at_once
        for some, their_counts in zip(iterations.split(size), counts.split(size), strict=True):
            draws = self._draws.at(some[:, None, None])
            lessons = self._lessons.several(draws, their_counts, capacity)
            for lesson, own in zip(lessons, draws.split(len(some)), strict=True):
                self.model.iterate(lesson, own.fork("model"))

    def step(self, iteration: Tensor, counts: Tensor, capacity: int) -> None:
        """One iteration. For a given capacity its shapes are static, and it stays on the device."""
        draws = self._draws.at(iteration)
        self.model.iterate(self._lessons.noisy(draws, counts, capacity), draws.fork("model"))

    @torch.no_grad()
    def evaluate(self, iteration: int, rates: Array) -> list[Outcomes]:
        draws = self._draws.at(iteration)
        lesson = self._lessons.noisy(draws, *self._lessons.counts(rates))
        losses = self.model.loss(lesson, draws.fork("model")).tolist()
        z = self.model.encoder.embed(self._features, self._graph)
        val, test = self._logits(z, self._val), self._logits(z, self._test)
        if not (self._terms and np.isfinite(val).all()):
            return list(map(Outcomes, losses, val, test))
        blends = [blended(v, t, *terms) for v, t, terms in zip(val, test, self._terms, strict=True)]
        self._blend = {"structure_weights": blends[0].weights}
        return [Outcomes(loss, b.val, b.test) for loss, b in zip(losses, blends, strict=True)]

    @torch.no_grad()
    def fit(self) -> list[Fit]:
        z = self.model.encoder.embed(self._features, self._graph)
        edges = self._graph.edges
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
            tensors["embedding"] = self.model.encoder.embed(self._features, graph)
        return {name: each[0].cpu().numpy().copy() for name, each in tensors.items()} | self._blend

    def _logits(self, z: Tensor, pairs: Tensor) -> Array:
        """Shaped like `pairs`. Ranking uses logits, because a float32 sigmoid ties all above 17."""
        logits = self.model.decoder.forward(z, *unpack(pairs.flatten(1)))
        return logits.view(pairs.shape).cpu().numpy()
