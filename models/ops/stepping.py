"""Repeating a training step, as a CUDA graph or eagerly.

The iteration and the edge counts live in fixed tensors on the device. A captured graph reads them
there, so it survives a changing rate, and the eager path is the same code without the capture.
"""

import gc
from collections.abc import Callable
from weakref import WeakMethod, WeakSet

import torch
from torch import Tensor, nn

Step = Callable[[Tensor, Tensor, int], None]  # takes the iteration, the counts and their capacity

WARM_UP_STEPS = 3

# They replay one after another and keep nothing between replays, so all share one memory pool.
_live_graphs: WeakSet[torch.cuda.CUDAGraph] = WeakSet()


class Stepper:
    def __init__(
        self, step: Step, state: nn.Module, seeds: int, device: torch.device, *, captures: bool
    ) -> None:
        """`step` is a method of the stepper's owner. `state` holds every tensor that it changes."""
        self._step, self._state = WeakMethod(step), state  # a cycle would keep the tensors alive
        self._captures = captures and device.type == "cuda"
        self._iteration = torch.zeros((), dtype=torch.int64, device=device)
        self._counts = torch.zeros(seeds, 1, dtype=torch.int64, device=device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._capacity = -1

    def run(self, first_iteration: int, counts: Tensor, capacity: int) -> None:
        """One step for each row of `counts` (iterations, seeds, 1)."""
        if self._captures and capacity > self._capacity:  # spare capacity changes no graph
            self._graph, self._capacity = self._captured(capacity), capacity
        self._iteration.fill_(first_iteration)
        for row in counts:
            self._counts.copy_(row)
            if self._graph:
                self._graph.replay()
            else:
                self._advance(capacity)

    def _advance(self, capacity: int) -> None:
        step = self._step()
        assert step is not None
        step(self._iteration, self._counts, capacity)
        self._iteration.add_(1)

    def _captured(self, capacity: int) -> torch.cuda.CUDAGraph:
        """Kernels compile and libraries set up in a few real steps first, which are then undone."""
        before = {name: tensor.clone() for name, tensor in self._state.state_dict().items()}
        self._counts.fill_(capacity)
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_STEPS):
                self._advance(capacity)
        torch.cuda.current_stream().wait_stream(side)
        gc.collect()  # an old graph that is freed during a capture would invalidate it
        graph, earlier = torch.cuda.CUDAGraph(), next(iter(_live_graphs), None)
        with torch.cuda.graph(graph, pool=earlier.pool() if earlier else None):
            self._advance(capacity)
        _live_graphs.add(graph)
        self._state.load_state_dict(before)
        return graph
