"""Training a trial's seeds in as few batches as memory allows."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from edgenoise.models.ops.matrices import Array
from edgenoise.study.tasks.task import SeedResult, Trainer


class SeedGroups:
    """Several trainers that act as one. The saved state does not depend on the grouping."""

    def __init__(
        self, trainer_for: Callable[[Sequence[int]], Trainer], seeds: Sequence[int], most: int
    ) -> None:
        groups = -(-len(seeds) // most)
        ends = [len(seeds) * group // groups for group in range(groups + 1)]
        parts = map(slice, ends, ends[1:])
        self._groups = [(part, trainer_for(seeds[part])) for part in parts]

    def advance(self, first_iteration: int, rates: Array) -> None:
        for part, trainer in self._groups:
            trainer.advance(first_iteration, rates[:, part])

    def evaluate(self, iteration: int, rates: Array) -> list[SeedResult]:
        scored = (trainer.evaluate(iteration, rates[part]) for part, trainer in self._groups)
        return [outcomes for group in scored for outcomes in group]

    def state_dict(self) -> dict[str, Tensor]:
        """A copy. Scalars, such as step counts, are the same for all seeds."""
        states = [trainer.state_dict() for _, trainer in self._groups]
        return {
            name: torch.cat([state[name] for state in states]) if first.ndim else first.clone()
            for name, first in states[0].items()
        }

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for part, trainer in self._groups:
            trainer.load_state_dict({k: v[part] if v.ndim else v for k, v in state.items()})
