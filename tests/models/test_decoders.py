import torch
import torch.nn.functional as F

from edgenoise.models.links.decoders import MlpDecoder
from edgenoise.noise.draws import Draws
from support import dense_adjacency, loss_against, packed, random_edges


def test_the_mlp_decoders_loss_and_gradients_equal_the_plain_formula(monkeypatch):
    monkeypatch.setattr("edgenoise.models.links.decoders.CPU_VALUES", 2 * 9 * 17)
    graphs, draws = [random_edges(15, 30, seed) for seed in (1, 2)], Draws.seeded([1, 2])
    with_unused_slots = F.pad(packed(*graphs), (0, 5))
    decoder, (first, second) = MlpDecoder(9, draws), draws.below(15, 80).chunk(2, 1)
    for index, bias in enumerate(decoder.mlp.biases):
        bias.data = draws.fork(f"bias{index}").normal(*bias.shape[1:])
    z = draws.normal(15, 9).requires_grad_()
    loss = loss_against(with_unused_slots, 15, samples=40)

    plain = []
    for seed, edges in enumerate(graphs):
        w0, w1, b0, b1 = (each[seed] for each in decoder.parameters())
        hidden = (3 * z[seed, :, None] * z[seed]) @ w0 + b0
        logits = z[seed] @ z[seed].T + (hidden.relu() @ w1 + b1)[:, :, 0]
        ones = logits[(dense_adjacency(edges, 15) + torch.eye(15)) == 1]
        everywhere = F.softplus(logits[first[seed], second[seed]]).mean() * 225
        zeros = everywhere - F.softplus(ones).sum()
        plain.append(F.softplus(-ones).sum() / (2 * 60) + zeros / (2 * (225 - 60)))

    torch.testing.assert_close(decoder.loss(z, loss, draws), torch.stack(plain))
    at, gradients = [z, *decoder.parameters()], decoder.gradients(z, loss, draws)
    assert len(at) == 5
    torch.testing.assert_close(gradients, list(torch.autograd.grad(sum(plain), at)))
