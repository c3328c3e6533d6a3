"""Trying PyG's convolutions and the user's own encoders on a tiny graph, before a study starts."""

import hashlib
import inspect
import itertools
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from edgenoise.models.links.features import features_on
from edgenoise.models.links.graph import NodeFeatures
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import pack
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.links import BUILT_IN_ENCODER, Gcn, LinkSettings, is_own
from edgenoise.study.data.dataset import LinkData, feature_matrix
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.links.building import OPTIONAL_ARGUMENTS, OwnEncoders, build_encoder

EDGES = torch.tensor([[1, 2, 2, 3, 4], [0, 0, 1, 2, 3]])
OTHER_EDGES = torch.tensor([[5, 5, 4, 3], [0, 2, 1, 0]])
NODES = 6


def probe_encoders(
    uses: Sequence[tuple[LinkSettings, LinkData]], keys: set[str], own: OwnEncoders
) -> dict[str, list[str]]:
    """The digests of each of the user's own encoders, by name."""
    foreign = [
        (m, data) for m, data in uses if isinstance(m, Gcn) and m.encoder != BUILT_IN_ENCODER
    ]
    digests: dict[str, set[str]] = defaultdict(set)
    for model, dataset in foreign:
        digests[model.encoder].add(_digest(model, dataset, own))
    if len(foreign) == len(uses):
        _check_keys_are_read(keys, foreign, own)
    return {name: sorted(each) for name, each in digests.items() if is_own(name)}


def _digest(model: Gcn, dataset: LinkData, own: OwnEncoders) -> str:
    """A digest of what the encoder computes, so that edited code does not resume an old study."""
    name = f"model.encoder={model.encoder}"
    if is_own(model.encoder) and model.encoder not in own:
        raise InputError(f"{name} is your own code. Pass it from Python again.")
    if isinstance(own.get(model.encoder), torch.nn.Module):
        raise InputError(f"{name} is built already. Pass its class, so that each seed builds one.")
    try:
        fresh, after_another = (_behaviour(model, dataset, own, g) for g in ([], [OTHER_EDGES]))
    except InputError:
        raise
    except Exception as error:
        usage = "in_channels and out_channels" if is_own(model.encoder) else "the options given"
        raise InputError(
            f"{name} failed when built from {usage}, and called with the x and edge_index of "
            f"{NODES} nodes. {type(error).__name__}: {error}"
        ) from error
    if fresh != after_another:
        raise InputError(
            f"{name} remembers an earlier call. It would miss the noise, and show one seed the "
            "edges that are held out from another. Keep nothing of x or edge_index between calls."
        )
    return hashlib.sha256(fresh.encode()).hexdigest()[:16]


def _behaviour(model: Gcn, dataset: LinkData, own: OwnEncoders, earlier: list[Tensor]) -> str:
    """A new encoder's weights, outputs and gradients, once it has seen the `earlier` graphs."""
    draws = Draws.seeded([0])
    tiny = _tiny(dataset, draws)
    features = features_on("cpu", tiny.plain, seeds=1)
    encoder = build_encoder(model, tiny, draws, own)
    *others, graph = (Adjacency(pack(*edges)[None], NODES) for edges in [*earlier, EDGES])
    with torch.no_grad():
        for other, mode in itertools.product(others, (draws, None)):
            encoder.outputs(features, other, mode)
        evaluated = encoder.outputs(features, graph, None)[0][0]
    if evaluated.shape != (wanted := (NODES, model.latent * (1 + model.is_variational))):
        raise InputError(
            f"model.encoder={model.encoder} gives shape {tuple(evaluated.shape)} where {wanted} "
            "is due."
        )
    slope = draws.fork("slope").uniform(*wanted)
    with torch.no_grad():
        trained, backward = encoder.outputs(features, graph, draws)
        norms = [each.norm().item() for each in backward(slope.clone())]
    parts = [torch.tensor(norms), *((each * slope[0]).sum(1) for each in (evaluated, trained[0]))]
    shapes = {key: tuple(tensor.shape) for key, tensor in encoder.state_dict().items()}
    return f"{shapes} {list(map(_rounded, parts))}"


def _rounded(values: Tensor) -> str:
    """To few digits, which another processor's rounding will rarely change."""
    floor = 1e-4 * values.abs().max().item()
    return " ".join(f"{value:.3g}" if abs(value) > floor else "0" for value in values.tolist())


def _check_keys_are_read(
    keys: set[str], uses: Sequence[tuple[Gcn, LinkData]], own: OwnEncoders
) -> None:
    """Where all encoders are the user's, a key that none of them takes would mislead."""
    if all(is_own(model.encoder) for model, _ in uses):
        taken = {name for m, _ in uses for name in inspect.signature(own[m.encoder]).parameters}
        if any(dataset.features is None for _, dataset in uses):
            taken.add("hidden_channels")  # it is the width of the nodes' embeddings
        for argument, key in OPTIONAL_ARGUMENTS.items():
            if f"model.{key}" in keys and argument not in taken:
                raise InputError(
                    f"model.{key} has no effect: your encoder takes no {argument}. Remove the key."
                )


def _tiny(dataset: LinkData, draws: Draws) -> NodeFeatures:
    if dataset.features is None:
        return NodeFeatures(None, PairSpace(NODES))
    values = draws.uniform(NODES, dataset.features.shape[1])[0].numpy()
    return NodeFeatures(feature_matrix(values), PairSpace(NODES))
