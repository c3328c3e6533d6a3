import torch
import torch.nn.functional as F

from edgenoise.models.links.decoders import MlpDecoder
from edgenoise.models.ops.pair_sums import SampledPairs
from edgenoise.models.ops.sparse import Adjacency
from edgenoise.noise.draws import Draws
from edgenoise.noise.spaces import PairSpace
from support import dense_adjacency, loss_against, packed, random_edges


def test_the_mlp_decoders_loss_and_gradients_equal_the_plain_formula(monkeypatch):
    monkeypatch.setattr("edgenoise.models.links.decoders.CPU_VALUES", 2 * 9 * 17)
    graphs, draws = [random_edges(15, 30, seed) for seed in (1, 2)], Draws.seeded([1, 2])
    with_unused_slots = F.pad(packed(*graphs), (0, 5))
    decoder, pairs = MlpDecoder(9, draws), SampledPairs(draws, PairSpace(15), 40)
    for index, bias in enumerate(decoder.mlp.biases):
        bias.data = draws.fork(f"bias{index}").normal(*bias.shape[1:])
    z = draws.normal(15, 9).requires_grad_()
    loss = loss_against(Adjacency(with_unused_slots, 15))

    plain = []
    for seed, edges in enumerate(graphs):
        w0, w1, b0, b1 = (each[seed] for each in decoder.parameters())
        hidden = (3 * z[seed, :, None] * z[seed]) @ w0 + b0
        logits = z[seed] @ z[seed].T + (hidden.relu() @ w1 + b1)[:, :, 0]
        ones = logits[(dense_adjacency(edges, 15) + torch.eye(15)) == 1]
        everywhere = F.softplus(logits[pairs.ends[0][seed], pairs.ends[1][seed]]).mean() * 225
        zeros = everywhere - F.softplus(ones).sum()
        plain.append(F.softplus(-ones).sum() / (2 * 60) + zeros / (2 * (225 - 60)))

    torch.testing.assert_close(decoder.loss(z, loss, pairs), torch.stack(plain))
    at, gradients = decoder.gradients(z, loss, pairs)
    assert len(at) == 5
    torch.testing.assert_close(gradients, list(torch.autograd.grad(sum(plain), at)))
