"""The rival: the four autoencoders under edge noise, as a careful user writes them with PyG."""

import ctypes
import platform
import warnings

import torch
import torch.nn.functional as F
from torch_geometric.nn import ARGA, ARGVA, GAE, MLP, VGAE, GCNConv
from torch_geometric.utils import negative_sampling, to_undirected

from edgenoise.study.config.links import LinkSplit
from edgenoise.study.data.dataset import LinkData
from edgenoise.study.tasks.links.splits import split_edges

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def keep_freed_memory() -> None:
    """Without this, faulting in fresh pages for each n × n matrix is half of PyG's dense step."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in ((-4, 0), (-1, 2**31 - 1)):  # M_MMAP_MAX and M_TRIM_THRESHOLD
            ctypes.CDLL(None).mallopt(parameter, value)


class TwoLayers(torch.nn.Module):
    def __init__(self, inputs: int, latent: int, heads: int) -> None:
        super().__init__()
        self.first, self.heads = GCNConv(inputs, 32, bias=False), heads
        self.second = GCNConv(32, heads * latent, bias=False)

    def forward(self, x, edge_index):
        output = self.second(self.first(x, edge_index).relu(), edge_index)
        return output.chunk(2, 1) if self.heads == 2 else output


class PygTrainer:
    def __init__(
        self, dataset: LinkData, model: str, loss: str, *, sparse: bool = False, device: str = "cpu"
    ) -> None:
        split = split_edges(dataset, LinkSplit(), seed=1)
        self.train, self.val, self.val_negatives = (
            torch.stack([pairs & 0xFFFFFFFF, pairs >> 32]).to(device)
            for pairs in (split.train, *split.val)
        )
        self.both_ways, self.nodes = to_undirected(self.train), dataset.nodes
        x = torch.tensor(dataset.features.toarray(), device=device)
        self.x, self.loss, self.name = x.to_sparse_csr() if sparse else x, loss, model
        self.is_adversarial, self.is_variational = model.startswith("ar"), "v" in model
        encoder = TwoLayers(x.size(1), 32 if self.is_adversarial else 16, 1 + self.is_variational)
        parts = [encoder, MLP([32, 64, 32, 1], norm=None)][: 1 + self.is_adversarial]
        self.model = {"gae": GAE, "vgae": VGAE, "arge": ARGA, "arvge": ARGVA}[model](*parts)
        self.model.to(device)
        rates = [5e-4, 1e-3, 1e-3] if self.is_adversarial else [0.01]
        self.optimisers = [
            torch.optim.Adam(part.parameters(), lr)
            for part, lr in zip([*parts, encoder], rates, strict=False)
        ]

    def step(self, rate: float) -> None:
        pairs, count = self.train, int(rate * self.train.size(1))
        if count:
            fresh = negative_sampling(self.both_ways, self.nodes, 2 * count, force_undirected=True)
            pairs = torch.cat(
                [pairs[:, torch.randperm(pairs.size(1))[count:]], fresh[:, :count]], 1
            )
        graph = to_undirected(pairs, num_nodes=self.nodes)
        for _ in range(5 if self.is_adversarial else 1):
            self._descend(0, self._reconstruction(self.model.encode(self.x, graph), pairs, graph))
        if self.is_adversarial:
            z = self.model.encode(self.x, graph)
            self._descend(1, self.model.discriminator_loss(z))
            own = 0 if self.is_variational else self._reconstruction(z, pairs, graph)
            self._descend(2, self.model.reg_loss(z) + own)

    @torch.no_grad()
    def validation_auc(self) -> float:
        z = self.model.eval().encode(self.x, self.both_ways)
        self.model.train()
        return self.model.test(z, self.val, self.val_negatives)[0]

    def _reconstruction(self, z, pairs, graph):
        divergence = self.model.kl_loss() / self.nodes if self.is_variational else 0
        if self.loss == "sampled":
            return self.model.recon_loss(z, pairs) + divergence
        target = torch.eye(self.nodes, device=z.device).index_put_(tuple(graph), z.new_ones(()))
        odds = self.nodes**2 / graph.size(1) - 1
        entropy = F.binary_cross_entropy_with_logits(z @ z.T, target, pos_weight=z.new_tensor(odds))
        return entropy * (odds + 1) / (2 * odds) + divergence

    def _descend(self, optimiser: int, loss) -> None:
        self.optimisers[optimiser].zero_grad()
        loss.backward()
        self.optimisers[optimiser].step()
