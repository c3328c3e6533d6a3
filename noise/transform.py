"""Edge noise as a PyG transform."""

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from edgenoise.noise.draws import Draws, seed_or_random
from edgenoise.noise.edge_index import check_noise, perturb
from edgenoise.noise.pairs import pack
from edgenoise.noise.rates import Kind


class AddEdgeNoise(BaseTransform):  # type: ignore[misc]
    """Perturbs a `Data`'s edges afresh on each call. The arguments are those of `perturb`.

    A kept edge keeps its attributes, and an added one borrows a random edge's. Labelled pairs,
    such as `edge_label_index` and `edge_label`, stay as they are. `rate` may be set between calls.
    """

    def __init__(
        self,
        rate: float = 0.2,
        kind: Kind = "swap",
        seed: int | None = None,
        *,
        directed: bool | None = None,
    ) -> None:
        check_noise(rate, kind)
        self.rate, self.kind, self.seed, self.directed = rate, kind, seed, directed
        self._calls = 0

    def forward(self, data: Data) -> Data:
        if not isinstance(data, Data) or isinstance(data, Batch):
            raise TypeError(
                f"AddEdgeNoise takes one graph as a Data, not a {type(data).__name__}. Apply it "
                "before batching, or call perturb on each type of edge."
            )
        clean, seed, iteration = data.edge_index, seed_or_random(self.seed), self._calls
        noisy = perturb(
            clean,
            self.rate,
            data.num_nodes,
            self.kind,
            seed,
            iteration=iteration,
            directed=self.directed,
        )
        self._calls += 1
        if keys := [key for key in data.edge_attrs() if key != "edge_index" and "label" not in key]:
            draws = Draws.seeded([seed], clean.device).at(iteration).fork("attributes")
            columns = _origins(clean.long(), noisy.long(), draws, directed=self.directed)
            for key in keys:
                value, axis = data[key], data.__cat_dim__(key, data[key])
                if isinstance(value, Tensor):
                    data[key] = value.index_select(axis, columns.to(value.device))
                elif isinstance(value, list | tuple):
                    data[key] = [value[column] for column in columns.tolist()]
                else:
                    data[key] = value.take(columns.cpu().numpy(), axis)
        data.edge_index = noisy
        return data

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.rate}, kind={self.kind!r})"


def _origins(clean: Tensor, noisy: Tensor, draws: Draws, *, directed: bool | None) -> Tensor:
    """For each noisy edge, the column of `clean` whose attributes it takes."""
    if not noisy.numel():
        return noisy[0]
    lenders = (clean[0] != clean[1]).nonzero()[:, 0]
    unordered = pack(noisy.amax(0), noisy.amin(0))  # so that both directions borrow alike
    picks = Draws(draws.keys ^ unordered[:, None], draws.stream).below(max(len(lenders), 1), 1)
    origins = lenders[picks[:, 0]] if len(lenders) else picks[:, 0]
    known, order = pack(*clean).sort(stable=True)
    for wanted in [pack(*noisy.flip(0))] * (directed is False) + [pack(*noisy)]:
        places = torch.searchsorted(known, wanted).clamp_(max=len(known) - 1)
        origins = torch.where(known[places] == wanted, order[places], origins)
    return origins
