"""Repeating a training step, as CUDA graphs or eagerly.

The iteration and the edge counts live in fixed tensors on the device. A captured graph reads them
there, so it survives a changing rate, and the eager path is the same code without the capture.
"""

import gc
from collections.abc import Callable
from weakref import WeakMethod, WeakSet

import torch
from torch import Tensor

# Takes the first iteration, the counts (iterations, seeds, 1), and their capacity.
Step = Callable[[Tensor, Tensor, int], None]

MOST_CAPTURED = 10  # iterations in one graph. Capturing them costs as much as running them eagerly.

# They replay one after another and keep nothing between replays, so all share one memory pool.
_live_graphs: WeakSet[torch.cuda.CUDAGraph] = WeakSet()


class Stepper:
    def __init__(
        self, step: Step, device: torch.device, *, at_once: int = 1, captures: bool
    ) -> None:
        """`step` is a method of the stepper's owner, and runs up to `at_once` iterations."""
        self._step = WeakMethod(step)  # a cycle would keep the tensors alive
        self._captures = captures and device.type == "cuda"
        self._at_once = min(at_once, MOST_CAPTURED) if self._captures else at_once
        self._iteration = torch.zeros((), dtype=torch.int64, device=device)
        # By the number of iterations: where its counts go, and its graph.
        self._counts: dict[int, Tensor] = {}
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        self._capacity = 0

    def run(self, first_iteration: int, counts: Tensor, capacity: int) -> None:
        """One iteration for each row of `counts` (iterations, seeds, 1)."""
        self._iteration.fill_(first_iteration)
        if capacity > self._capacity:  # spare capacity changes no graph
            self._counts, self._graphs, self._capacity = {}, {}, capacity
        for some in counts.split(self._at_once):
            if not self._captures:
                self._advance(some, capacity)
            elif (size := len(some)) not in self._counts:
                # Kernels compile and libraries set up in real steps, as a capture forbids both.
                self._counts[size] = some.clone()
                self._advance(some, self._capacity)
            else:
                if size not in self._graphs:
                    self._graphs[size] = self._captured(self._counts[size])
                self._counts[size].copy_(some)
                self._graphs[size].replay()

    def _advance(self, counts: Tensor, capacity: int) -> None:
        step = self._step()
        assert step is not None
        step(self._iteration, counts, capacity)
        self._iteration.add_(len(counts))

    def _captured(self, counts: Tensor) -> torch.cuda.CUDAGraph:
        graph, earlier = torch.cuda.CUDAGraph(), next(iter(_live_graphs), None)
        pool, was_collecting = earlier.pool() if earlier else None, gc.isenabled()
        gc.disable()  # an old graph that is freed during a capture would invalidate it
        try:
            with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
                self._advance(counts, self._capacity)
        finally:
            if was_collecting:
                gc.enable()
        _live_graphs.add(graph)
        return graph
