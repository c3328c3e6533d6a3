"""Signals prepared for a Graph-CAE."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.hierarchy import Hierarchy
from edgenoise.models.signals.series import as_series
from edgenoise.study.config.signals import Cae, CaeConfig
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import SignalData
from edgenoise.study.data.loading import load_signals
from edgenoise.study.data.signal_graphs import with_correlation_graph
from edgenoise.study.tasks.metrics import Metrics, Outcomes, signal_metrics
from edgenoise.study.tasks.signals.checks import check_signals, held_out_samples, signal_footprint
from edgenoise.study.tasks.task import Footprint, Hardware, Predictor, SavedModel, Task, Trainer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from edgenoise.study.tasks.signals.samples import SampleSplits

BLEND_CELLS = 2_000_000  # the latest ones, in which the blend for filling gaps is fitted


class Coarsening(NamedTuple):
    """What a hierarchy depends on."""

    is_spectral: bool
    method: str
    factor: float
    levels: int

    @classmethod
    def of(cls, model: Cae) -> Self:
        is_spectral = model.convolution == "spectral"
        return cls(is_spectral, model.coarsening, model.coarsening_factor, model.levels)


class SignalTask(Task[CaeConfig, SignalData]):
    DATA = SignalData

    def __init__(self, data: SignalData, encoders: Mapping[str, Any]) -> None:
        super().__init__(data, encoders)
        self._prepared: dict[Coarsening, Hierarchy] = {}
        # A searched factor gives each trial a hierarchy of its own, so only the last one is kept.
        self._latest: dict[Coarsening, Hierarchy] = {}

    @staticmethod
    def load(data: Data, objects: Mapping[str, Any]) -> SignalData:
        dataset = load_signals(data, objects)
        return dataset if data.has_graph else with_correlation_graph(dataset)

    def check(self, config: CaeConfig) -> None:
        check_signals(config, self.data)

    def footprint(self, config: CaeConfig) -> Footprint:
        return signal_footprint(config, self.data)

    def prepare(self, config: CaeConfig) -> None:
        self._prepared[Coarsening.of(config.model)] = self.hierarchy(config.model)

    def hierarchy(self, model: Cae) -> Hierarchy:
        key, known = Coarsening.of(model), self._prepared | self._latest
        if key in known:
            return known[key]
        # The finest basis serves every coarsening.
        alike = (each for other, each in known.items() if other.is_spectral == key.is_spectral)
        finest = next(alike, None) or Hierarchy([self.data.adjacency()])
        coarsened = finest.coarsened(key.method, key.factor, key.levels)
        self._latest = {key: coarsened.diagonalised() if key.is_spectral else coarsened}
        return self._latest[key]

    def model_sizes(self, config: CaeConfig) -> dict[str, Any]:
        """The compression is input values for each value of the code."""
        size = self._code_size(config.model)
        return {
            "level_sizes": self.hierarchy(config.model).sizes,
            "code_size": size,
            "compression": self.data.nodes * self.data.channels / size,
        }

    def trainer(
        self, config: CaeConfig, seeds: Sequence[int], hardware: Hardware, *, refit: bool = False
    ) -> Trainer:
        from edgenoise.study.tasks.signals.trainer import SignalTrainer

        readings, hierarchy = (
            self._splits.readings(config.split, seeds, str(hardware.device)),
            self.hierarchy(config.model),
        )
        return SignalTrainer(config, self.data, hierarchy, readings, seeds, hardware)

    def metrics(self, outcomes: Outcomes) -> Metrics:
        return signal_metrics(outcomes)

    def baselines(self, config: CaeConfig, seed: int, *, costly: bool) -> dict[str, Outcomes]:
        split = config.split
        return self._splits.baselines(split, seed * split.shuffle, self._code_size(config.model))

    def for_use(
        self, config: CaeConfig, model: dict[str, Array], refitted: Mapping[str, Array]
    ) -> dict[str, Array]:
        from edgenoise.study.tasks.signals.blended_fills import fitted_blend
        from edgenoise.study.tasks.signals.predict import SignalPredictor
        from edgenoise.study.tasks.signals.samples import split_samples

        if not (signals := self.data.signals).standardise:  # images follow no time
            return model
        train, val, _ = split_samples(signals, config.split, config.seeds[0])
        rows = np.union1d(train, val)[-max(BLEND_CELLS // signals.values[0].size, 200) :]
        reconstruct = SignalPredictor(SavedModel(config, self.data, model)).outputs_of_table
        return model | fitted_blend(
            as_series(signals.values[rows]), np.isin(rows, val), reconstruct
        )

    def split_notes(self, config: CaeConfig) -> list[str]:
        val, test = held_out_samples(self.data.signals, config.split)
        which = "drawn at random" if config.split.shuffle else "the last ones"
        return [f"Held out: {val:,} validation and {test:,} test samples, {which}."]

    @staticmethod
    def predictor(saved: SavedModel) -> Predictor:
        from edgenoise.study.tasks.signals.predict import SignalPredictor

        return SignalPredictor(saved)

    def illustrations(self, saved: SavedModel) -> Iterable[tuple[str, Figure]]:
        from edgenoise.study.tasks.signals.drawings import graph_drawings

        return graph_drawings(saved, self.data)

    def _code_size(self, model: Cae) -> int:
        return model.latent or self.hierarchy(model).sizes[-1] * model.channels[-1]

    @cached_property
    def _splits(self) -> SampleSplits:
        from edgenoise.study.tasks.signals.samples import SampleSplits

        return SampleSplits(self.data.signals)
