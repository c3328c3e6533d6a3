"""Readings prepared for a masked Graph-CAE."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.series import as_series, is_time_series
from edgenoise.study.config.signals import MaskedConfig
from edgenoise.study.config.trial import Data, Split
from edgenoise.study.data.dataset import SignalData
from edgenoise.study.data.loading import load_signals
from edgenoise.study.tasks.metrics import Metrics, Outcomes, gap_metrics
from edgenoise.study.tasks.signals.gaps.checks import check_gaps, gap_footprint
from edgenoise.study.tasks.task import Footprint, Hardware, Predictor, SavedModel, Task, Trainer

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from edgenoise.study.tasks.signals.gaps.held_out import HeldOut


class GapTask(Task[MaskedConfig, SignalData]):
    DATA = SignalData

    def __init__(self, data: SignalData, encoders: Mapping[str, Any]) -> None:
        super().__init__(data, encoders)
        # Only the last split is kept, as each holds copies of the table.
        self._latest: dict[Split, HeldOut] = {}
        self._baselines: dict[tuple[Split, int], dict[str, Outcomes]] = {}

    @staticmethod
    def load(data: Data, objects: Mapping[str, Any]) -> SignalData:
        dataset, notes = load_signals(data, objects, in_time=True), []
        if not dataset.edge_count:
            notes.append("no graph given: it is built from the training readings' correlations")
        if not is_time_series(as_series(dataset.signals.values)):
            notes.append("consecutive rows are hardly alike, so fills will rest on other sensors")
        return replace(dataset, notes=(*dataset.notes, *notes))

    def check(self, config: MaskedConfig) -> None:
        check_gaps(config, self.data)

    def footprint(self, config: MaskedConfig) -> Footprint:
        return gap_footprint(config, self.data)

    def trainer(
        self, config: MaskedConfig, seeds: Sequence[int], hardware: Hardware, *, refit: bool = False
    ) -> Trainer:
        from edgenoise.study.tasks.signals.gaps.trainer import GapTrainer

        return GapTrainer(config, self.held_out(config.split), seeds, hardware)

    def metrics(self, outcomes: Outcomes) -> Metrics:
        return gap_metrics(outcomes)

    def baselines(self, config: MaskedConfig, seed: int, *, costly: bool) -> dict[str, Outcomes]:
        from edgenoise.study.tasks.signals.gaps.baselines import gap_baselines

        if (key := (config.split, config.model.correlated)) not in self._baselines:
            self._baselines[key] = gap_baselines(self.held_out(config.split), key[1])
        return self._baselines[key]

    def for_use(
        self, config: MaskedConfig, model: dict[str, Array], refitted: Mapping[str, Array]
    ) -> dict[str, Array]:
        from edgenoise.study.tasks.signals.gaps.predict import habits_of

        return model | habits_of(self.data)

    def split_notes(self, config: MaskedConfig) -> list[str]:
        held_out = self.held_out(config.split)
        val, test = held_out.counts
        which = "like the table's own"
        if held_out.gaps is held_out.assorted:
            which = f"of 1 to {held_out.gaps.lengths.max()} rows, as the table has few of its own"
        return [f"Held out: {val:,} validation and {test:,} test readings, in gaps {which}."]

    @staticmethod
    def predictor(saved: SavedModel) -> Predictor:
        from edgenoise.study.tasks.signals.gaps.predict import GapPredictor

        return GapPredictor(saved)

    def illustrations(self, saved: SavedModel) -> Iterable[tuple[str, Figure | pd.DataFrame]]:
        from edgenoise.study.tasks.signals.gaps.drawings import trace_drawings

        return trace_drawings(saved, self.data)

    def held_out(self, split: Split) -> HeldOut:
        from edgenoise.study.tasks.signals.gaps.held_out import HeldOut

        if split not in self._latest:
            self._latest = {split: HeldOut(self.data, split)}
        return self._latest[split]
