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


@pytest.mark.parametrize("density", [0.1, 1])
@pytest.mark.parametrize("widths", [(7, 3), (7, 8, 3), (7, 8, 8, 3)])
def test_values_and_gradients_equal_pygs_gcnconv(widths, density):
    matrix, encoder = inputs(density), GcnEncoder(widths, DRAWS)
    z = encoder.forward(features_on("cpu", matrix, 2), Adjacency(packed(*GRAPHS), NODES), DRAWS).z
    z.square().sum().backward()
    for seed, edges in enumerate(GRAPHS):
        both_ways = torch.tensor(np.concatenate([edges, edges[::-1]], 1))
        layers = [GCNConv(*weight.shape[1:], bias=False) for weight in encoder.weights]
        hidden = torch.tensor(matrix.toarray())
        for depth, (layer, weight) in enumerate(zip(layers, encoder.weights, strict=True)):
            layer.lin.weight.data = weight.data[seed].T.clone()
            hidden = layer(hidden.relu() if depth else hidden, both_ways)
        hidden.square().sum().backward()
        torch.testing.assert_close(z[seed], hidden)
        for layer, weight in zip(layers, encoder.weights, strict=True):
            torch.testing.assert_close(weight.grad[seed], layer.lin.weight.grad.T)


def test_the_variational_encoder_samples_around_its_mean_and_pays_the_divergence():
    features, graph = features_on("cpu", inputs(1), 2), Adjacency(packed(*GRAPHS), NODES)
    encoder, heads = GcnEncoder((7, 8, 3), DRAWS, variational=True), GcnEncoder((7, 8, 6), DRAWS)
    heads.load_state_dict(encoder.state_dict())
    mean, log_deviation = heads.embed(features, graph).chunk(2, 2)
    z, penalty = encoder.forward(features, graph, DRAWS)
    divergence = kl_divergence(Normal(mean, log_deviation.exp()), Normal(0, 1))
    torch.testing.assert_close(penalty, divergence.sum(2).mean(1) / NODES)
    torch.testing.assert_close(encoder.embed(features, graph), mean)
    assert ((z - mean) / log_deviation.exp()).std().item() == pytest.approx(1, abs=0.15)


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
    weight, slope = torch.eye(7).repeat(2, 1, 1).requires_grad_(), DRAWS.normal(NODES, 7)
    dropped = features.project(weight, 0.5, DRAWS.fork("dropout"))
    assert ((dropped == 0) | (dropped == 2 * dense)).all()
    torch.testing.assert_close(torch.autograd.grad(dropped, weight, slope)[0], dropped.mT @ slope)


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("hops", [1, 3])
def test_gnae_equals_its_formula_and_a_node_without_features_has_finite_gradients(hops, spherical):
    matrix = inputs(0.1)
    encoder = NormalisedEncoder(7, 4, DRAWS, hops=hops, scale=1.8, dropout=0, spherical=spherical)
    z = encoder.forward(features_on("cpu", matrix, 2), Adjacency(packed(*GRAPHS), NODES), DRAWS).z
    ones = (dense_adjacency(GRAPHS[1], NODES) + torch.eye(NODES)).float()
    a_hat = ones / (ones.sum(0) * ones.sum(1, keepdim=True)).sqrt()
    rows = 1.8 * torch.nn.functional.normalize(torch.tensor(matrix.toarray()) @ encoder.weight[1])
    expected = sum(a_hat.matrix_power(k + 1) @ rows for k in range(hops)) / hops
    expected = 1.8 * torch.nn.functional.normalize(expected) if spherical else expected
    torch.testing.assert_close(z[1], expected, atol=1e-4, rtol=1e-4)
    assert (matrix.sum(1) == 0).any()
    assert torch.autograd.grad(z.sum(), encoder.weight)[0].isfinite().all()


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
