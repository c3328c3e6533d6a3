"""The normalised encoder of Ahn and Kim (2021), with optional further hops."""

import torch
from torch import Tensor, nn

from edgenoise.models.encoders import Encoder, glorot
from edgenoise.models.features import Features
from edgenoise.models.sparse import Adjacency
from edgenoise.noise.draws import Draws


class NormalisedEncoder(Encoder):
    """Z = Σ_k α_k Â^k H for k from 1, where H is X · W with rows of length `scale`.

    Without the normalisation, the codes of nodes with few edges shrink towards zero. With one hop
    α is 1. With more it is learned, from equal shares. `spherical` gives all codes one learned
    length, so that their inner product is a scaled cosine.
    """

    def __init__(
        self,
        inputs: int,
        latent: int,
        draws: Draws,
        *,
        hops: int,
        scale: float,
        dropout: float,
        spherical: bool = False,
    ) -> None:
        super().__init__()
        self._scale, self._dropout = scale, dropout
        self.weight = nn.Parameter(glorot(draws, inputs, latent))
        shares = self.weight.new_full((len(self.weight), hops, 1, 1), 1 / hops)
        self.hop_weights = nn.Parameter(shares) if hops > 1 else None
        self.radius = nn.Parameter(torch.full_like(shares[:, 0], scale)) if spherical else None

    def outputs(self, features: Features, graph: Adjacency, draws: Draws | None) -> Tensor:
        projected = features.project(self.weight, self._dropout, draws)
        z = hop = graph.propagate(_with_length(projected, self._scale))
        if self.hop_weights is not None:
            z = self.hop_weights[:, 0] * hop
            for weight in self.hop_weights.unbind(1)[1:]:
                hop = graph.propagate(hop)
                z = z.addcmul(weight, hop)
        return z if self.radius is None else _with_length(z, self.radius)


def _with_length(rows: Tensor, length: float | Tensor) -> Tensor:
    # The floor keeps the gradient finite for a node whose features are all absent or dropped.
    squares: Tensor = torch.linalg.vecdot(rows, rows)[:, :, None] + 1e-12
    return rows * (length * squares.rsqrt())
