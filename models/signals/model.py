"""The signal model: a Graph-CAE with its scaling and its levels, from readings to readings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.weights import arrays_of, load_arrays
from edgenoise.models.signals.graph_cae import GraphCae
from edgenoise.models.signals.hierarchy import Hierarchy
from edgenoise.models.signals.levels import Level


class Scaling(NamedTuple):
    """The model sees (reading − centre) / spread, and 0 where a reading is missing.

    Both have the readings' precision, as large readings may vary by less than float32 resolves.
    """

    centre: Tensor  # (..., nodes, 1, channels): each node's mean
    spread: Tensor  # (..., 1, 1, channels): one for all nodes, so that errors keep their weights

    def inputs(self, readings: Tensor) -> Tensor:
        return ((readings - self.centre) / self.spread).float().nan_to_num_(0)

    def readings(self, outputs: Tensor) -> Tensor:
        return outputs * self.spread + self.centre


@dataclass(frozen=True)
class SignalModel:
    """Readings are (seeds, nodes, batch, channels), in the data's units."""

    network: GraphCae
    scaling: Scaling
    hierarchy: Hierarchy

    def encode(self, readings: Tensor, levels: Sequence[Level]) -> Tensor:
        return self.network.encode(self.scaling.inputs(readings), levels)

    def reconstruct(self, readings: Tensor, levels: Sequence[Level]) -> Tensor:
        return self.scaling.readings(self.network.decode(self.encode(readings, levels), levels))

    def arrays(self, seed: int) -> dict[str, Array]:
        tensors = self.network.state_dict() | self.scaling._asdict()
        return arrays_of(tensors, seed) | self.hierarchy.arrays()

    @classmethod
    def loaded(cls, network: GraphCae, hierarchy: Hierarchy, arrays: Mapping[str, Array]) -> Self:
        load_arrays(network, arrays)
        scaling = Scaling(*(torch.from_numpy(arrays[name]) for name in Scaling._fields))
        return cls(network, scaling, hierarchy)
