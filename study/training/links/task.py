"""A graph prepared for link prediction: its splits, terms and baselines, kept between trials."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.noise.pairs import pack, unpack
from edgenoise.study.config.links import LinkConfig
from edgenoise.study.config.trial import Split
from edgenoise.study.data.dataset import Array, Dataset, adjacency_of
from edgenoise.study.data.splits import EdgeSplit, split_edges
from edgenoise.study.training.interface import Hardware
from edgenoise.study.training.links.building import OwnEncoders
from edgenoise.study.training.links.heuristics import heuristic_scores
from edgenoise.study.training.links.pair_terms import Terms, term_kinds
from edgenoise.study.training.links.trainer import LinkTrainer
from edgenoise.study.training.metrics import link_metrics


class LinkTask:
    metrics = staticmethod(link_metrics)

    def __init__(self, dataset: Dataset, own: OwnEncoders, *, holds_out: bool = True) -> None:
        self._dataset, self._own, self._holds_out = dataset, own, holds_out
        self._split = lru_cache(maxsize=64)(lambda split, seed: split_edges(dataset, split, seed))
        self._terms = lru_cache(maxsize=128)(self._find_terms)
        self._baselines = lru_cache(maxsize=64)(self._score_heuristics)

    def trainer(self, config: LinkConfig, seeds: Sequence[int], hardware: Hardware) -> LinkTrainer:
        splits = [self._split(config.split, seed) for seed in seeds]
        kinds = term_kinds(config.model)
        if not self._holds_out:  # the terms' weights need held-out edges, so the winner's are kept
            everything = pack(*torch.tensor(self._dataset.edges))
            splits, kinds = [split._replace(train=everything) for split in splits], ()
        terms = [self._terms(kinds, config.split, seed) for seed in seeds if kinds]
        return LinkTrainer(config, self._dataset, self._own, splits, terms, seeds, hardware)

    def baselines(self, config: LinkConfig, seed: int) -> dict[str, Array]:
        return self._baselines(config.split, seed)

    def _graph(self, split: EdgeSplit) -> csr_array:
        return adjacency_of(_ends(split.train), self._dataset.nodes)

    def _find_terms(self, kinds: tuple[type[Terms], ...], split: Split, seed: int) -> list[Array]:
        parts = self._split(split, seed)
        graph, pairs = self._graph(parts), torch.cat([parts.val, parts.test], 1)
        each = [kind(graph, self._dataset).at(_ends(pairs)) for kind in kinds]
        return np.split(np.hstack(each).reshape(*pairs.shape, -1), [parts.val.size(1)], 1)

    def _score_heuristics(self, split: Split, seed: int) -> dict[str, Array]:
        parts = self._split(split, seed)
        scores = heuristic_scores(self._graph(parts), self._dataset.features, _ends(parts.test))
        return {name: values.reshape(2, -1) for name, values in scores.items()}


def _ends(pairs: Tensor) -> Array:
    return torch.stack(unpack(pairs.flatten())).numpy()
