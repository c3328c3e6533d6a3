"""The GPU tests, then ten GAE seeds on Cora against PyG on the same GPU. Starts no Ray.

Usage: python benchmarks/gpu.py
"""

import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from pyg import PygTrainer
from timing import milliseconds, product_turn, repeated

from edgenoise.study.data.named import LINK_SETS

TESTS = Path(__file__).resolve().parent.parent / "tests"
SEEDS = 10
PATHS = {"plain": False, "default": None, "fused": True}


def main() -> int:
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU.")
    files = [TESTS / "models/test_kernels.py", TESTS / "study/training/test_devices.py"]
    outcome = pytest.main(["-q", "--dist=load", "--maxprocesses=8", *map(str, files)])
    dataset = LINK_SETS["cora"]()
    print(torch.cuda.get_device_name())
    for loss in ("dense", "sampled"):
        for rate in (0.2, 0.0):
            settings = {"data.name": "cora", "train.loss": loss, "noise.rate": rate, "seeds": SEEDS}
            pyg = PygTrainer(dataset, "gae", loss, device="cuda")
            rivals = {
                "PyG": repeated(partial(pyg.step, rate), 20),
                **{
                    path: product_turn(dataset, settings, device="cuda", fused=fused)
                    for path, fused in PATHS.items()
                },
            }
            times = milliseconds(rivals, rounds=7)
            for path in PATHS:
                print(
                    f"{loss:8} rate {rate} {path}: {SEEDS * times[path]:.3f} ms for {SEEDS} seeds, "
                    f"{times['PyG'] / times[path]:.1f} × PyG for each seed"
                )
    return outcome


if __name__ == "__main__":
    sys.exit(main())
