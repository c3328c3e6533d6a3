"""Which kernels a device gets."""

import warnings
from functools import cache

import torch

from edgenoise.models.ops.kernels import PLAIN, Kernels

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

        GpuKernels().words(torch.zeros(1, 1, dtype=torch.int64, device=device), 0, 1)
    except Exception as error:
        warnings.warn(f"Triton cannot run, so the GPU uses plain PyTorch: {error}", stacklevel=1)
        return PLAIN
    return GpuKernels()
