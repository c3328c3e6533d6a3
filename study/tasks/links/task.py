"""A graph prepared for link prediction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.links import BUILT_IN_ENCODER, LinkConfig
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import LinkData
from edgenoise.study.data.loading import load_links
from edgenoise.study.tasks.links.checks import check_links, link_footprint
from edgenoise.study.tasks.metrics import Metrics, link_metrics
from edgenoise.study.tasks.task import Footprint, Hardware, Predictor, SavedModel, Task, Trainer

if TYPE_CHECKING:
    from edgenoise.study.tasks.links.splits import Splits


class LinkTask(Task[LinkConfig, LinkData]):
    DATA = LinkData
    REFITS = True

    @staticmethod
    def load(data: Data, objects: Mapping[str, Any]) -> LinkData:
        return load_links(data, objects)

    def check(self, config: LinkConfig) -> None:
        check_links(config, self.data)

    @classmethod
    def probe(cls, uses: Sequence[tuple[LinkConfig, Self]], keys: set[str]) -> dict[str, list[str]]:
        models = list(dict.fromkeys((config.model, task.data) for config, task in uses))
        if all(getattr(m, "encoder", BUILT_IN_ENCODER) == BUILT_IN_ENCODER for m, _ in models):
            return {}
        from edgenoise.study.tasks.links.probing import probe_encoders

        return probe_encoders(models, keys, uses[0][1].encoders)

    def footprint(self, config: LinkConfig) -> Footprint:
        return link_footprint(config, self.data)

    def trainer(
        self, config: LinkConfig, seeds: Sequence[int], hardware: Hardware, *, refit: bool = False
    ) -> Trainer:
        from edgenoise.study.tasks.links.trainer import LinkTrainer

        return LinkTrainer(config, self._splits, self.encoders, seeds, hardware, refit=refit)

    def metrics(self, outcomes: Array) -> Metrics:
        return link_metrics(outcomes)

    def baselines(self, config: LinkConfig, seed: int) -> dict[str, Array]:
        return self._splits.of(config.split, seed).baselines

    @staticmethod
    def predictor(saved: SavedModel) -> Predictor:
        from edgenoise.study.tasks.links.predict import LinkPredictor

        return LinkPredictor(saved)

    @cached_property
    def _splits(self) -> Splits:
        from edgenoise.study.tasks.links.splits import Splits

        return Splits(self.data)
