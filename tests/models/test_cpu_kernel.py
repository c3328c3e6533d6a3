import pytest
import torch

from edgenoise.models.ops.cpu_kernel import CompiledAllPairs


def formula(z):
    z = z.double()
    return 2 * (z @ z.mT).sigmoid() @ z


@pytest.mark.parametrize("nodes", [1, 15, 17, 255, 256, 257, 777])
@pytest.mark.parametrize("width", [1, 4, 7, 16, 32])
def test_the_gradient_equals_the_formula(nodes, width):
    z = torch.randn(2, nodes, width, generator=torch.Generator().manual_seed(nodes)) / 2
    expected = formula(z)
    error = (CompiledAllPairs().gradient(z) - expected).abs().max()
    assert error < 3e-6 * expected.abs().max()


def test_the_sigmoid_is_right_for_every_logit():
    # Each seed has the nodes (1, 0) and (x, 1), so the first's gradient ends in 2 · sigmoid(x).
    logits = torch.cat([torch.linspace(-100, 100, 4001), torch.tensor([-1e18, 1e18])])
    z = torch.eye(2).repeat(len(logits), 1, 1)
    z[:, 1, 0] = logits
    sigmoids = CompiledAllPairs().gradient(z)[:, 0, 1].double() / 2
    torch.testing.assert_close(sigmoids, logits.double().sigmoid(), rtol=5e-6, atol=1e-17)


def test_the_codes_may_be_a_view_and_are_left_alone():
    whole = torch.randn(2, 8, 256, generator=torch.Generator().manual_seed(0), requires_grad=True)
    before = whole.detach().clone()
    gradient = CompiledAllPairs().gradient(whole.mT)
    torch.testing.assert_close(gradient.double(), formula(before.mT), rtol=0, atol=1e-3)
    assert torch.equal(whole, before)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_diverged_seed_shows_and_spares_the_others(value):
    z = torch.ones(2, 300, 4)
    z[0, 280, 1] = value
    is_finite = CompiledAllPairs().gradient(z).isfinite().flatten(1).all(1)
    assert is_finite.tolist() == [False, True]
