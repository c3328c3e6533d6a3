"""The link model. Evaluation, saving and `predict` all go through it, so they cannot disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.models.links.blend import fit_blend
from edgenoise.models.links.decoders import CPU_VALUES, InnerProduct, MlpDecoder
from edgenoise.models.links.encoders import Encoder
from edgenoise.models.links.features import features_on
from edgenoise.models.links.graph import Graph, NodeFeatures
from edgenoise.models.links.terms import TERMS, Pairs, Similarity, Terms
from edgenoise.models.ops.dense import product
from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.weights import arrays_of, load_arrays

LOGIT, BLEND = "logit", "blend."


@dataclass(frozen=True)
class LinkModel:
    """A pair's score is a weighted sum of the decoder's logit and of any terms."""

    encoder: Encoder
    decoder: InnerProduct
    reads_tfidf: bool
    idf: Array | None = None  # each feature's weight, as fitted on the training graph's nodes
    blend: Mapping[str, float] = field(default_factory=lambda: {LOGIT: 1.0})
    seed: int = 0  # which of the modules' seeds this model is

    def arrays(self) -> dict[str, Array]:
        arrays = arrays_of(self.encoder.state_dict() | self.decoder.state_dict(), self.seed)
        if len(self.blend) > 1:
            arrays |= {BLEND + name: np.array(weight) for name, weight in self.blend.items()}
        return arrays if self.idf is None else arrays | {"idf": self.idf}

    def loaded(self, arrays: Mapping[str, Array]) -> Self:
        load_arrays(self.encoder, arrays)
        load_arrays(self.decoder, arrays)
        blend = {k.removeprefix(BLEND): float(v) for k, v in arrays.items() if k.startswith(BLEND)}
        return replace(self, idf=arrays.get("idf"), blend=blend or self.blend)

    def inputs(self, features: NodeFeatures) -> csr_array:
        return features.tfidf if self.reads_tfidf else features.plain

    def bind(self, graph: Graph, z: Tensor | None = None) -> "Scorer":
        """`z` (nodes, k) is the graph's embedding, where a batch of seeds has computed it."""
        if z is None:
            features = features_on("cpu", self.inputs(graph.features), seeds=1)
            z = self.encoder.embed(features, graph.adjacency)[0]
        return Scorer(graph, z.cpu(), self.decoder.of_seed(self.seed), self.blend)

    def with_terms(
        self, kinds: Sequence[type[Terms]], logits: Array, held_out: Pairs
    ) -> tuple[Self, Array]:
        """Weigh these terms on edges and as many non-edges, and score those pairs fairly."""
        inputs = np.column_stack([logits, *map(held_out.terms, kinds)])
        weights, scores = fit_blend(inputs.reshape(2, -1, inputs.shape[1]))
        names = [LOGIT, *(name for kind in kinds for name in kind.NAMES)]
        return replace(self, blend=dict(zip(names, weights.tolist(), strict=True))), scores.ravel()


class Scorer:
    """A link model on one graph. Scores are logits, because a float32 sigmoid ties all above 17."""

    def __init__(
        self, graph: Graph, z: Tensor, decoder: InnerProduct, blend: Mapping[str, float]
    ) -> None:
        self.graph, self.z, self._decoder, self._weight = graph, z, decoder, blend[LOGIT]
        self._term_weights = {
            kind: np.array([blend[name] for name in kind.NAMES])
            for kind in TERMS.values()
            if kind.NAMES[0] in blend
        }
        self.has_mlp = isinstance(decoder, MlpDecoder)
        # The longest row that `block` makes for a node: of scores, or of features.
        width = graph.features.plain.shape[1] if Similarity in self._term_weights else 0
        self.row_values = max(graph.nodes, width)

    def pairs(self, pairs: Pairs) -> Array:
        logits = self._decoder.forward(self.z[None], *torch.from_numpy(pairs.ends)[:, None])
        scores: Array = logits[0].numpy()
        if not self._term_weights:
            return scores
        terms = (pairs.terms(kind) @ weights for kind, weights in self._term_weights.items())
        return np.asarray(sum(terms, self._weight * scores.astype(float)))

    def block(self, rows: slice) -> Tensor:
        """These nodes against all nodes, without the decoder's MLP."""
        scores = product(self.z[None, rows] * self._weight, self._columns)[0]
        for terms, weights in self._terms:
            terms.add_to(scores.numpy(), rows, weights)
        return scores

    def mlp_part(self, rows: slice, columns: Tensor) -> Tensor:
        """What `block` leaves out, for each of these nodes against its row of `columns`."""
        assert isinstance(self._decoder, MlpDecoder)
        step = max(CPU_VALUES // (columns.size(1) * self.z.size(1)), 1)
        parts = zip(self.z[rows].split(step), columns.split(step), strict=True)
        products = (
            self.z.index_select(0, c.flatten()).view(*c.shape, -1) * z[:, None] for z, c in parts
        )
        added = [self._decoder.correction(each.flatten(0, 1)[None]) for each in products]
        return torch.cat(added, 1).view(columns.shape) * self._weight

    @cached_property
    def _columns(self) -> Tensor:
        return self.z.T.contiguous()[None]

    @cached_property
    def _terms(self) -> list[tuple[Terms, Array]]:
        return [(kind(self.graph), weights) for kind, weights in self._term_weights.items()]
