"""What a trial needs from a task and its trainer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from edgenoise.noise.adaptive import Fit
from edgenoise.study.data.dataset import Array
from edgenoise.study.training.metrics import Metrics

if TYPE_CHECKING:  # the process that runs a search never loads PyTorch
    import torch
    from torch import Tensor


class Outcomes(NamedTuple):
    """One seed's evaluation. The arrays have a column for each held-out item."""

    loss: float
    val: Array
    test: Array


class Hardware(NamedTuple):
    device: torch.device
    fused: bool = False  # CUDA graphs and Triton kernels, in place of plain PyTorch


class Trainer(Protocol):
    """Trains several seeds side by side, each with its own weights and optimiser state."""

    def advance(self, first_iteration: int, rates: Array) -> None:
        """Train one iteration for each row of noise `rates` (iterations, seeds)."""

    def evaluate(self, iteration: int, rates: Array) -> list[Outcomes]:
        """Score the clean graph. The loss is that of `iteration`'s graph at `rates` (seeds,)."""

    def fit(self) -> list[Fit]:
        """For the adaptive schedule. It reads training and validation items only."""

    def state_dict(self) -> dict[str, Tensor]:
        """All that changes in training. Randomness is keyed, so there is no generator to save."""

    def load_state_dict(self, state: dict[str, Tensor]) -> None: ...

    def export(self) -> dict[str, Array]:
        """A copy of the first seed's model, enough to use it."""


class Task(Protocol):
    """A data set prepared for one kind of model. A worker keeps it from trial to trial."""

    def trainer(self, config: Any, seeds: Sequence[int], hardware: Hardware) -> Trainer: ...

    def metrics(self, outcomes: Array) -> Metrics: ...

    def baselines(self, config: Any, seed: int) -> dict[str, Array]:
        """The test outcomes of each simple rival, on this seed's split."""
