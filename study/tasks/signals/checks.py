"""Whether a Graph-CAE can run on its data, and in how much memory. Free of PyTorch."""

import numpy as np

from edgenoise.noise.rates import share_of
from edgenoise.study.config.signals import CaeConfig, SampleSplit
from edgenoise.study.config.trial import Split, TrialConfig
from edgenoise.study.data.dataset import SignalData, Signals
from edgenoise.study.data.signal_graphs import EARLY_SHARE
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.task import Footprint, check_can_resample, check_room_for_noise

SPECTRAL_MAX_NODES = 5_000  # a basis then takes 100 MB, and seconds to compute
LARGEST_READING = 1e15  # sums of squares must stay within float32


def check_signals(config: CaeConfig, dataset: SignalData) -> None:
    check_one_kind(config, CaeConfig)
    split = config.split
    if not config.data.has_graph and (split.shuffle or split.val + split.test > 1 - EARLY_SHARE):
        raise InputError(
            "the graph comes from the first half of the rows, and this split holds some of those "
            "out. Give data.edges or data.coordinates, or change the split."
        )
    check_can_resample(config, has_own_test=dataset.signals.own_test > 0)
    if config.model.convolution == "spectral" and dataset.nodes > SPECTRAL_MAX_NODES:
        raise InputError(
            f"spectral filters take up to {SPECTRAL_MAX_NODES:,} nodes, and this graph has "
            f"{dataset.nodes:,}. Set model.convolution=chebyshev, which needs no eigenbasis."
        )
    if dataset.edge_count == 0:
        raise InputError("the graph has no edges. Check data.edges.")
    if min(held_out_samples(dataset.signals, config.split)) == 0:
        raise InputError(
            f"{len(dataset.signals.values):,} samples are too few to hold out some for validation "
            "and some for the test. Raise split.val and split.test, or add samples."
        )
    _check_readings(dataset, dataset.signals, config.split)
    check_room_for_noise(config, dataset.space, dataset.edge_count)


def check_one_kind(config: TrialConfig, kind: type[TrialConfig]) -> None:
    if not isinstance(config, kind):
        raise InputError("graph_cae and masked_cae are scored differently. Run a study for each.")


def check_magnitudes(dataset: SignalData) -> None:
    for sample, node, _ in np.argwhere(abs(dataset.signals.values) > LARGEST_READING)[:1]:
        raise InputError(
            f"sample {sample + 1} of node {dataset.ids[node]!r} is beyond {LARGEST_READING:g}. "
            "Leave the cell empty if that marks a missing reading, or else rescale the data."
        )


def _check_readings(dataset: SignalData, signals: Signals, split: SampleSplit) -> None:
    if signals.values.dtype.kind != "f":
        return
    check_magnitudes(dataset)
    val, test = held_out_samples(signals, split)
    has_readings = ~np.isnan(signals.values).all((1, 2))
    parts = np.split(has_readings, [-val - test, -test])
    for name, part in zip(("training", "validation", "test"), parts, strict=True):
        if not split.shuffle and not part.any():
            raise InputError(
                f"the {len(part):,} {name} rows hold no reading. Remove the empty rows."
            )


def signal_footprint(config: CaeConfig, dataset: SignalData) -> Footprint:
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


def held_out_samples(signals: Signals, split: Split) -> tuple[int, int]:
    """How many samples are for validation, and how many for the test."""
    samples = len(signals.values) - signals.own_test
    return share_of(samples, split.val), signals.own_test or share_of(samples, split.test)
