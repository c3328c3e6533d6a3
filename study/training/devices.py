"""Choosing a device by whether it really computes."""

import shutil

import torch

from edgenoise.study.config.launch import Resources
from edgenoise.study.errors import InputError

CPU, GPU = torch.device("cpu"), torch.device("cuda")


def fault_of(device: torch.device) -> str | None:
    """Why no kernel runs there. `is_available` is also true of a card that PyTorch has no kernels
    for, and of a context that an earlier error has broken for the rest of the process.
    """
    if device.type == "cuda" and not torch.cuda.is_available():
        is_built = torch.backends.cuda.is_built()
        return "PyTorch finds no GPU" if is_built else "this PyTorch was built without CUDA"
    try:
        torch.ones(1, device=device).add_(1).item()
    except torch.OutOfMemoryError:  # it is full, and works
        return None
    except Exception as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def device_for(resources: Resources) -> torch.device:
    if resources.device == "cpu":
        return CPU
    if (fault := fault_of(GPU)) and resources.device == "cuda":
        raise InputError(
            f"the GPU cannot be used: {fault}. Set resources.device=cpu to do without."
        )
    return CPU if fault else GPU


def unused_card(resources: Resources) -> str | None:
    """Why `auto` passes over a card that this machine has."""
    has_card = resources.device == "auto" and (
        torch.cuda.is_available() or shutil.which("nvidia-smi")
    )
    return fault_of(GPU) if has_card else None
