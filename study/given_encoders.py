"""Trying PyG's convolutions and the user's own encoders on a tiny graph, before a study starts."""

import hashlib
import inspect
from collections.abc import Sequence

import torch

from edgenoise.models.features import features_on
from edgenoise.models.sparse import Adjacency
from edgenoise.noise.draws import Draws
from edgenoise.noise.pairs import pack
from edgenoise.study.config.encoders import is_own
from edgenoise.study.config.links import Gcn
from edgenoise.study.data.dataset import Dataset, feature_matrix, numbered
from edgenoise.study.errors import InputError
from edgenoise.study.training.links.building import OPTIONAL_ARGUMENTS, OwnEncoders, build_encoder
from edgenoise.study.training.links.inputs import input_features

EDGES = torch.tensor([[1, 2, 2, 3, 4], [0, 0, 1, 2, 3]])
NODES = 6


def tried(model: Gcn, dataset: Dataset, own: OwnEncoders) -> str:
    """A digest of what the encoder computes, so that edited code does not resume an old study."""
    name = f"model.encoder={model.encoder}"
    if is_own(model.encoder) and model.encoder not in own:
        raise InputError(f"{name} is your own code. Pass it from Python again.")
    if isinstance(own.get(model.encoder), torch.nn.Module):
        raise InputError(f"{name} is built already. Pass its class, so that each seed builds one.")
    draws, graph = Draws.seeded([0]), Adjacency(pack(*EDGES)[None], NODES)
    tiny = _tiny(dataset, draws)
    features = features_on("cpu", input_features(tiny, tfidf=False), seeds=1)
    try:
        output = build_encoder(model, tiny, draws, own).outputs(features, graph, draws)[0].detach()
    except InputError:
        raise
    except Exception as error:
        usage = "be built from in_channels and out_channels, and called with x and edge_index"
        raise InputError(f"{name} cannot {usage}. {type(error).__name__}: {error}") from error
    if output.shape != (wanted := (NODES, model.latent * (1 + model.is_variational))):
        raise InputError(f"{name} gives shape {tuple(output.shape)} where {wanted} is due.")
    # Few digits, which another processor's rounding will rarely change.
    moments = " ".join(f"{total:.3g}" for total in output.square().sum(1).tolist())
    return hashlib.sha256(moments.encode()).hexdigest()[:16]


def check_keys_are_read(
    keys: set[str], uses: Sequence[tuple[Gcn, Dataset]], own: OwnEncoders
) -> None:
    """Where all encoders are the user's, a key that none of them takes would mislead."""
    if all(is_own(model.encoder) for model, _ in uses):
        taken = {name for build in own.values() for name in inspect.signature(build).parameters}
        if any(dataset.features is None for _, dataset in uses):
            taken.add("hidden_channels")  # it is the width of the nodes' embeddings
        for argument, key in OPTIONAL_ARGUMENTS.items():
            if f"model.{key}" in keys and argument not in taken:
                raise InputError(
                    f"model.{key} has no effect: your encoder takes no {argument}. Remove the key."
                )


def _tiny(dataset: Dataset, draws: Draws) -> Dataset:
    if dataset.features is None:
        return Dataset(numbered(NODES), EDGES.numpy())
    values = draws.uniform(NODES, dataset.features.shape[1])[0].numpy()
    return Dataset(numbered(NODES), EDGES.numpy(), feature_matrix(values))
