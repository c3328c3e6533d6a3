"""A graph prepared for link prediction."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array, named_under
from edgenoise.study.config.links import BUILT_IN_ENCODER, SUGGESTION_METRICS, LinkConfig
from edgenoise.study.config.trial import Data
from edgenoise.study.data.dataset import LinkData
from edgenoise.study.data.loading import load_links
from edgenoise.study.tasks.links.checks import (
    check_links,
    held_out_edges,
    link_footprint,
    ranked_nodes,
)
from edgenoise.study.tasks.metrics import TERMS_ALONE, Metrics, Outcomes, link_metrics
from edgenoise.study.tasks.task import Footprint, Hardware, Predictor, SavedModel, Task, Trainer

if TYPE_CHECKING:
    from edgenoise.models.links.model import LinkModel
    from edgenoise.study.tasks.links.splits import Splits


EXAMPLE_NODES = 8


class LinkTask(Task[LinkConfig, LinkData]):
    DATA = LinkData
    COSTLY = SUGGESTION_METRICS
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

    def metrics(self, outcomes: Outcomes) -> Metrics:
        return link_metrics(outcomes)

    def baselines(self, config: LinkConfig, seed: int, *, costly: bool) -> dict[str, Outcomes]:
        split = self._splits.of(config.split, seed)
        ranked = self._splits.ranked_baselines(config, seed) if costly else {}
        outcomes = {name: each | ranked.get(name, {}) for name, each in split.baselines.items()}
        if ranker := split.ranker(config.model):
            outcomes[TERMS_ALONE] = split.test.outcomes(ranker.logits(split.test.pairs))
            if costly:
                outcomes[TERMS_ALONE] |= self._splits.hidden_test(config, seed).outcomes(ranker)
        return outcomes

    def costly_outcomes(
        self, config: LinkConfig, seed: int, model: Mapping[str, Array]
    ) -> Outcomes:
        hidden = self._splits.hidden_test(config, seed)
        return hidden.outcomes(self._loaded(config, seed, model).bind(hidden.askers.graph))

    def for_use(
        self, config: LinkConfig, model: dict[str, Array], refitted: Mapping[str, Array]
    ) -> dict[str, Array]:
        """With its calibration, and a few suggestions for a page that need not load PyTorch."""
        from edgenoise.study.tasks.links.calibration import calibration
        from edgenoise.study.tasks.links.predict import example_suggestions

        seed = config.seeds[0]
        if "calibration" not in model:
            split = self._splits.of(config.split, seed)
            hidden = split.hidden_val(ranked_nodes(config, self.data.space))
            scorer = self._loaded(config, seed, model).bind(split.graph)
            model = model | {"calibration": calibration(scorer, split, hidden)}
        model = model | dict(refitted)
        return model | example_suggestions(config, self._splits.known, model, EXAMPLE_NODES)

    def split_notes(self, config: LinkConfig) -> list[str]:
        val, test = held_out_edges(self.data, config.split)
        which = "for each seed anew" if config.split.resample else "with one test set for all seeds"
        which = "the latest ones" if self.data.times is not None else which
        notes = [f"Held out: {val:,} validation and {test:,} test edges, {which}."]
        if (count := ranked_nodes(config, self.data.space)) < len(self.data.space.sources):
            notes.append(f"Suggestions are judged on a fixed sample of {count:,} nodes.")
        return notes

    def illustrations(self, saved: SavedModel) -> Iterator[tuple[str, pd.DataFrame]]:
        if examples := named_under("examples.", saved.arrays):
            nodes, suggested = np.array(saved.graph.ids, object)[
                examples["pairs"] % saved.graph.nodes
            ]
            table = {"node": nodes, "suggestion": suggested, "probability": examples["probability"]}
            yield "Some suggestions", pd.DataFrame(table).round({"probability": 3})

    def _loaded(self, config: LinkConfig, seed: int, arrays: Mapping[str, Array]) -> LinkModel:
        from edgenoise.study.tasks.links.building import saved_link_model

        ranker = self._splits.of(config.split, seed).ranker(config.model)
        return saved_link_model(
            config.model, self._splits.known.features, arrays, self.encoders, ranker
        )

    @staticmethod
    def predictor(saved: SavedModel) -> Predictor:
        from edgenoise.study.tasks.links.predict import LinkPredictor

        return LinkPredictor(saved)

    @cached_property
    def _splits(self) -> Splits:
        from edgenoise.study.tasks.links.splits import Splits

        return Splits(self.data)
