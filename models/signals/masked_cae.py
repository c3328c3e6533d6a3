"""A graph convolutional autoencoder for windows of time in which some readings are missing.

It works out plain guesses for each cell: from the series' own nearest readings, and from weighted
means of its neighbours. The autoencoder looks at how they differ, over the window and the graph,
and says how to mix and correct them. Signals are (seeds, series, windows, rows[, channels]).
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgenoise.models.ops.matrices import Array
from edgenoise.models.ops.perceptron import Perceptron
from edgenoise.models.signals.neighbourhoods import Neighbourhoods
from edgenoise.models.signals.series import Series
from edgenoise.noise.draws import Draws

POOL = 4  # rows that the encoder pools into one
HEADS = 3  # weighted means of the neighbours
GUESSES = 3 + 3 * HEADS
FEATURES = GUESSES + HEADS + 9
OFFSET_ROWS = 8  # how far a series' recent offset from its neighbours reaches
# An edge's or a series' own weights see few readings in a step, and must move far in a short run.
EDGE_PACE, GAIN_PACE = 6.0, 0.5


class Windows(NamedTuple):
    """Each field is (seeds, series, windows, rows). Values are scaled."""

    before: Tensor  # the nearest reading at or before each cell, also beyond the window
    since: Tensor  # how many steps ago that was
    first: Tensor  # its row in the window, or the nearest that the window has
    after: Tensor
    until: Tensor
    last: Tensor

    @classmethod
    def of(cls, tables: Sequence[Series], rows: Array, device: torch.device) -> Self:
        """From each seed's table, and its (windows, rows) of consecutive rows."""
        fields = (
            [
                array
                for value, distance, row in table.sides(own)
                for array in (value, distance, (row - own[:, :1]).clip(0, own.shape[1] - 1))
            ]
            for table, own in zip(tables, rows, strict=True)
        )
        stacked = (np.ascontiguousarray(np.stack(each)) for each in zip(*fields, strict=True))
        return cls(*(torch.from_numpy(each).to(device) for each in stacked))


class MaskedCae(nn.Module):
    step: Tensor

    def __init__(
        self, series: int, links: Tensor, step: float, draws: Draws, *, width: int, layers: int
    ) -> None:
        """`links` (edges,) are the first weights, negative between series that move in opposite
        ways. `step` is the usual change from one row to the next, in scaled units.
        """
        super().__init__()
        seeds, both = len(draws.keys), links.repeat(2)
        self.register_buffer("step", links.new_full((seeds, 1, 1, 1), step))
        # The heads start apart: from all neighbours alike, to the nearest few.
        sharpness = torch.linspace(0.5, 3, HEADS + 1).to(links).roll(1)[:, None]
        self.logits = nn.Parameter((both.abs().log() * sharpness / EDGE_PACE).repeat(seeds, 1, 1))
        self.gains = nn.Parameter((both.sign() / GAIN_PACE).repeat(seeds, HEADS, 1))
        self.offsets = nn.Parameter(links.new_zeros(seeds, HEADS, series, 1, 1))
        self.identities = nn.Parameter(links.new_zeros(seeds, series, 1, 1, width))

        def dense(name: str, *widths: int) -> Perceptron:
            return Perceptron.lecun(widths, draws.fork(name), 0.0)

        self.read = dense("read", FEATURES, width)
        self.pool = dense("pool", POOL * width, width)
        self.blocks = nn.ModuleList(
            dense(f"block{i}", 4 * width, width, width) for i in range(layers)
        )
        self.unpool = dense("unpool", width, POOL * width)
        self.write = dense("write", width, width, GUESSES + 2)
        for network in (*self.blocks, self.unpool, self.write):
            network.weights[-1].data.mul_(0.1)  # training starts from the plain guesses

    def forward(self, windows: Windows, graph: Neighbourhoods) -> tuple[Tensor, Tensor]:
        """What each missing cell is expected to be, and the logarithm of its expected error."""
        shares = graph.shares((EDGE_PACE * graph.entries(self.logits)).clamp(-25, 25).exp())
        base, changes, features = self._guesses(windows, graph, shares)
        shape = base.shape
        cells = self.read.forward(features.flatten(2).mT).view(*shape, -1) + self.identities
        cells = cells.relu_()
        code = _applied(self.pool, cells.view(*shape[:3], shape[3] // POOL, -1))
        for layer, block in enumerate(self.blocks):
            reach = 2 ** (layer % 3)
            padded = F.pad(code, (0, 0, reach, reach))
            near = [padded[..., : -2 * reach, :], padded[..., 2 * reach :, :]]
            code = code + _applied(
                block, torch.cat([code, *near, graph.sum(shares[:, 0], code)], 4)
            )
        cells = cells + _applied(self.unpool, code).view_as(cells)
        outputs = _applied(self.write, cells).movedim(4, 1).contiguous()
        mix, correction, error = outputs.split([GUESSES, 1, 1], 1)
        expected = base + (mix * changes).sum(1) + self.step * correction[:, 0]
        return expected, self.step.log() + error[:, 0].clamp(-6, 8)

    def _guesses(
        self, windows: Windows, graph: Neighbourhoods, shares: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A first guess, how the others differ from it, and the features. Kinds go along axis 1."""
        before, since, first, after, until, last = windows
        known = (since == 0).float()
        progress = since / (since + until).clamp(min=1e-6)
        line = before.lerp(after, progress)
        # A neighbour in a gap of its own still counts, for less the further its readings are.
        trust = known + 0.3 * (1 - known) / (1 + since.minimum(until)).square()
        gains, trusted = GAIN_PACE * graph.entries(self.gains), trust * line
        heads = shares[:, 1:].unbind(1)
        cover = torch.stack([graph.sum(share, trust) for share in heads], 1)
        sums = [
            graph.sum(s * gain, trusted) for s, gain in zip(heads, gains.unbind(1), strict=True)
        ]
        own, weight = line[:, None], known[:, None]
        means = (torch.stack(sums, 1) + 1e-4 * own) / (cover + 1e-4) + GAIN_PACE * self.offsets
        at_first, at_last = (
            means.gather(4, row[:, None].expand_as(means)) for row in (first, last)
        )
        # The series' own line, bent as its neighbours bend between the same two rows.
        bent = own + means - at_first.lerp(at_last, progress[:, None])
        rows = torch.arange(line.size(3), device=line.device)
        fading = ((rows[:, None] - rows).abs() / -OFFSET_ROWS).exp()
        support = weight @ fading
        shifted = means + ((own - means) * weight) @ fading / (support + 0.1)
        base = bent.mean(1).lerp(shifted.mean(1), 1 - 1 / (1 + since.minimum(until) / 4))
        guesses = [own, before[:, None], after[:, None], means, bent, shifted]
        changes = torch.cat(guesses, 1) - base[:, None]
        slope = F.pad(line.diff(), (1, 0)) / self.step
        plain = [known, 2 / (1 + since), 2 / (1 + until), since.log1p() / 3, until.log1p() / 3]
        plain += [progress, base.detach().clamp(-30, 30).asinh(), _bounded(slope)]
        features = [_bounded(changes / self.step[:, None]), cover, torch.stack(plain, 1)]
        return base, changes, torch.cat([*features, support / OFFSET_ROWS], 1)


def _bounded(values: Tensor) -> Tensor:
    return 3 * torch.tanh(values / 3)


def _applied(network: nn.Module, signals: Tensor) -> Tensor:
    outputs: Tensor = network.forward(signals.flatten(1, 3))
    return outputs.view(*signals.shape[:4], -1)
