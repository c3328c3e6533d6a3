"""Each kind of kernels against the formula. Without a GPU, Triton's run in its interpreter."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import sparse
from torch.distributions import Normal, kl_divergence

from edgenoise.models.ops import compilers
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.models.ops.cpu_kernels import CpuKernels
from edgenoise.models.ops.kernels import PLAIN
from edgenoise.models.ops.matrices import adjacency_of
from edgenoise.models.ops.sparse import SparseBlocks
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import pack
from support import packed, random_edges

GPU = "cuda" if torch.cuda.is_available() else "cpu"
SHAPES = [
    (1, 4, 1),
    (3, 67, 5),
    (2, 128, 16),
    (1, 131, 33),
    (1, 37, 100),
    (1, 19, 256),
    (1, 9, 300),
]


@pytest.fixture(params=["plain", "numba", "triton"])
def backend(request):
    if request.param == "triton":
        return pytest.importorskip("edgenoise.models.ops.gpu_kernels").GpuKernels(), GPU
    return (PLAIN, GPU) if request.param == "plain" else (CpuKernels(), "cpu")


def codes(*shape):
    """Not contiguous, and with logits of a few units."""
    return (
        torch.randn(shape, generator=torch.manual_seed(0)).mT.contiguous().mT * 3 / shape[2] ** 0.5
    )


def assert_close(actual, expected, tolerance=1e-5):
    assert actual.shape == expected.shape
    assert (actual.cpu() - expected).abs().max() <= tolerance * expected.abs().max()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_sum_over_all_pairs_and_its_gradient(backend, shape):
    (kernels, device), z = backend, codes(*shape)
    exact = z.double().requires_grad_()
    value = F.softplus(exact @ exact.mT).sum((1, 2))
    assert_close(kernels.all_pairs_sum(z.to(device)), value)
    gradient = kernels.all_pairs_gradient(z.to(device))
    assert_close(gradient, torch.autograd.grad(value.sum(), exact)[0])
    assert gradient.is_contiguous()
    assert z.equal(exact.float())


@pytest.mark.parametrize("shape", [*SHAPES, (2, 70_000, 2)])
def test_propagation_ignores_unused_slots(backend, shape):
    (kernels, device), (seeds, nodes, _), x = backend, shape, codes(*shape)
    few = min(nodes, 100)
    graphs = [random_edges(few, few + 1, seed) + (nodes - few) for seed in range(seeds)]
    expected = []
    for edges, own in zip(graphs, x.double().numpy(), strict=True):
        ones = adjacency_of(edges, nodes) + sparse.eye_array(nodes)
        scale = sparse.diags_array(ones.sum(0) ** -0.5)
        expected.append(scale @ ones @ scale @ own)
    graph = Adjacency(F.pad(packed(*graphs), (3, 4)).to(device), nodes, kernels=kernels)
    assert_close(graph.propagate(x.to(device)), torch.tensor(np.stack(expected)))


@pytest.mark.parametrize("unused", [0, -1])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_gradient_over_listed_pairs_with_repeats_and_loops(backend, shape, unused):
    (kernels, device), (seeds, nodes, _), z = backend, shape, codes(*shape)
    first, second = F.pad(torch.randint(nodes, (2, seeds, 70)), (0, 2))
    weights, exact, seed = torch.rand(seeds, 3, 2), z.double().requires_grad_(), torch.arange(seeds)
    logits = (exact @ exact.mT)[seed[:, None], first, second]
    terms = weights[:, 1, :1] * F.softplus(logits) - weights[:, 1, 1:] * logits
    gradient = torch.autograd.grad(terms[pack(first, second) != unused].sum(), exact)[0]
    out, pairs = torch.ones(shape, device=device), pack(first, second).to(device)
    kernels.add_pair_gradient(out, z.to(device), pairs, weights.to(device)[:, 1], unused)
    assert_close(out, 1 + gradient)
    assert_close(kernels.inner_products(z.to(device), pairs), logits)


@pytest.mark.parametrize("width", [1, 32, 100])
def test_a_sparse_product_with_an_empty_and_a_long_row(backend, width):
    (kernels, device), dense = backend, codes(2, 90, width)
    matrix = torch.rand(5, 90) * (torch.rand(5, 90) < torch.tensor([[0.1, 0, 1, 0.5, 0]]).T)
    blocks = SparseBlocks.repeating(sparse.csr_array(matrix.numpy()), 2, dense.to(device))
    assert_close(kernels.sparse_product(blocks, dense.to(device)), matrix.double() @ dense.double())


@pytest.mark.parametrize("count", [1, 7, 2051])
def test_draws_are_the_same_numbers(backend, count):
    plain, own = (Draws.seeded([1, 2, 3], device).fork("x") for device in ("cpu", backend[1]))
    own = replace(own, generator=backend[0])
    assert own.at(4).words(count).cpu().equal(plain.at(4).words(count))
    assert own.uniform(count).cpu().equal(plain.uniform(count))
    torch.testing.assert_close(own.normal(count).cpu(), plain.normal(count), rtol=3e-6, atol=0)


def test_numbas_normal_draws_are_right_far_into_the_tails():
    draws = replace(Draws.seeded([1]), generator=CpuKernels())
    expected = draws.uniform(5_000_000).double().erfinv() * 2**0.5
    assert expected.abs().max() > 4.9
    torch.testing.assert_close(draws.normal(5_000_000).double(), expected, rtol=3e-6, atol=0)


@pytest.mark.parametrize("width", [3, 16, 32])
def test_a_variational_sample_its_divergence_and_their_gradient(backend, width):
    (kernels, device), noise, at_z = backend, torch.randn(2, 9, width), torch.randn(2, 9, width)
    heads, at_divergence = codes(2, 9, 2 * width), 50.0
    exact = heads.double().requires_grad_()
    posterior = Normal(exact[:, :, :width], exact[:, :, width:].exp())
    z, divergence = posterior.loc + posterior.scale * noise, kl_divergence(posterior, Normal(0, 1))
    expected = z, divergence.sum((1, 2)) / 81
    given = [each.to(device) for each in (heads, noise, at_z)]
    for pair in zip(kernels.sample(*given[:2]), expected, strict=True):
        assert_close(*pair)
    gradient = torch.autograd.grad(
        expected, exact, (at_z.double(), torch.full([2], at_divergence).double())
    )[0]
    assert_close(kernels.sample_gradient(*given, at_divergence), gradient)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_diverged_seed_shows_and_spares_the_others(backend, value):
    z = torch.ones(2, 70, 4, device=backend[1])
    z[0, 68, 1] = value
    with np.errstate(invalid="ignore"):
        is_finite = backend[0].all_pairs_gradient(z).isfinite().flatten(1).all(1)
    assert is_finite.tolist() == [False, True]


def test_numbas_sigmoid_is_right_for_every_logit():
    # Each seed has the nodes (1, 0) and (x, 1), so the first's gradient ends in 2 · sigmoid(x).
    logits = torch.cat([torch.linspace(-100, 100, 4001), torch.tensor([-1e18, 1e18])])
    z = torch.eye(2).repeat(len(logits), 1, 1)
    z[:, 1, 0] = logits
    sigmoids = CpuKernels().all_pairs_gradient(z)[:, 0, 1].double() / 2
    torch.testing.assert_close(sigmoids, logits.double().sigmoid(), rtol=5e-6, atol=1e-17)


def test_kernels_are_checked_before_use(backend, monkeypatch):
    compilers.check(*backend)
    wrong = type(backend[0])()
    monkeypatch.setattr(wrong, "propagate", lambda edges, scales, features: features)
    with pytest.raises(ArithmeticError, match="its propagate differs"):
        compilers.check(wrong, backend[1])


def test_a_gpu_on_which_triton_cannot_run_gets_plain_kernels(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    monkeypatch.setitem(sys.modules, "edgenoise.models.ops.gpu_kernels", None)
    with pytest.warns(UserWarning, match="Triton cannot run"):
        assert compilers.kernels_for.__wrapped__(torch.device("cuda")) is PLAIN


COMPILE = """
import sys, triton
from triton.backends.compiler import GPUTarget
from edgenoise.models.ops import gpu_kernels as k

def kind(name):
    if name in ("words", "keys", "offsets", "columns", "edges", "pairs"):
        return "*i64"
    is_array = name in ("out", "z", "values", "dense", "rows", "scales", "weights")
    return "*fp32" if is_array else "i64" if name == "stream" else "i32"

by_row = (k.sparse_product_kernel, k.propagate_kernel, k.pair_gradient_kernel)
cases = [(each, {"BLOCK": k.VALUES}) for each in (k.words_kernel, k.uniform_kernel)]
cases += [(each, k.row_sizes(32)) for each in by_row]
for width, gradient in [(16, True), (16, False), (256, True)]:
    cases.append((k.all_pairs_kernel, k.block_sizes(width) | {"GRADIENT": gradient}))
for kernel, constants in cases:
    signature = {n: "constexpr" if n in constants else kind(n) for n in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    compiled = triton.compile(source, target=GPUTarget("cuda", 86, 32))
    assert compiled.asm["cubin"] and compiled.metadata.shared <= 99_000
"""


@pytest.mark.slow
def test_tritons_compile_for_an_a10g_and_fit_in_its_shared_memory(tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", COMPILE], env=environment, check=True)
