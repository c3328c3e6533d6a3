"""The link model. Evaluation, saving and `predict` all go through it, so they cannot disagree."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.models.links.decoders import InnerProduct, MlpDecoder
from edgenoise.models.links.encoders import Encoder
from edgenoise.models.links.features import features_on
from edgenoise.models.links.graph import Graph, NodeFeatures
from edgenoise.models.links.linear_terms import LINEAR_TERMS
from edgenoise.models.links.ranking import Askers, Candidates, Pairs, all_candidates, largest
from edgenoise.models.ops.dense import product
from edgenoise.models.ops.matrices import Array, named_under
from edgenoise.models.ops.weights import arrays_of, load_arrays

if TYPE_CHECKING:  # without a ranker, predicting never loads Numba
    from edgenoise.models.links.ranker import Ranker

LOGIT, RANKER = "logit", "ranker"
MLP_PAIRS = 25_000_000  # what an MLP scores in some seconds: all pairs of 5,000 nodes
LEAST_MLP_SHORTLIST = 200


@dataclass(frozen=True)
class LinkModel:
    """A pair's score is a weighted sum of the decoder's logit and of any ranker's."""

    encoder: Encoder
    decoder: InnerProduct
    reads_tfidf: bool
    idf: Array | None = None  # each feature's weight, as fitted on the training graph's nodes
    ranker: Ranker | None = None
    blend: Mapping[str, float] = field(default_factory=lambda: {LOGIT: 1.0})
    seed: int = 0  # which of the encoder's and the decoder's seeds this model is

    def arrays(self) -> dict[str, Array]:
        arrays = arrays_of(self.encoder.state_dict() | self.decoder.state_dict(), self.seed)
        if self.ranker:
            arrays |= {k: v.numpy() for k, v in self.ranker.state_dict(prefix="ranker.").items()}
        if len(self.blend) > 1:
            arrays |= {f"blend.{name}": np.array(weight) for name, weight in self.blend.items()}
        return arrays if self.idf is None else arrays | {"idf": self.idf}

    def loaded(self, arrays: Mapping[str, Array]) -> Self:
        load_arrays(self.encoder, arrays)
        load_arrays(self.decoder, arrays)
        blend = {name: float(weight) for name, weight in named_under("blend.", arrays).items()}
        return replace(self, idf=arrays.get("idf"), blend=blend or self.blend)

    def inputs(self, features: NodeFeatures) -> csr_array:
        return features.tfidf if self.reads_tfidf else features.plain

    def bind(self, graph: Graph, z: Tensor | None = None) -> Scorer:
        """`z` (nodes, k) is the graph's embedding, where a batch of seeds has computed it."""
        if z is None:
            features = features_on("cpu", self.inputs(graph.features), seeds=1)
            z = self.encoder.embed(features, graph.adjacency)[0]
        decoder = self.decoder.of_seed(self.seed)
        if self.ranker:
            return RankedScorer(graph, z.cpu(), decoder, self.blend, self.ranker)
        return Scorer(graph, z.cpu(), decoder, self.blend)


class Scorer:
    """A link model on one graph. Scores are logits, because a float32 sigmoid ties all above 17."""

    def __init__(
        self, graph: Graph, z: Tensor, decoder: InnerProduct, blend: Mapping[str, float]
    ) -> None:
        self.graph, self.z, self._decoder, self.blend = graph, z, decoder, blend
        self._terms = [(blend[n], kind(graph)) for n, kind in LINEAR_TERMS.items() if n in blend]

    def logits(self, ends: Array) -> Array:
        """The decoder's, for (2, pairs)."""
        return self._decoder.forward(self.z[None], *torch.from_numpy(ends)[:, None])[0].numpy()

    def pairs(self, pairs: Pairs) -> Array:
        scores = np.float32(self.blend[LOGIT]) * self.logits(pairs.ends)
        for weight, term in self._terms:
            scores += np.float32(weight) * np.asarray(term.pairs(pairs.ends))
        return scores

    def shortlist_width(self, count: int) -> int:
        """How many partners of a node are scored in full, where `count` are wanted of it."""
        affordable = max(MLP_PAIRS // self.graph.nodes, LEAST_MLP_SHORTLIST, 4 * count)
        return affordable if isinstance(self._decoder, MlpDecoder) else self.graph.nodes

    def candidates(self, askers: Askers, count: int) -> Iterator[Candidates]:
        weight, columns = self.blend[LOGIT], self.z.T.contiguous()[None]

        def block(rows: Array) -> Tensor:
            scores = product(self.z[None, rows] * weight, columns)[0]
            for term_weight, term in self._terms:
                scores.add_(term.block(rows), alpha=term_weight)
            return scores

        width = min(self.shortlist_width(count), self.graph.nodes)
        row_values = max([self.graph.nodes, *(term.row_values for _, term in self._terms)])
        for each in all_candidates(askers, block, row_values):
            if isinstance(self._decoder, MlpDecoder):
                best, partners = largest(each.scores, width, in_order=False)
                best.add_(self._decoder.corrections(self.z, each.rows, partners), alpha=weight)
                each.scores.fill_(-torch.inf).scatter_(1, partners, best)
            yield each


class RankedScorer(Scorer):
    """Its candidates are each node's shortlist, which depends on the graph alone."""

    def __init__(
        self,
        graph: Graph,
        z: Tensor,
        decoder: InnerProduct,
        blend: Mapping[str, float],
        ranker: Ranker,
    ) -> None:
        super().__init__(graph, z, decoder, blend)
        self._ranker = ranker

    def pairs(self, pairs: Pairs) -> Array:
        return super().pairs(pairs) + np.float32(self.blend[RANKER]) * self._ranker.logits(pairs)

    def shortlist_width(self, count: int) -> int:
        return self._ranker.shortlist_width(self.graph, count)

    def candidates(self, askers: Askers, count: int) -> Iterator[Candidates]:
        return self._ranker.candidates(askers, count, self.pairs)
