"""Any module with PyG's `forward(x, edge_index)` as an encoder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.func import functional_call

from edgenoise.models.links.encoders import Backward, Encoder, glorot
from edgenoise.models.links.features import Features
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.models.ops.sparse import linear_map
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import EMPTY, unpack


class ModuleEncoder(Encoder):
    """Holds every seed's weights along a leading axis, and lends them to the module in turn.

    The module draws from PyTorch's global generator, which is seeded from `draws` for each call.
    """

    def __init__(
        self,
        build: Callable[[int], nn.Module],
        inputs: int,
        draws: Draws,
        *,
        projection: int | None,
        variational: bool,
        dropout: float,
    ) -> None:
        """`build` takes the width of x: that of the features, or of their learned `projection`."""
        super().__init__()
        self.variational, self._dropout = variational, dropout
        self.projection = nn.Parameter(glorot(draws, inputs, projection)) if projection else None
        modules = [_built(build, projection or inputs, seed) for seed in _seeds(draws)]
        self._module = (modules[0].to(draws.keys.device),)  # a tuple keeps it out of our state
        self._names = list(_tensors(modules[0]))
        self._buffer_names = {name for name, _ in modules[0].named_buffers()}
        self.module = nn.Module()
        for name, *each in zip(self._names, *(_tensors(m).values() for m in modules), strict=True):
            stacked = torch.stack([tensor.detach().to(draws.keys.device) for tensor in each])
            if each[0].requires_grad:
                self.module.register_parameter(_flat(name), nn.Parameter(stacked))
            else:
                self.module.register_buffer(_flat(name), stacked)

    def outputs(
        self, features: Features, graph: Adjacency, draws: Draws | None
    ) -> tuple[Tensor, Backward]:
        self._module[0].train(draws is not None)
        seeds = [0] * len(graph.edges) if draws is None else _seeds(draws)
        with torch.set_grad_enabled(draws is not None):
            if self.projection is None:
                inputs = [features.dense()] * len(seeds)
            else:
                inputs = list(linear_map(*features.products(self._dropout, draws), self.projection))
            lent = [self._lent(index) for index in range(len(seeds))]
            output = torch.stack(list(map(self._call, lent, inputs, graph.edges, seeds))).float()
        if output.size(1) != graph.nodes:  # the compiled kernels check no bounds
            raise ValueError(f"the encoder gives {output.size(1):,} rows for {graph.nodes:,} nodes")

        def backward(slope: Tensor) -> list[Tensor]:
            found = torch.autograd.grad(output, [*self.parameters()], slope, materialize_grads=True)
            for name in self._buffer_names:
                self.module.get_buffer(_flat(name)).copy_(torch.stack([own[name] for own in lent]))
            return list(found)

        return output.detach(), backward

    def _lent(self, index: int) -> dict[str, Tensor]:
        """The module changes copies of its buffers, which are kept only if a step follows."""
        own = {name: getattr(self.module, _flat(name))[index] for name in self._names}
        return own | {name: own[name].clone() for name in self._buffer_names}

    def _call(self, lent: dict[str, Tensor], x: Tensor, edges: Tensor, seed: int) -> Tensor:
        ends, version = torch.stack(unpack(edges[edges != EMPTY])), x._version
        with _seeded(seed, x.device):
            output = functional_call(self._module[0], lent, (x, torch.cat([ends, ends.flip(0)], 1)))
        if x._version != version:
            raise ValueError("it changes x in place, which would spoil the features")
        return torch.cat(output, 1) if isinstance(output, tuple) else output


def _built(build: Callable[[int], nn.Module], inputs: int, seed: int) -> nn.Module:
    with _seeded(seed, torch.device("cpu")):
        module = build(inputs)
        for layer in module.modules():
            if getattr(layer, "cached", False):  # it would keep the first noisy graph for ever
                vars(layer)["cached"] = False
        if any(map(nn.parameter.is_lazy, module.parameters())):
            # A twin finds the shapes, so that the module itself has seen no graph.
            twin = build(inputs).eval()
            twin(torch.zeros(2, inputs), torch.tensor([[0, 1], [1, 0]]))
            module.load_state_dict(twin.state_dict())
    return module


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters()) | dict(module.named_buffers())


def _flat(name: str) -> str:
    return name.replace(".", ":")


def _seeds(draws: Draws) -> list[int]:
    return draws.fork("module").below(1 << 62, 1)[:, 0].tolist()


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """The global generators are the user's too, and are put back."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield
