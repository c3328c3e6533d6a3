"""Reconstructing signals on a graph with a Graph-CAE under edge noise."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn

from edgenoise.models.ops.adam import Adam
from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.stepping import Stepper
from edgenoise.models.signals.graph_cae import GraphCae, charbonnier
from edgenoise.models.signals.hierarchy import Hierarchy
from edgenoise.models.signals.levels import GraphLevels, Level
from edgenoise.models.signals.model import SignalModel
from edgenoise.noise.draws import Draws
from edgenoise.noise.edges import EdgeNoise, edge_counts
from edgenoise.noise.pairs import pack
from edgenoise.noise.rates import share_of
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.signals import Cae, CaeConfig
from edgenoise.study.data.dataset import SignalData
from edgenoise.study.tasks.metrics import Outcomes
from edgenoise.study.tasks.signals.samples import Readings, error_sums
from edgenoise.study.tasks.task import Hardware, SeedResult


class SignalTrainer:
    def __init__(
        self,
        config: CaeConfig,
        dataset: SignalData,
        hierarchy: Hierarchy,
        readings: Readings,
        seeds: Sequence[int],
        hardware: Hardware,
    ) -> None:
        self._config, self._readings, device = config, readings, readings.device
        self._draws = Draws.seeded(seeds, device)
        weights = np.ones(dataset.edge_count) if dataset.weights is None else dataset.weights
        self._weights = torch.tensor(weights, dtype=torch.float32, device=device)
        self._graph_levels = GraphLevels(hierarchy, len(seeds), like=self._weights)
        edges = pack(*torch.tensor(dataset.edges, device=device)).repeat(len(seeds), 1)
        self._noise = EdgeNoise(edges, PairSpace(dataset.nodes), config.noise.kind)
        # The same for every configuration with this seed, whatever noise it trains with.
        counts, capacity = edge_counts(edges, np.full(len(seeds), config.train.test_noise))
        capacity = min(capacity, math.comb(dataset.nodes, 2) - dataset.edge_count)
        swap, draws = EdgeNoise(edges, PairSpace(dataset.nodes)), self._draws.fork("test graph")
        self._damaged = self._levels(swap, draws, counts.clamp(max=capacity), capacity)
        network = build_cae(config.model, dataset.channels, hierarchy, self._draws.fork("weights"))
        self._model = SignalModel(network, readings.scaling, hierarchy)
        self._optimiser = Adam(network.parameters(), config.train.lr, config.train.weight_decay)
        self._state = nn.ModuleDict({"model": network, "optimiser": self._optimiser})
        # A noisy graph's bases take host synchronisation, which no capture allows.
        self._steppers = {
            is_noisy: Stepper(self.step, device, captures=hardware.captures and not is_noisy)
            for is_noisy in (False, True)
        }

    def advance(self, first_iteration: int, rates: Array) -> None:
        """An iteration without noise uses the stored bases."""
        edges = self._noise.clean
        for is_noisy, run in groupby(rates, lambda row: share_of(edges.size(1), row.max()) > 0):
            counts, capacity = edge_counts(edges, np.array(list(run)))
            self._steppers[is_noisy].run(first_iteration, counts, capacity)
            first_iteration += len(counts)

    def step(self, iteration: Tensor, counts: Tensor, capacity: int) -> None:
        train = self._config.train
        angle = iteration * (math.pi / 2 / train.iterations)
        decay = angle.cos().square() if train.lr_decay else 1.0
        self._optimiser.descend([self._loss(iteration, counts[0], capacity).sum()], [None], decay)

    @torch.no_grad()
    def evaluate(self, iteration: int, rates: Array) -> list[SeedResult]:
        losses = self._loss(iteration, *edge_counts(self._noise.clean, rates)).tolist()
        val, test = self._score(self._readings.val), self._score(self._readings.test)
        exports = (partial(self._model.arrays, seed) for seed in range(len(losses)))
        return list(map(SeedResult, losses, val, test, exports))

    def state_dict(self) -> dict[str, Tensor]:
        return self._state.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._state.load_state_dict(state)

    def _loss(self, iteration: int | Tensor, counts: Tensor, capacity: int) -> Tensor:
        """(seeds,): the mean over the readings that are present, in scaled units."""
        draws, train, rows = self._draws.at(iteration), self._config.train, self._readings.train
        batch = rows.gather(1, draws.fork("batch").below(rows.size(1), train.batch_size))
        readings = self._readings.at(batch)
        inputs, is_present = self._readings.scaling.inputs(readings), ~readings.isnan()
        levels = self._levels(self._noise, draws.fork("noise"), counts, capacity)
        outputs = self._model.network.forward(
            inputs, levels, self._config.model.dropout, draws.fork("model")
        )
        penalties = (charbonnier if train.loss == "charbonnier" else torch.square)(outputs - inputs)
        return (penalties * is_present).sum((1, 2, 3)) / is_present.sum((1, 2, 3)).clamp(min=1)

    def _levels(self, noise: EdgeNoise, draws: Draws, counts: Tensor, capacity: int) -> list[Level]:
        if capacity == 0:
            return self._graph_levels.clean
        noisy = noise(draws, counts, capacity)
        return self._graph_levels.perturbed(noisy.edges, self._weights[noisy.origins])

    def _score(self, rows: Tensor) -> list[Outcomes]:
        clean, damaged = (
            self._errors(rows, each) for each in (self._graph_levels.clean, self._damaged)
        )
        return [{"items": sums} for sums in np.concatenate([clean, damaged[:, 2:]], 1)]

    def _errors(self, rows: Tensor, levels: list[Level]) -> Array:
        sums = []
        # Nothing is kept for a backward pass, so twice the batch fits in the same memory.
        for batch in rows.split(2 * self._config.train.batch_size, 1):
            readings = self._readings.at(batch)
            sums.append(error_sums(readings, self._model.reconstruct(readings, levels)))
        return torch.cat(sums, 2).cpu().numpy()


def build_cae(model: Cae, channels: int, hierarchy: Hierarchy, draws: Draws) -> GraphCae:
    # A polynomial's high terms reach far and swing fast, so they start small.
    decay = 0 if model.convolution == "spectral" else 1
    return GraphCae(
        [channels, *model.channels],
        draws,
        units=model.units,
        gains=[1 / (term + 1) ** decay for term in range(model.tracked_weights)],
        leak=model.leak,
        coarsest_nodes=hierarchy.sizes[-1],
        dense_widths=[width for width in (model.hidden, model.latent) if width],
    )
