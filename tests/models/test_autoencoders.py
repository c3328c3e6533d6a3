"""Whole iterations against the recipes written with dense matrices, autograd and torch.optim."""

import pytest
import torch
import torch.nn.functional as F

from edgenoise.models.links.autoencoders import Batch
from edgenoise.models.links.features import DenseFeatures
from edgenoise.models.links.graph import NodeFeatures
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.noise.draws import Draws
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.tasks.links.building import build_autoencoder
from support import config_for, dense_adjacency, loss_against, packed, small_graph

GRAPH = small_graph(25, 40)
X = torch.tensor(GRAPH.features.toarray())
ONES = (dense_adjacency(GRAPH.edges, 25) + torch.eye(25)).float()
A_HAT = ONES / (ONES.sum(0) * ONES.sum(1, keepdim=True)).sqrt()


def encode(name, weights, draws):
    """The code, and the reconstruction loss with any KL term."""
    draws, hidden = draws.fork("encoder"), (A_HAT @ X @ weights[0]).relu()
    if name == "arge":
        hidden = hidden + 0.1 * draws.fork("noise0").normal(*hidden.shape)[0]
    z, divergence = A_HAT @ hidden @ weights[1], 0
    if name in ("vgae", "arvge"):
        mean, log_sigma = z.chunk(2, 1)
        z = mean + log_sigma.exp() * draws.fork("z").normal(*mean.shape)[0]
        divergence = -0.5 * (1 + 2 * log_sigma - mean**2 - log_sigma.exp() ** 2).sum(1).mean() / 25
    zeros = 625 - 80
    entropy = F.binary_cross_entropy_with_logits(z @ z.T, ONES, pos_weight=torch.tensor(zeros / 80))
    return z, entropy * 625 / (2 * zeros) + divergence


def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def copies(parameters):
    return [parameter.data[0].clone().requires_grad_() for parameter in parameters]


def trained(name, iterations, **settings):
    """A model's starting weights are read before the returned function trains it."""
    config = config_for(GRAPH, {"model.name": name} | settings)
    model = build_autoencoder(
        config, NodeFeatures(GRAPH.features, PairSpace(25)), Draws.seeded([1]), {}
    )
    graph = Adjacency(packed(GRAPH.edges), 25)
    batch = Batch(DenseFeatures(X), graph, loss_against(graph.edges, 25))
    draws = [Draws.seeded([1]).at(iteration) for iteration in range(iterations)]
    return model, draws, lambda: [model.iterate(batch, each) for each in draws]


@pytest.mark.parametrize("name", ["gae", "vgae"])
def test_gae_and_vgae(name):
    model, iterations, train = trained(name, 5, **{"train.weight_decay": 0.01})
    weights = copies(model.encoder.weights)
    optimiser = torch.optim.Adam(weights, lr=0.01, weight_decay=0.01)
    for draws in iterations:
        descend(optimiser, encode(name, weights, draws)[1])
    train()
    torch.testing.assert_close(copies(model.encoder.weights), weights, atol=2e-5, rtol=0)


@pytest.mark.parametrize("name", ["arge", "arvge"])
def test_arge_and_arvge(name):
    model, iterations, train = trained(name, 3)
    weights, critic = copies(model.encoder.weights), copies(model.discriminator.parameters())
    assert [tuple(w.shape) for w in critic[:3]] == [(32, 64), (64, 32), (32, 1)]
    recipe = ((weights, 5e-4), (critic, 1e-3), (weights, 1e-3))
    reconstructor, discriminator, generator = (torch.optim.Adam(p, lr) for p, lr in recipe)

    def judged(z, label):
        for layer in range(3):
            z = (z.relu() if layer else z) @ critic[layer] + critic[3 + layer]
        return F.binary_cross_entropy_with_logits(z, torch.full_like(z, label))

    for draws in iterations:
        for step in range(5):
            descend(reconstructor, encode(name, weights, draws.fork(step))[1])
        z, loss = encode(name, weights, draws)
        descend(
            discriminator, judged(draws.fork("prior").normal(25, 32)[0], 1) + judged(z.detach(), 0)
        )
        descend(generator, judged(z, 1) + (loss if name == "arge" else 0))
    train()
    torch.testing.assert_close(copies(model.encoder.weights), weights, atol=2e-5, rtol=0)
    torch.testing.assert_close(copies(model.discriminator.parameters()), critic, atol=2e-4, rtol=0)
