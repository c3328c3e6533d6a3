"""Whether a configuration can run on its data, decided from counts before anything starts."""

import math

import numpy as np

from edgenoise.noise.rates import share_of
from edgenoise.study.config.links import LinkConfig
from edgenoise.study.config.signals import CaeConfig, SampleSplit
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Dataset, Signals
from edgenoise.study.data.held_out import TEST, held_out_edges, held_out_samples
from edgenoise.study.errors import InputError

SPECTRAL_MAX_NODES = 5_000  # a basis then takes 100 MB, and seconds to compute
LARGEST_READING = 1e15  # sums of squares must stay within float32


def check_feasible(config: TrialConfig, dataset: Dataset) -> None:
    has_test_edges = dataset.roles is not None and (dataset.roles == TEST).any()
    has_own_test = dataset.signals is not None and dataset.signals.own_test > 0
    if config.split.resample and (has_test_edges or has_own_test or dataset.times is not None):
        raise InputError(
            "this data fixes the test set, so it cannot be resampled. Remove split.resample."
        )
    if isinstance(config, LinkConfig):
        _check_links(config, dataset)
    elif isinstance(config, CaeConfig):
        _check_signals(config, dataset)


def _check_signals(config: CaeConfig, dataset: Dataset) -> None:
    assert dataset.signals is not None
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
    _check_room_for_noise(config, dataset.nodes, dataset.edge_count)


def _check_readings(dataset: Dataset, signals: Signals, split: SampleSplit) -> None:
    if signals.values.dtype.kind != "f":
        return
    for sample, node, _ in np.argwhere(abs(signals.values) > LARGEST_READING)[:1]:
        raise InputError(
            f"sample {sample + 1} of node {dataset.ids[node]!r} is beyond {LARGEST_READING:g}. "
            "Leave the cell empty if that marks a missing reading, or else rescale the data."
        )
    val, test = held_out_samples(signals, split)
    has_readings = ~np.isnan(signals.values).all((1, 2))
    parts = np.split(has_readings, [-val - test, -test])
    for name, part in zip(("training", "validation", "test"), parts, strict=True):
        if not split.shuffle and not part.any():
            raise InputError(
                f"the {len(part):,} {name} rows hold no reading. Remove the empty rows."
            )


def _check_links(config: LinkConfig, dataset: Dataset) -> None:
    edges, split, noise = dataset.edge_count, config.split, config.noise
    val, test = held_out_edges(dataset, split)
    if min(val, test) == 0:
        raise InputError(
            f"the graph is too small to split: it has {edges:,} edges, and holding out one for "
            f"validation and one for the test takes {math.ceil(1 / min(split.val, split.test))}. "
            "Raise split.val and split.test, or use a larger graph."
        )
    non_edges = math.comb(dataset.nodes, 2) - edges
    if val + test > non_edges:
        raise InputError(
            f"the graph is too dense to split: validation and test need {val + test:,} unlinked "
            f"pairs, and it has {non_edges:,}. Lower split.val and split.test, or keep only the "
            "strongest edges."
        )
    if (training := edges - val - test) < 1:
        raise InputError(
            f"holding out {val:,} and {test:,} of the {edges:,} edges leaves none to train on. "
            "Lower split.val and split.test, and check data.time if it is set."
        )
    _check_room_for_noise(config, dataset.nodes, training)
    lowest = min(noise.limits or (1,))
    if noise.target == "removed" and share_of(training, lowest) == 0:
        raise InputError(
            f"noise.target=removed needs removed edges, but a rate of {lowest:g} "
            f"removes none of the {training:,} training edges. Raise noise.rate."
        )


def _check_room_for_noise(config: TrialConfig, nodes: int, edges: int) -> None:
    rate, room = max(config.noise.limits or (0,)), math.comb(nodes, 2) - edges
    if config.noise.kind != "drop" and share_of(edges, rate) > room:
        raise InputError(
            f"the graph is too dense to perturb: a rate of {rate:g} adds {share_of(edges, rate):,} "
            f"edges, and only {room:,} pairs are unlinked. Keep the rate at or below "
            f"{math.floor(100 * room / edges) / 100:g}, or set noise.kind=drop."
        )
