import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfTransformer
from torch.distributions import Normal, kl_divergence
from torch_geometric.nn import GCNConv

from edgenoise.models.links.encoders import GcnEncoder, NormalisedEncoder
from edgenoise.models.links.features import DenseFeatures, SparseFeatures, features_on
from edgenoise.models.links.graph import NodeFeatures
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.noise.draws import Draws
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.data.dataset import feature_matrix
from support import dense_adjacency, packed, random_edges, small_graph

NODES = 40
DRAWS = Draws.seeded([1, 2])
GRAPHS = [random_edges(NODES, 30, seed) for seed in range(2)]  # some nodes are isolated


def inputs(density):
    random = np.random.default_rng(0)
    return feature_matrix(random.normal(size=(NODES, 7)) * (random.random((NODES, 7)) < density))


@torch.no_grad()
def encoded(encoder, matrix):
    """The codes, and each parameter's gradient of the sum of their cubes."""
    graph = Adjacency(packed(*GRAPHS), NODES)
    z, _, backward = encoder.forward(features_on("cpu", matrix, 2), graph, DRAWS)
    return z, backward(3 * z**2, 1.0)


def a_hat(edges):
    ones = (dense_adjacency(edges, NODES) + torch.eye(NODES)).float()
    return ones / (ones.sum(0) * ones.sum(1, keepdim=True)).sqrt()


@pytest.mark.parametrize("density", [0.1, 1])
@pytest.mark.parametrize("widths", [(7, 3), (7, 8, 3), (7, 8, 8, 3), (7, 4, 9)])
def test_values_and_gradients_equal_pygs_gcnconv(widths, density):
    matrix, encoder = inputs(density), GcnEncoder(widths, DRAWS)
    z, gradients = encoded(encoder, matrix)
    for seed, edges in enumerate(GRAPHS):
        both_ways = torch.tensor(np.concatenate([edges, edges[::-1]], 1))
        layers = [GCNConv(*weight.shape[1:], bias=False) for weight in encoder.weights]
        hidden = torch.tensor(matrix.toarray())
        for depth, (layer, weight) in enumerate(zip(layers, encoder.weights, strict=True)):
            layer.lin.weight.data = weight.data[seed].T.clone()
            hidden = layer(hidden.relu() if depth else hidden, both_ways)
        hidden.pow(3).sum().backward()
        torch.testing.assert_close(z[seed], hidden)
        for layer, gradient in zip(layers, gradients, strict=True):
            torch.testing.assert_close(
                gradient[seed], layer.lin.weight.grad.T, rtol=1e-4, atol=1e-5
            )


def test_the_gradients_under_dropout_and_hidden_noise_equal_autograds():
    encoder, x = GcnEncoder((7, 8, 3), DRAWS, dropout=0.3, hidden_noise=0.5), inputs(1)
    (first, second), graph = encoder.weights, torch.stack(list(map(a_hat, GRAPHS)))
    dropped = torch.tensor(x.toarray()) * DRAWS.fork("features").dropout_mask(0.3, NODES, 7)
    hidden = (graph @ dropped @ first).relu() + 0.5 * DRAWS.fork("noise0").normal(NODES, 8)
    z = graph @ (hidden * DRAWS.fork("dropout0").dropout_mask(0.3, NODES, 8)) @ second
    expected = z, list(torch.autograd.grad(z.pow(3).sum(), [first, second]))
    torch.testing.assert_close(encoded(encoder, x), expected, rtol=1e-4, atol=1e-4)


@torch.no_grad()
def test_the_variational_encoder_samples_around_its_mean_and_pays_the_divergence():
    features, graph = features_on("cpu", inputs(1), 2), Adjacency(packed(*GRAPHS), NODES)
    encoder, heads = GcnEncoder((7, 8, 3), DRAWS, variational=True), GcnEncoder((7, 8, 6), DRAWS)
    heads.load_state_dict(encoder.state_dict())
    mean, log_deviation = heads.embed(features, graph).chunk(2, 2)
    z, penalty, _ = encoder.forward(features, graph, DRAWS)
    divergence = kl_divergence(Normal(mean, log_deviation.exp()), Normal(0, 1))
    torch.testing.assert_close(penalty, divergence.sum(2).mean(1) / NODES)
    torch.testing.assert_close(encoder.embed(features, graph), mean)
    assert ((z - mean) / log_deviation.exp()).std().item() == pytest.approx(1, abs=0.15)


@torch.no_grad()
def test_evaluation_has_no_dropout_or_noise():
    features, graph = features_on("cpu", inputs(1), 2), Adjacency(packed(*GRAPHS), NODES)
    plain, noisy = (
        GcnEncoder((7, 8, 3), DRAWS),
        GcnEncoder((7, 8, 3), DRAWS, dropout=0.5, hidden_noise=1),
    )
    assert torch.equal(noisy.embed(features, graph), plain.embed(features, graph))
    assert not torch.equal(noisy.forward(features, graph, DRAWS).z, plain.embed(features, graph))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_feature_dropout_uses_one_mask_forward_and_backward(is_sparse):
    matrix = inputs(0.4)
    dense = torch.tensor(matrix.toarray())
    features = SparseFeatures(matrix, 2, "cpu") if is_sparse else DenseFeatures(dense)
    weight, slope = torch.eye(7).repeat(2, 1, 1), DRAWS.normal(NODES, 7)
    times, transposed_times = features.products(0.5, DRAWS.fork("dropout"))
    dropped = times(weight)
    assert ((dropped == 0) | (dropped == 2 * dense)).all()
    torch.testing.assert_close(transposed_times(slope), dropped.mT @ slope)


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("hops", [1, 3])
def test_gnae_and_its_gradients_equal_the_formula_also_for_a_node_without_features(hops, spherical):
    matrix, graph = inputs(0.2), torch.stack(list(map(a_hat, GRAPHS)))
    assert (matrix.sum(1) == 0).any()
    encoder = NormalisedEncoder(7, 4, DRAWS, hops=hops, scale=1.8, dropout=0, spherical=spherical)
    shares = torch.ones(2, 1, 1, 1) if hops == 1 else encoder.hop_weights
    assert (shares == 1 / hops).all()
    shares.data *= torch.arange(1, hops + 1)[:, None, None]
    rows = 1.8 * torch.nn.functional.normalize(
        torch.tensor(matrix.toarray()) @ encoder.weight, dim=2
    )
    z = sum(shares[:, k] * graph.matrix_power(k + 1) @ rows for k in range(hops))
    z = encoder.radius * torch.nn.functional.normalize(z, dim=2) if spherical else z
    expected = z, list(torch.autograd.grad(z.pow(3).sum(), [*encoder.parameters()]))
    torch.testing.assert_close(encoded(encoder, matrix), expected, atol=1e-3, rtol=1e-3)


def test_tfidf_equals_scikit_learns():
    dataset = small_graph()
    expected = TfidfTransformer().fit_transform(dataset.features).toarray()
    np.testing.assert_allclose(
        NodeFeatures(dataset.features, PairSpace(60)).tfidf.toarray(), expected, atol=1e-6
    )


def test_weights_start_glorot_uniform():
    weight = GcnEncoder((500, 100), DRAWS).weights[0].detach()
    assert weight.abs().max() == pytest.approx(0.1, rel=1e-3)
    assert weight.std() == pytest.approx(0.1 / 3**0.5, rel=0.02)
