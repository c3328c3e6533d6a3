"""Whether a link model can run on its graph, and in how much memory. Free of PyTorch."""

import math

import numpy as np

from edgenoise.models.ops.matrices import Array
from edgenoise.noise.rates import share_of
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.links import BUILT_IN_ENCODER, SUGGESTION_METRICS, LinkConfig, is_own
from edgenoise.study.config.trial import Split
from edgenoise.study.data.dataset import POOL, TEST, VAL, LinkData
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.task import Footprint, check_can_resample, check_room_for_noise

ALL_RANKED_UP_TO = 7000  # nodes


def check_links(config: LinkConfig, dataset: LinkData) -> None:
    has_test_edges = dataset.roles is not None and bool((dataset.roles == TEST).any())
    check_can_resample(config, has_own_test=has_test_edges or dataset.times is not None)
    if config.train.loss == "dense" and dataset.space.has_sides:
        raise InputError(
            "train.loss=dense sums over all pairs of an undirected graph, and this one has sources "
            "and targets. Set train.loss=sampled."
        )
    edges, split, noise = dataset.edge_count, config.split, config.noise
    val, test = held_out_edges(dataset, split)
    if min(val, test) == 0:
        raise InputError(
            f"the graph is too small to split: it has {edges:,} edges, and holding out one for "
            f"validation and one for the test takes {math.ceil(1 / min(split.val, split.test))}. "
            "Raise split.val and split.test, or use a larger graph."
        )
    non_edges = dataset.space.count - edges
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
    check_room_for_noise(config, dataset.space, training)
    given = (dataset.val_negatives, dataset.test_negatives)
    negatives = min(
        n if own is None else own.shape[-2] for n, own in zip((val, test), given, strict=True)
    )
    if (metric := config.train.metric).startswith("hits@") and int(metric[5:]) > negatives:
        raise InputError(
            f"train.metric={metric} would always be 1: an edge is ranked against only "
            f"{negatives:,} non-edges. Choose another metric, or hold out more edges."
        )
    lowest = min(noise.limits or (1,))
    if noise.target == "removed" and share_of(training, lowest) == 0:
        raise InputError(
            f"noise.target=removed needs removed edges, but a rate of {lowest:g} "
            f"removes none of the {training:,} training edges. Raise noise.rate."
        )


def link_footprint(config: LinkConfig, dataset: LinkData) -> Footprint:
    nodes, features, widths = dataset.space.vertices, dataset.features, config.model.widths
    inputs, values = (nodes, nodes) if features is None else (features.shape[1], features.nnz)
    entries = 2 * dataset.edge_count + nodes
    weights = 4 * sum(a * b for a, b in zip([inputs, *widths], widths, strict=False))
    encoder = getattr(config.model, "encoder", BUILT_IN_ENCODER)
    densified = 4 * nodes * inputs * (is_own(encoder) and features is not None)
    # PyG's layers hold a vector for each edge.
    by_edge = sum(widths) * (encoder != BUILT_IN_ENCODER)
    by_node = sum(widths) + widths[-1] * getattr(config.model, "hops", 1)
    shortlists = 20_000 * ranked_nodes(config, dataset.space) * config.model.has_ranker
    return Footprint(
        shared=16 * (entries + values) + 100 * nodes,
        held=4 * weights + 40 * (entries + values) + densified + shortlists,
        working=4 * weights + (128 + 24 * by_edge) * entries + 16 * nodes * by_node,
    )


def edge_roles(dataset: LinkData, split: Split) -> Array:
    """By time, edges of one moment stay together, on the later side."""
    if dataset.times is None:
        return np.full(dataset.edge_count, POOL) if dataset.roles is None else dataset.roles
    val, test = (share_of(dataset.edge_count, share) for share in (split.val, split.test))
    latest_first = np.append(np.inf, np.sort(dataset.times)[::-1])
    is_test = dataset.times >= latest_first[test]
    is_val = dataset.times >= latest_first[min(is_test.sum() + val, dataset.edge_count)]
    return np.where(is_test, TEST, np.where(is_val, VAL, POOL))


def held_out_edges(dataset: LinkData, split: Split) -> tuple[int, int]:
    """How many edges are for validation, and how many for the test."""
    _, val, test = np.bincount(edge_roles(dataset, split), minlength=3).tolist()
    total = dataset.edge_count
    return val or share_of(total, split.val), test or share_of(total, split.test)


def ranked_nodes(config: LinkConfig, space: PairSpace) -> int:
    """How many nodes' suggestions are judged. Fewer are where that decides nothing."""
    nodes = len(space.sources)
    if config.split.ranked_nodes:
        return min(config.split.ranked_nodes, nodes)
    decides = config.train.metric in SUGGESTION_METRICS
    if config.split.resample and not decides:  # each seed adds a test set of its own
        return min(nodes, 500)
    if nodes * len(space.targets) <= ALL_RANKED_UP_TO**2:
        return nodes
    least, pairs = (3000, 50_000_000) if decides else (200, 20_000_000)
    return min(max(least, pairs // space.vertices), nodes)
