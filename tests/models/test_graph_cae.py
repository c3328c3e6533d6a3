"""The fast paths against the equations written directly."""

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.stats import rankdata

from edgenoise.models.ops import dense
from edgenoise.models.signals.graph_cae import GraphCae, charbonnier
from edgenoise.models.signals.hierarchy import Hierarchy
from edgenoise.models.signals.levels import GraphLevels
from edgenoise.noise.draws import Draws
from support import grid_weights, packed, random_edges

DRAWS, DOUBLE = Draws.seeded([1, 2]), torch.zeros((), dtype=torch.float64)
# A square grid repeats eigenvalues, and so do several components.
WEIGHTS = sparse.csr_array(sparse.block_diag([grid_weights(5, 5), 3 * grid_weights(1, 4), [[0]]]))


def spectral(weights, x, theta):
    """x is (nodes, batch, channels)."""
    eigenvalues, basis = torch.linalg.eigh(torch.diag(weights.sum(1)) - weights)
    ranks = (rankdata(eigenvalues.round(decimals=8)) - 1) / (len(x) - 1)
    spline = CubicSpline(np.linspace(0, 1, len(theta)), np.eye(len(theta)), bc_type="natural")
    kernel = torch.einsum("nt,tio->nio", torch.tensor(spline(ranks)), theta)
    return torch.einsum("mk,kio,kbi->mbo", basis, kernel, torch.einsum("nk,nbi->kbi", basis, x))


def chebyshev(weights, x, theta):
    shift = -(weights / weights.sum(1, keepdim=True)).nan_to_num()
    powers = torch.stack([torch.linalg.matrix_power(shift, k) for k in range(len(theta))])
    series = [np.polynomial.chebyshev.cheb2poly(term) for term in np.eye(len(theta))]
    polynomials = [torch.einsum("k,kmn->mn", torch.tensor(c), powers[: len(c)]) for c in series]
    return torch.einsum("tmn,nbi,tio->mbo", torch.stack(polynomials), x, theta)


def plain_cae(model, seed, weights, hierarchy, x, convolve):
    shares, graphs = [torch.tensor(p.toarray()) for p in hierarchy.prolongations], [weights]
    for block, p in zip(model.encoder, shares, strict=True):
        for theta in block:
            x = convolve(graphs[-1], x, theta[seed]).relu()
        x = torch.einsum("nm,nbc->mbc", p / p.sum(0), x)
        graphs.append((p.T @ graphs[-1] @ p).fill_diagonal_(0))
    if model.narrow.weights:
        code = (
            x.transpose(0, 1).flatten(1) @ model.narrow.weights[0][seed]
            + model.narrow.biases[0][seed]
        )
        widened = code @ model.widen.weights[0][seed] + model.widen.biases[0][seed]
        x = widened.view(x.size(1), len(x), -1).transpose(0, 1).relu()
    for level in reversed(range(len(shares))):
        x = torch.einsum("nm,mbc->nbc", shares[level], x)
        for theta in model.decoder[level]:
            output = convolve(graphs[level], x, theta[seed])
            x = output.relu()
    return output


def built(kind, units=1, latent=(), weights=WEIGHTS):
    hierarchy = Hierarchy([weights]).coarsened("aggregation", 0.05, 2)
    hierarchy = hierarchy.diagonalised() if kind is spectral else hierarchy
    sizes = {"coarsest_nodes": hierarchy.sizes[-1], "dense_widths": latent}
    model = GraphCae([2, 3, 4], DRAWS, units=units, gains=[1] * 4, **sizes).double()
    return hierarchy, model, DRAWS.fork("x").normal(weights.shape[0], 5, 2).double()


def assert_same_loss_and_gradients(model, x, fast, plain):
    torch.testing.assert_close(fast, plain, atol=1e-5, rtol=1e-5)  # bases are stored as float32
    ours, theirs = (
        torch.autograd.grad((y - x).square().sum(), list(model.parameters())) for y in (fast, plain)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("kind", [spectral, chebyshev])
@pytest.mark.parametrize(("units", "latent"), [(1, ()), (2, (6,))])
def test_on_the_clean_graph(kind, units, latent):
    hierarchy, model, x = built(kind, units, latent)
    fast = model.forward(x, GraphLevels(hierarchy, 2, DOUBLE).clean, 0, DRAWS)
    weights = torch.tensor(WEIGHTS.toarray())
    plain = torch.stack([plain_cae(model, s, weights, hierarchy, x[s], kind) for s in range(2)])
    assert_same_loss_and_gradients(model, x, fast, plain)


@pytest.mark.parametrize("kind", [spectral, chebyshev])
def test_on_each_seeds_noisy_graph_with_the_clean_pooling(kind):
    hierarchy, model, x = built(kind)
    graphs, weights = [random_edges(30, 35, s) for s in range(2)], DRAWS.uniform(37).double() + 2
    edges = torch.nn.functional.pad(packed(*graphs), (0, 2))  # with unused slots
    fast = model.forward(x, GraphLevels(hierarchy, 2, DOUBLE).perturbed(edges, weights), 0, DRAWS)
    plain = []
    for seed, graph in enumerate(graphs):
        lower = DOUBLE.new_zeros(30, 30).index_put_(tuple(torch.tensor(graph)), weights[seed, :35])
        plain.append(plain_cae(model, seed, lower + lower.T, hierarchy, x[seed], kind))
    assert_same_loss_and_gradients(model, x, fast, torch.stack(plain))


@pytest.mark.parametrize("kind", [spectral, chebyshev])
def test_relabelling_the_nodes_relabels_the_output(kind):
    hierarchy, model, x = built(kind)
    order = np.random.default_rng(0).permutation(30)
    finest, *coarser = hierarchy.prolongations
    other = Hierarchy([WEIGHTS[order][:, order], *hierarchy.graphs[1:]], [finest[order], *coarser])
    other = other.diagonalised() if kind is spectral else other
    output = model.forward(x, GraphLevels(hierarchy, 2, DOUBLE).clean, 0, DRAWS)
    relabelled = model.forward(x[:, order], GraphLevels(other, 2, DOUBLE).clean, 0, DRAWS)
    torch.testing.assert_close(relabelled, output[:, order], atol=1e-5, rtol=0)


def test_a_float32_basis_finds_the_same_ties_as_the_stored_one():
    weights = grid_weights(20, 20)
    hierarchy, model, x = built(spectral, weights=weights)
    domain, edges = (
        GraphLevels(hierarchy, 2, torch.zeros(())),
        np.stack(sparse.tril(weights).nonzero()),
    )
    again = domain.perturbed(packed(*[edges.astype(np.int64)] * 2), torch.ones(2, edges.shape[1]))
    outputs = [model.float().forward(x.float(), each, 0, DRAWS) for each in (domain.clean, again)]
    torch.testing.assert_close(*outputs, atol=2e-3, rtol=0)


@pytest.mark.parametrize("matrices", [1, 2])
def test_onednns_product_equals_the_plain_one(matrices, monkeypatch):
    monkeypatch.setattr(dense, "ONEDNN_FROM", 0)
    matrix, x = (
        DRAWS.normal(13, 17)[:matrices].mT,
        DRAWS.fork("x").normal(13, 5, 3).requires_grad_(),
    )
    fast, plain = dense.transform(matrix, x), (matrix @ x.flatten(2)).view(2, 17, 5, 3)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, x, plain.detach()) for y in (fast, plain)), atol=1e-3, rtol=1e-4
    )


def test_the_charbonnier_loss_worked_by_hand():
    assert charbonnier(torch.tensor([0, -0.00075])).tolist() == pytest.approx([0.001, 0.00125])
