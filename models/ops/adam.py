"""Adam over PyTorch's fused kernel.

`torch.optim.Adam` imports the compiler, a second in every process, and creates its state lazily.
Here the state is plain buffers: it is saved with the module and has fixed addresses.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn


class Adam(nn.Module):
    """Updates are elementwise, so the seeds along each parameter's first axis stay independent."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__()
        self.targets = list(parameters)
        self._lr, self._weight_decay = lr, weight_decay
        self._means = self._state("mean", [torch.zeros_like(p) for p in self.targets])
        self._squares = self._state("square", [torch.zeros_like(p) for p in self.targets])
        self._steps = self._state("step", [torch.zeros((), device=p.device) for p in self.targets])

    def _state(self, name: str, tensors: list[Tensor]) -> list[Tensor]:
        for index, tensor in enumerate(tensors):
            self.register_buffer(f"{name}{index}", tensor)
        return tensors

    def descend(
        self,
        outputs: Sequence[Tensor],
        output_gradients: Sequence[Tensor | None],
        lr_scale: float | Tensor = 1.0,
    ) -> None:
        """A step through autograd, given each output's gradient. A scalar output takes None."""
        gradients = torch.autograd.grad(
            outputs, self.targets, output_gradients, materialize_grads=True
        )
        with torch.no_grad():
            self.step(gradients, lr_scale)

    def step(self, gradients: Sequence[Tensor], lr_scale: float | Tensor = 1.0) -> None:
        """Given the gradient at each parameter. Call it under `no_grad`."""
        torch._foreach_add_(self._steps, 1)
        torch._fused_adam_(
            self.targets,
            [gradient.contiguous() for gradient in gradients],
            self._means,
            self._squares,
            [],
            self._steps,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._lr * lr_scale,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
