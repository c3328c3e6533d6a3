"""Signals prepared for a Graph-CAE: their splits and baselines, kept between trials."""

from collections.abc import Sequence
from functools import lru_cache

import torch

from edgenoise.study.config.signals import CaeConfig, SampleSplit
from edgenoise.study.data.dataset import Array, Dataset
from edgenoise.study.data.splits import SampleRows, split_samples
from edgenoise.study.training.interface import Hardware
from edgenoise.study.training.metrics import signal_metrics
from edgenoise.study.training.signals.hierarchies import code_size, forget_hierarchies
from edgenoise.study.training.signals.samples import Readings, Scaling
from edgenoise.study.training.signals.trainer import SignalTrainer


class SignalTask:
    metrics = staticmethod(signal_metrics)

    def __init__(self, dataset: Dataset) -> None:
        assert dataset.signals is not None
        self._dataset, self._signals = dataset, dataset.signals
        self._prepared = set(dataset.derived)  # for the whole study, before any trial
        self._split = lru_cache(maxsize=64)(self._split_and_scale)
        self._baselines = lru_cache(maxsize=64)(self._score_baselines)
        self._values = lru_cache(lambda device: torch.tensor(self._signals.values, device=device))

    def trainer(self, config: CaeConfig, seeds: Sequence[int], hardware: Hardware) -> SignalTrainer:
        forget_hierarchies(self._dataset, but=config.model, kept=self._prepared)
        splits = [self._split(config.split, seed * config.split.shuffle) for seed in seeds]
        readings = Readings(self._values(hardware.device), self._signals.unit, splits)
        return SignalTrainer(config, self._dataset, readings, seeds, hardware)

    def baselines(self, config: CaeConfig, seed: int) -> dict[str, Array]:
        size = code_size(self._dataset, config.model)
        return self._baselines(config.split, seed * config.split.shuffle, size)

    def _split_and_scale(self, split: SampleSplit, seed: int) -> tuple[SampleRows, Scaling]:
        rows = split_samples(self._signals, split, seed)
        return rows, Scaling.fitted(self._signals, rows.train)

    def _score_baselines(self, split: SampleSplit, seed: int, size: int) -> dict[str, Array]:
        from edgenoise.study.training.signals.pca import linear_baselines  # loads scikit-learn

        values = self._values(torch.device("cpu"))
        return linear_baselines(
            Readings(values, self._signals.unit, [self._split(split, seed)]), size
        )
