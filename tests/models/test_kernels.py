import os
import subprocess
import sys

import pytest
import torch

triton = pytest.importorskip("triton")

from edgenoise.models.ops import kernels  # noqa: E402

CHECK = """
import sys, torch
from edgenoise.models.ops.kernels import FusedAllPairs

for shape in [(1, 1, 1), (3, 67, 5), (2, 128, 16), (1, 131, 33), (1, 37, 100), (1, 19, 256)]:
    z = torch.randn(shape, generator=torch.manual_seed(0)).mT.contiguous().mT * 3 / shape[2] ** 0.5
    exact = z.double().requires_grad_()
    value = torch.nn.functional.softplus(exact @ exact.mT).sum((1, 2))
    gradient, = torch.autograd.grad(value.sum(), exact)
    fused, z = FusedAllPairs(), z.to(sys.argv[1])
    torch.testing.assert_close(fused.value(z).cpu(), value.float(), rtol=1e-5, atol=1e-5)
    torch.testing.assert_close(fused.gradient(z).cpu(), gradient.float(), rtol=1e-4, atol=1e-4)
"""


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_values_and_gradients_equal_the_formula_on_odd_shapes(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    # Triton chooses between its interpreter and its compiler when it is imported.
    environment = os.environ | {"TRITON_INTERPRET": str(int(device == "cpu"))}
    subprocess.run([sys.executable, "-c", CHECK, device], env=environment, check=True)


@pytest.mark.parametrize(("architecture", "shared_bytes"), [(80, 99_000), (90, 227_000)])
@pytest.mark.parametrize(("width", "gradient"), [(16, True), (16, False), (256, True)])
def test_it_compiles_and_fits_in_shared_memory(
    architecture, shared_bytes, width, gradient, monkeypatch, tmp_path
):
    from triton.backends.compiler import GPUTarget

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    constants = kernels.block_sizes(width) | {"GRADIENT": gradient}
    signature = {"z": "*fp32", "out": "*fp32", "nodes": "i32", "width": "i32"}
    source = triton.compiler.ASTSource(
        kernels.all_pairs_kernel, signature | dict.fromkeys(constants, "constexpr"), constants
    )
    compiled = triton.compile(source, target=GPUTarget("cuda", architecture, 32))
    assert f"sm_{architecture}" in compiled.asm["ptx"]
    assert compiled.asm["cubin"]
    assert compiled.metadata.shared <= shared_bytes
