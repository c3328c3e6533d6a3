"""How much memory a trial takes, estimated from counts. Free of PyTorch."""

from typing import NamedTuple

from edgenoise.study.config.encoders import BUILT_IN, is_own
from edgenoise.study.config.links import LinkConfig
from edgenoise.study.config.signals import CaeConfig
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Dataset

PROCESS_BYTES = 600 << 20  # Python with PyTorch loaded


class Footprint(NamedTuple):
    """In bytes."""

    shared: int  # the data
    held: int  # for each seed, throughout: weights, optimiser state and its graph
    working: int  # for each seed, while it is in the batch that is being trained

    def total(self, seeds: int, together: int = 1) -> int:
        return PROCESS_BYTES + self.shared + seeds * self.held + together * self.working


def footprint(config: TrialConfig, dataset: Dataset) -> Footprint:
    if isinstance(config, CaeConfig):
        return _of_signals(config, dataset)
    assert isinstance(config, LinkConfig)
    return _of_links(config, dataset)


def _of_links(config: LinkConfig, dataset: Dataset) -> Footprint:
    nodes, features, widths = dataset.nodes, dataset.features, config.model.widths
    inputs, values = (nodes, nodes) if features is None else (features.shape[1], features.nnz)
    entries = 2 * dataset.edge_count + nodes
    weights = 4 * sum(a * b for a, b in zip([inputs, *widths], widths, strict=False))
    encoder = getattr(config.model, "encoder", BUILT_IN)
    densified = 4 * nodes * inputs * (is_own(encoder) and features is not None)
    by_edge = sum(widths) * (encoder != BUILT_IN)  # PyG's layers hold a vector for each edge
    by_node = sum(widths) + widths[-1] * getattr(config.model, "hops", 1)
    return Footprint(
        shared=16 * (entries + values) + 100 * nodes,
        held=3 * weights + 40 * (entries + values) + densified,
        working=4 * weights + (128 + 24 * by_edge) * entries + 16 * nodes * by_node,
    )


def _of_signals(config: CaeConfig, dataset: Dataset) -> Footprint:
    assert dataset.signals is not None
    model, nodes = config.model, dataset.nodes
    is_spectral = model.convolution == "spectral"
    basis = 4 * nodes**2 * is_spectral
    # Each level has about a third of the nodes of the one before.
    pooled = nodes // 3**model.levels * model.channels[-1]
    dense = 8 * pooled * (model.hidden or model.latent or 0)
    copies = 6 if is_spectral else 3 * model.tracked_weights
    maps = 4 * nodes * config.train.batch_size * max(model.channels) * model.units
    return Footprint(
        16 * dataset.signals.values.size + basis, 3 * (dense + basis), copies * maps + 6 * basis
    )
