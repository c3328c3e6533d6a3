"""A saved link model's score of node pairs, from every known edge."""

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.decoders import CPU_VALUES, MlpDecoder
from edgenoise.models.dense import product
from edgenoise.models.features import features_on
from edgenoise.models.sparse import Adjacency
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import pack
from edgenoise.study.config.links import LinkModel
from edgenoise.study.data.dataset import adjacency_of
from edgenoise.study.prediction.saved import SavedModel
from edgenoise.study.training.links.building import build_decoder, build_encoder
from edgenoise.study.training.links.inputs import input_features
from edgenoise.study.training.links.pair_terms import term_kinds


class Scorer:
    """The score is a weighted sum of the decoder's logit and any terms."""

    def __init__(self, saved: SavedModel, model: LinkModel) -> None:
        self.graph = adjacency_of(saved.graph.edges, saved.graph.nodes)
        self.z = _embedding(saved, model)
        self._columns = self.z.T.contiguous()[None]
        self.has_mlp = model.decoder == "mlp"
        self._decoder = build_decoder(model, Draws.seeded([0])).requires_grad_(False)
        saved.load_into(self._decoder)
        self._terms = [kind(self.graph, saved.graph) for kind in term_kinds(model)]
        # The longest row that `block` makes for a node: of scores, or of features.
        self.row_values = max(
            self.graph.shape[0], saved.graph.counts()["features"] * model.similarity
        )
        self._weights = saved.arrays.get("structure_weights", np.ones(1))

    def pairs(self, sources: Tensor, targets: Tensor) -> Tensor:
        logits = self._decoder.forward(self.z[None], sources[None], targets[None])[0]
        terms = (each.at(np.stack([sources, targets])) for each in self._terms)
        return logits.new_tensor(np.column_stack([logits, *terms]) @ self._weights)

    def block(self, rows: slice) -> Tensor:
        """These nodes against all nodes, without the decoder's MLP."""
        scores = product(self.z[None, rows] * self._weights[0], self._columns)[0]
        ends = np.cumsum([1, *(each.count for each in self._terms)])
        for each, weights in zip(self._terms, np.split(self._weights, ends)[1:], strict=False):
            each.add_to(scores.numpy(), rows, weights)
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
        return torch.cat(added, 1).view(columns.shape) * float(self._weights[0])


def _embedding(saved: SavedModel, model: LinkModel) -> Tensor:
    if "embedding" in saved.arrays:
        return torch.from_numpy(saved.arrays["embedding"])
    features = features_on("cpu", input_features(saved.graph, tfidf=model.tfidf), seeds=1)
    encoder = build_encoder(model, saved.graph, Draws.seeded([0]), {})
    saved.load_into(encoder)
    graph = Adjacency(pack(*torch.tensor(saved.graph.edges))[None], saved.graph.nodes)
    return encoder.embed(features, graph)[0]
