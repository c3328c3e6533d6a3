"""One seed's weights as plain arrays, by name."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from edgenoise.models.ops.matrices import Array


def arrays_of(tensors: Mapping[str, Tensor], seed: int) -> dict[str, Array]:
    """A copy. `seed` is a position along the leading axis."""
    return {name: tensor[seed].cpu().numpy().copy() for name, tensor in tensors.items()}


def load_arrays(module: nn.Module, arrays: Mapping[str, Array]) -> None:
    """Into a module that is built for one seed, and is not to be trained."""
    own = {name: torch.from_numpy(arrays[name])[None] for name in module.state_dict()}
    module.requires_grad_(False).load_state_dict(own)
