import pytest
import torch
import torch.nn.functional as F

from edgenoise.models.links.losses import ReconstructionLoss
from edgenoise.noise.draws import Draws
from edgenoise.noise.spaces import Ordered, TwoSided
from support import dense_adjacency, loss_against, packed, random_edges

DRAWS, MANY = Draws.seeded([1, 2]), Draws.seeded(range(3000))


def plain_loss(z, edges):
    nodes, ones = len(z), 2 * edges.shape[1]
    labels, logits = dense_adjacency(edges, nodes) + torch.eye(nodes), z @ z.T
    on_ones = (labels * F.softplus(-logits)).sum() / (2 * ones)
    return on_ones + ((1 - labels) * F.softplus(logits)).sum() / (2 * (nodes**2 - ones))


def codes(seeds, nodes, width):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(seeds, nodes, width, dtype=torch.float64, generator=generator) / 2


@pytest.mark.parametrize(("nodes", "width"), [(3, 1), (255, 5), (256, 16), (301, 7)])
def test_the_dense_loss_and_its_gradient_equal_the_formula(nodes, width):
    graphs = [random_edges(nodes, nodes - 1, seed) for seed in range(2)]
    z = codes(2, nodes, width).requires_grad_()
    expected = torch.stack([plain_loss(*pair) for pair in zip(z, graphs, strict=True)])
    loss = loss_against(packed(*graphs), nodes, dtype=torch.float64)
    torch.testing.assert_close(loss.value(z, DRAWS), expected)
    torch.testing.assert_close(loss.gradient(z, DRAWS), torch.autograd.grad(expected.sum(), z)[0])


def test_the_float32_path_equals_the_formula_on_a_graph_of_several_blocks():
    edges, z = random_edges(777, 2000), codes(1, 777, 16).requires_grad_()
    gradient = loss_against(packed(edges), 777).gradient(z.float(), DRAWS)
    expected = torch.autograd.grad(plain_loss(z[0], edges), z)[0]
    torch.testing.assert_close(gradient.double(), expected, atol=1e-8, rtol=1e-4)


def test_the_formula_is_kipfs_weighted_cross_entropy():
    edges, z = random_edges(30, 50), codes(1, 30, 4)[0]
    labels, zeros = dense_adjacency(edges, 30) + torch.eye(30), 900 - 100
    mean = F.binary_cross_entropy_with_logits(z @ z.T, labels, pos_weight=torch.tensor(zeros / 100))
    torch.testing.assert_close(plain_loss(z, edges), mean * 900 / (2 * zeros))


def test_unused_slots_count_for_nothing():
    edges, z = random_edges(20, 30), codes(1, 20, 3)
    loss = loss_against(F.pad(packed(edges), (3, 4)), 20, dtype=torch.float64)
    torch.testing.assert_close(loss.value(z, DRAWS)[0], plain_loss(z[0], edges))


def test_the_sampled_loss_equals_the_formula_on_the_pairs_drawn():
    edges, z = random_edges(15, 20), codes(2, 15, 4).requires_grad_()
    logits, (first, second) = z @ z.mT, DRAWS.below(15, 2000).chunk(2, 1)
    assert (first + second == 0).any()  # which looks like an unused slot
    ones = logits[:, dense_adjacency(edges, 15) + torch.eye(15) == 1]
    everywhere = F.softplus(logits[torch.arange(2)[:, None], first, second]).mean(1) * 225
    zeros = everywhere - F.softplus(ones).sum(1)
    expected = F.softplus(-ones).sum(1) / (2 * 40) + zeros / (2 * (225 - 40))
    loss = loss_against(packed(edges, edges), 15, 1000, torch.float64)
    torch.testing.assert_close(loss.value(z, DRAWS), expected)
    torch.testing.assert_close(loss.gradient(z, DRAWS), torch.autograd.grad(expected.sum(), z)[0])


def test_the_sampled_loss_has_the_dense_ones_expectation():
    edges, z = packed(random_edges(12, 20)).repeat(3000, 1), codes(1, 12, 3).repeat(3000, 1, 1)
    losses = [loss_against(edges, 12, samples, torch.float64) for samples in (20, None)]
    for measure in (ReconstructionLoss.value, ReconstructionLoss.gradient):
        sampled, dense = (measure(loss, z, MANY) for loss in losses)
        torch.testing.assert_close(sampled.mean(0), dense[0], atol=3e-3, rtol=0)


@pytest.mark.parametrize("space", [TwoSided(12, 5), Ordered(6)])
def test_with_sides_the_loss_is_the_mean_over_edges_and_over_the_other_pairs_across(space):
    high, low = space.pair(torch.arange(space.count))
    is_edge, z = torch.arange(space.count) % 3 == 0, codes(1, 12, 3).requires_grad_()
    logits = (z[0, high] * z[0, low]).sum(1)
    expected = (F.softplus(-logits[is_edge]).mean() + F.softplus(logits[~is_edge]).mean()) / 2
    edges = packed(torch.stack([high, low])[:, is_edge].numpy()).repeat(3000, 1)
    loss = ReconstructionLoss(edges, space, 40, torch.float64)
    many = z.detach().repeat(3000, 1, 1), MANY
    torch.testing.assert_close(loss.value(*many).mean(), expected, atol=3e-3, rtol=0)
    gradient = torch.autograd.grad(expected, z)[0][0]
    torch.testing.assert_close(loss.gradient(*many).mean(0), gradient, atol=3e-3, rtol=0)
