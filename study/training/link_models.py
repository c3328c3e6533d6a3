"""From a configuration to its link model."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from edgenoise.models.autoencoders import AdversarialAutoencoder, Autoencoder, Discriminator
from edgenoise.models.encoders import Encoder, GcnEncoder
from edgenoise.models.gnae import NormalisedEncoder
from edgenoise.noise.draws import Draws
from edgenoise.study.config.links import ArgeConfig, ArvgeConfig, Gnae, LinkConfig
from edgenoise.study.data.dataset import Dataset


def input_features(dataset: Dataset, *, tfidf: bool) -> csr_array:
    """Without features each node is its own feature, so the first layer is an embedding table."""
    if dataset.features is None:
        return eye_array(dataset.nodes, dtype=np.float32, format="csr")
    if not tfidf:
        return dataset.features
    weighted = dataset.features.copy()
    holders = np.bincount(weighted.indices, minlength=weighted.shape[1])
    weighted.data *= (1 + np.log((1 + dataset.nodes) / (1 + holders)))[weighted.indices]
    lengths = np.sqrt(weighted.multiply(weighted).sum(1))
    weighted.data /= np.repeat(lengths, np.diff(weighted.indptr))
    return weighted


def build_encoder(config: LinkConfig, features: int, draws: Draws) -> Encoder:
    model = config.model
    if isinstance(model, Gnae):
        settings = model.model_dump(include={"hops", "scale", "dropout"})
        return NormalisedEncoder(features, model.latent, draws, **settings)
    return GcnEncoder(
        [features, *model.widths],
        draws,
        variational=model.name in ("vgae", "arvge"),
        dropout=model.dropout,
        hidden_noise=config.model.hidden_noise if isinstance(config, ArgeConfig) else 0.0,
    )


def build_autoencoder(config: LinkConfig, features: int, draws: Draws) -> Autoencoder:
    encoder = build_encoder(config, features, draws.fork("encoder"))
    if not isinstance(config, ArvgeConfig):
        return Autoencoder(encoder, config.train.lr, config.train.weight_decay)
    return AdversarialAutoencoder(
        encoder,
        Discriminator(config.model.latent, draws.fork("discriminator")),
        lr=config.train.lr,
        weight_decay=config.train.weight_decay,
        reconstruction_steps=config.train.reconstruction_steps,
        discriminator_lr=config.train.discriminator_lr,
        generator_lr=config.train.generator_lr,
    )
