"""From a configuration to its link model."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import torch
from torch import nn

from edgenoise.models.links.autoencoders import AdversarialAutoencoder, Autoencoder, Discriminator
from edgenoise.models.links.decoders import InnerProduct, MlpDecoder
from edgenoise.models.links.encoders import Encoder, FixedEncoder, GcnEncoder, NormalisedEncoder
from edgenoise.models.links.graph import Graph, NodeFeatures
from edgenoise.models.links.model import LinkModel
from edgenoise.models.links.module_encoder import ModuleEncoder
from edgenoise.models.ops.matrices import Array, named_under
from edgenoise.noise.draws import Draws
from edgenoise.study.config.keys import unknown_name
from edgenoise.study.config.links import (
    BUILT_IN_ENCODER,
    ArvgeConfig,
    Gcn,
    Gnae,
    LinkConfig,
    LinkSettings,
    convolution_of,
    is_own,
)

if TYPE_CHECKING:  # without a ranker, predicting never loads Numba
    from edgenoise.models.links.ranker import Ranker


OwnEncoders = Mapping[str, Callable[..., nn.Module]]  # by the name that `model.encoder` holds

# What a user's encoder is given if it has an argument of that name. The names are PyG's.
OPTIONAL_ARGUMENTS = {"hidden_channels": "hidden", "num_layers": "layers", "dropout": "dropout"}


def build_autoencoder(
    config: LinkConfig, features: NodeFeatures, draws: Draws, own: OwnEncoders
) -> Autoencoder:
    encoder = build_encoder(config.model, features, draws.fork("encoder"), own)
    decoder = build_decoder(config.model, draws.fork("decoder"))
    if not isinstance(config, ArvgeConfig):
        return Autoencoder(encoder, decoder, config.train.lr, config.train.weight_decay)
    return AdversarialAutoencoder(
        encoder,
        decoder,
        Discriminator(config.model.latent, draws.fork("discriminator")),
        lr=config.train.lr,
        weight_decay=config.train.weight_decay,
        reconstruction_steps=config.train.reconstruction_steps,
        discriminator_lr=config.train.discriminator_lr,
        generator_lr=config.train.generator_lr,
    )


def saved_link_model(
    settings: LinkSettings,
    features: NodeFeatures,
    arrays: Mapping[str, Array],
    own: OwnEncoders | None = None,
    ranker: Ranker | None = None,
) -> LinkModel:
    """Without `own`, a saved embedding stands in for its encoder. `ranker` is one at hand."""
    draws = Draws.seeded([0])
    if "embedding" in arrays and own is None:
        encoder: Encoder = FixedEncoder(*arrays["embedding"].shape)
    else:
        encoder = build_encoder(settings, features, draws, own or {})
    if (weights := named_under("ranker.", arrays)) and ranker is None:
        ranker = _new_ranker(settings, features, 0)
        ranker.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()})
    decoder = build_decoder(settings, draws)
    return LinkModel(encoder, decoder, settings.tfidf, ranker=ranker).loaded(arrays)


def fitted_ranker(settings: LinkSettings, graph: Graph, seed: int) -> Ranker:
    return _new_ranker(settings, graph.features, seed).fit(graph, settings.ranker_noise)


def _new_ranker(settings: LinkSettings, features: NodeFeatures, seed: int) -> Ranker:
    from edgenoise.models.links.ranker import Ranker

    draws = Draws.seeded([seed]).fork("ranker")
    return Ranker(features.space, draws, with_features=settings.similarity and features.are_given)


def build_decoder(model: LinkSettings, draws: Draws) -> InnerProduct:
    return MlpDecoder(model.latent, draws) if model.decoder == "mlp" else InnerProduct()


def build_encoder(
    model: LinkSettings, features: NodeFeatures, draws: Draws, own: OwnEncoders
) -> Encoder:
    inputs = features.plain.shape[1]
    if isinstance(model, Gnae):
        settings = model.model_dump(include={"hops", "scale", "dropout", "spherical"})
        return NormalisedEncoder(inputs, model.latent, draws, **settings)
    assert isinstance(model, Gcn)
    if model.encoder == BUILT_IN_ENCODER:
        return GcnEncoder(
            [inputs, *model.widths],
            draws,
            variational=model.is_variational,
            dropout=model.dropout,
            hidden_noise=getattr(model, "hidden_noise", 0.0),
        )
    takes_features = is_own(model.encoder) and features.are_given
    return ModuleEncoder(
        lambda width: build_module(model, width, own),
        inputs,
        draws,
        projection=None if takes_features else model.hidden,
        variational=model.is_variational,
        dropout=0.0 if is_own(model.encoder) else model.dropout,
    )


def build_module(model: Gcn, inputs: int, own: OwnEncoders) -> nn.Module:
    """For a variational model it gives μ and log σ side by side."""
    outputs = model.latent * (1 + model.is_variational)
    if is_own(model.encoder):
        takes = inspect.signature(build := own[model.encoder]).parameters
        given = {name: getattr(model, key) for name, key in OPTIONAL_ARGUMENTS.items()}
        fixed = getattr(build, "keywords", {})  # a partial's own choices stand
        optional = {k: v for k, v in given.items() if k in takes and k not in fixed}
        return build(in_channels=inputs, out_channels=outputs, **optional)
    from edgenoise.models.links.pyg_layers import (
        CONVOLUTIONS,
        ConvolutionStack,  # PyG takes seconds
    )

    name, options = convolution_of(model.encoder)
    names = {known.lower(): known for known in CONVOLUTIONS}
    if name.lower() not in names:
        raise unknown_name("convolution", name, CONVOLUTIONS, " in model.encoder")
    return ConvolutionStack(
        names[name.lower()],
        options,
        [inputs, *model.widths[:-1], outputs],
        dropout=model.dropout,
        hidden_noise=getattr(model, "hidden_noise", 0.0),
    )
