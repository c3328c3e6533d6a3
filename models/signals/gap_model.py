"""The gap model: a masked Graph-CAE with its units and its graph, run along a whole table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.weights import arrays_of, load_arrays
from edgenoise.models.signals.masked_cae import MaskedCae, Windows
from edgenoise.models.signals.neighbourhoods import Neighbourhoods
from edgenoise.models.signals.series import Series, Units
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import pack

CELLS_AT_ONCE = 16_000  # of one seed: their activations then stay in the processor's cache


class Estimates(NamedTuple):
    """Both are in scaled units, and hold only for cells that the model could not see."""

    expected: Array
    error: Array  # the absolute error that the model expects of itself


def margin_of(window: int) -> int:
    """The rows at each end of a window that only give context to the others."""
    return window // 6


def tile_of(rows: Array, window: int) -> Array:
    """Which window answers for each row."""
    return rows // (window - 2 * margin_of(window))


@dataclass(frozen=True)
class GapModel:
    network: MaskedCae
    units: Units
    edges: Array  # (2, edges) between series
    window: int

    @cached_property
    def packed_edges(self) -> Tensor:
        """(seeds, edges)."""
        like = self.network.step
        edges: Tensor = pack(*torch.tensor(self.edges, device=like.device))
        return edges.repeat(len(like), 1)

    def graph(self, edges: Tensor, origins: Tensor) -> Neighbourhoods:
        return Neighbourhoods(edges, origins, len(self.units.centre), self.edges.shape[1])

    @cached_property
    def clean_graph(self) -> Neighbourhoods:
        edges = self.packed_edges
        return self.graph(edges, torch.arange(edges.size(1), device=edges.device).expand_as(edges))

    @torch.no_grad()
    def estimate(self, scaled: Array, clock: Array, wanted: Array) -> Estimates:
        """(seeds, cells) for the `wanted` cells of a table, in the order of `scaled[wanted]`."""
        like, margin = self.network.step, margin_of(self.window)
        if (short := self.window - len(clock)) > 0:
            scaled = np.pad(scaled, ((0, 0), (0, short)), constant_values=np.nan)
            clock = np.concatenate([clock, clock[-1] + 1 + np.arange(short)])
        table, (series, rows) = Series(scaled, clock), np.nonzero(wanted)
        tiles = tile_of(rows, self.window)
        order, counts = tiles.argsort(kind="stable"), np.bincount(tiles)
        needed, ends = np.flatnonzero(counts), counts.cumsum()
        outputs = np.empty((2, len(like), len(rows)), np.float32)
        together = max(CELLS_AT_ONCE // (len(scaled) * self.window), 1)
        for at in range(0, len(needed), together):
            batch = needed[at : at + together]
            starts = (batch * (self.window - 2 * margin) - margin).clip(0, len(clock) - self.window)
            spans = starts[:, None] + np.arange(self.window)
            shared = Windows.of([table], spans[None], like.device)
            windows = Windows(*(each.expand(len(like), -1, -1, -1) for each in shared))
            expected, log_error = self.network.forward(windows, self.clean_graph)
            cells = order[ends[batch[0]] - counts[batch[0]] : ends[batch[-1]]]
            place = np.searchsorted(batch, tiles[cells])
            both = torch.stack([expected, log_error.exp()]).cpu().numpy()
            outputs[:, :, cells] = both[:, :, series[cells], place, rows[cells] - starts[place]]
        return Estimates(*outputs)

    def arrays(self, seed: int) -> dict[str, Array]:
        own = self.units._asdict() | {"edges": self.edges}
        return arrays_of(self.network.state_dict(), seed) | own

    @classmethod
    def loaded(cls, arrays: Mapping[str, Array], *, window: int, width: int, layers: int) -> Self:
        units, edges = Units(arrays["centre"], arrays["spread"]), arrays["edges"]
        links, draws = torch.ones(edges.shape[1]), Draws.seeded([0])
        network = MaskedCae(len(units.centre), links, 1.0, draws, width=width, layers=layers)
        load_arrays(network, arrays)
        return cls(network, units, edges, window)
