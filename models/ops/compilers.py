"""Which kernels a device gets."""

import warnings
from functools import cache

import torch
from scipy.sparse import csr_array
from torch import Tensor

from edgenoise.models.ops.kernels import PLAIN, Kernels
from edgenoise.models.ops.sparse import SparseBlocks
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import EMPTY, pack

LEAST_CAPABILITY = (8, 0)  # Ampere, the oldest that Triton supports


@cache
def kernels_for(device: torch.device) -> Kernels:
    if device.type == "cpu":
        from edgenoise.models.ops.cpu_kernels import CpuKernels  # Numba takes half a second

        return CpuKernels()
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < LEAST_CAPABILITY:
        return PLAIN
    try:  # Triton has no build for Windows, and needs a C compiler and Python.h at its first launch
        from edgenoise.models.ops.gpu_kernels import GpuKernels

        check(GpuKernels(), device)
    except Exception as error:
        warnings.warn(f"Triton cannot run, so the GPU uses plain PyTorch: {error}", stacklevel=1)
        return PLAIN
    return GpuKernels()


def check(kernels: Kernels, device: torch.device) -> None:
    """Each driver and Triton release compiles the kernels anew, so they are tried before use."""
    found, expected = _results(kernels, device), _results(PLAIN, torch.device("cpu"))
    for name, result in found.items():
        if not torch.allclose(result.cpu(), expected[name], rtol=1e-3, atol=1e-3):
            raise ArithmeticError(f"its {name} differs from PyTorch's")


def _results(kernels: Kernels, device: torch.device) -> dict[str, Tensor]:
    nodes, draws = 70, Draws.seeded([1, 2])
    z, matrix = draws.uniform(nodes, 16).to(device), csr_array(draws.uniform(9, nodes)[0].relu())
    keys, pairs = draws.keys.to(device), pack(*draws.below(nodes, 200).chunk(2, 1)).to(device)
    kernels.add_pair_gradient(at_z := z.clone(), z, pairs, z[:, 0, :2], EMPTY)
    return {
        "words": kernels.words(keys, -5, 99) % 101,
        "uniform": kernels.uniform(keys, -5, 99),
        "sparse_product": kernels.sparse_product(SparseBlocks.repeating(matrix, 2, z), z),
        "propagate": kernels.propagate(pairs, z[:, :, :1].contiguous(), z),
        "add_pair_gradient": at_z,
        "all_pairs_sum": kernels.all_pairs_sum(z),
        "all_pairs_gradient": kernels.all_pairs_gradient(z),
    }
