"""Training a masked Graph-CAE, under edge noise, to fill readings that are hidden from it."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from edgenoise.models.ops.adam import Adam
from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.gap_model import GapModel
from edgenoise.models.signals.masked_cae import MaskedCae, Windows
from edgenoise.models.signals.series import Series
from edgenoise.noise.draws import Draws
from edgenoise.noise.edges import EdgeNoise, edge_counts
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.signals import MaskedConfig
from edgenoise.study.tasks.signals.gaps.checks import windows_in_batch
from edgenoise.study.tasks.signals.gaps.held_out import HeldOut
from edgenoise.study.tasks.task import Hardware, SeedResult, check_room_for_noise

ROUND = 25  # iterations between fresh choices of the hidden readings
ROUND_CELLS = 1_000_000  # of a larger table, a round takes a random stretch of this many
ASSORTED_SHARE = 0.25  # of the hidden readings, so that gaps unlike the table's are learned too
SILENT_SHARE = 0.02  # of the series, hidden for a whole round, as finding faults hides them
WARM_UP = 20  # iterations
ERROR_WEIGHT = 0.1  # of the loss for the model's estimate of its own error


class GapTrainer:
    def __init__(
        self, config: MaskedConfig, held_out: HeldOut, seeds: Sequence[int], hardware: Hardware
    ) -> None:
        self._config, self._held_out, self._device = config, held_out, hardware.device
        model, series = config.model, len(held_out.train)
        # Readings are picked on the host, so that no iteration waits for the device.
        self._draws, self._picks = Draws.seeded(seeds, self._device), Draws.seeded(seeds)
        edges, weights = held_out.graph(model.correlated)
        check_room_for_noise(config, PairSpace(series), edges.shape[1])
        network = MaskedCae(
            series,
            torch.tensor(weights, dtype=torch.float32, device=self._device),
            held_out.step,
            self._draws.fork("weights"),
            width=model.hidden,
            layers=model.layers,
        )
        self._model = GapModel(network, held_out.units, edges, model.window)
        self._noise = EdgeNoise(self._model.packed_edges, PairSpace(series), config.noise.kind)
        self._optimiser = Adam(network.parameters(), config.train.lr, config.train.weight_decay)
        self._state = nn.ModuleDict({"model": network, "optimiser": self._optimiser})
        # Errors count in the data's units, within limits, as the series' units may differ.
        spread = held_out.units.spread[:, :, None]
        self._importance = network.step.new_tensor((spread / np.median(spread)).clip(0.25, 4))
        self._rounds: dict[int, tuple[list[Series], list[Array]]] = {}

    def advance(self, first_iteration: int, rates: Array) -> None:
        train = self._config.train
        for iteration, row in enumerate(rates, first_iteration):
            decay = math.cos(iteration * math.pi / 2 / train.iterations) ** 2
            pace = min((iteration + 1) / WARM_UP, 1) * (decay if train.lr_decay else 1)
            filling, estimating = self._losses(iteration, row)
            self._optimiser.descend([(filling + ERROR_WEIGHT * estimating).sum()], [None], pace)

    @torch.no_grad()
    def evaluate(self, iteration: int, rates: Array) -> list[SeedResult]:
        losses = self._losses(iteration, rates)[0].tolist()
        val, test = (
            self._model.estimate(part.given, self._held_out.clock, part.scored).expected
            for part in (self._held_out.val, self._held_out.test)
        )
        return list(map(self._result, range(len(losses)), losses, val, test))

    def state_dict(self) -> dict[str, Tensor]:
        return self._state.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._state.load_state_dict(state)

    def _losses(self, iteration: int, rates: Array) -> tuple[Tensor, Tensor]:
        """(seeds,) each, over the hidden readings: of the fills, and of their expected errors."""
        draws, window = self._draws.at(iteration), self._config.model.window
        tables, targets = self._round(iteration // ROUND)
        count = windows_in_batch(self._config, len(targets[0]))
        picks = self._picks.at(iteration).fork("batch")
        starts = picks.below(targets[0].shape[1] - window + 1, count).numpy()
        rows = starts[:, :, None] + np.arange(window)
        graph, (counts, capacity) = self._model.clean_graph, edge_counts(self._noise.clean, rates)
        if capacity:
            noisy = self._noise(draws.fork("noise"), counts, capacity)
            graph = self._model.graph(noisy.edges, noisy.origins)
        windows = Windows.of(tables, rows, self._device)
        expected, log_error = self._model.network.forward(windows, graph)
        picked = np.stack([table[:, own] for table, own in zip(targets, rows, strict=True)])
        truth = torch.from_numpy(picked).to(self._device).contiguous()
        is_hidden, errors = ~truth.isnan(), (expected - truth.nan_to_num()).abs()
        shares = is_hidden / is_hidden.sum((1, 2, 3), keepdim=True).clamp(min=1)
        # Laplace's likelihood, with a limit on the pull of one wild reading.
        surprise = (errors.detach().minimum(20 * log_error.detach().exp())) / log_error.exp()
        filling = errors * self._importance / self._held_out.step
        return (filling * shares).sum((1, 2, 3)), ((surprise + log_error) * shares).sum((1, 2, 3))

    def _round(self, number: int) -> tuple[list[Series], list[Array]]:
        """For each seed: training readings with some hidden, and a table of only those."""
        if number not in self._rounds:
            each_seed = self._picks.fork("hidden").at(number).split(len(self._draws.keys))
            tables, targets = zip(*map(self._with_some_hidden, each_seed), strict=True)
            self._rounds = {number: (list(tables), list(targets))}
        return self._rounds[number]

    def _with_some_hidden(self, draws: Draws) -> tuple[Series, Array]:
        held_out, share = self._held_out, self._config.train.hide
        series, total = held_out.train.shape
        length = min(total, max(ROUND_CELLS // series, 8 * self._config.model.window))
        start = int(draws.fork("stretch").below(total - length + 1, 1))
        table, clock = (
            each[..., start : start + length] for each in (held_out.train, held_out.clock)
        )
        is_known = ~np.isnan(table)
        hidden = held_out.gaps.hide(is_known, share * (1 - ASSORTED_SHARE), draws.fork("own"))
        hidden |= held_out.assorted.hide(is_known, share * ASSORTED_SHARE, draws.fork("assorted"))
        hidden |= draws.fork("silent").uniform(series, 1)[0].numpy() < 2 * SILENT_SHARE - 1
        return Series(np.where(hidden, np.nan, table), clock), np.where(hidden, table, np.nan)

    def _result(self, seed: int, loss: float, val: Array, test: Array) -> SeedResult:
        """Where the network does worse than interpolation on validation, the model interpolates."""
        held_out = self._held_out
        interpolates = held_out.depths_to_interpolate(val)
        outcomes = [
            held_out.outcomes(part, np.where(interpolates[part.depths], part.line, guesses))
            for part, guesses in [(held_out.val, val), (held_out.test, test)]
        ]
        return SeedResult(
            loss,
            outcomes[0],
            outcomes[1],
            lambda: self._model.arrays(seed) | {"interpolates": interpolates},
        )
