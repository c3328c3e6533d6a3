"""The settings of the link predictors. Each model's defaults are those of its original recipe."""

import ast
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, ValidationInfo, field_validator, model_validator

from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.keys import AnyCase, Count, Positive, Settings
from edgenoise.study.config.noise import FROM_PYTHON, Noise
from edgenoise.study.config.trial import Model, Split, Training, TrialConfig

DENSE_LOSS_MAX_NODES = 10_000
PairMetric = Literal["auc", "ap", "mrr", "hits@10", "hits@50", "hits@100"]
SuggestionMetric = Literal["recall@10", "recall@20", "ndcg@20", "precision"]
SUGGESTION_METRICS = get_args(SuggestionMetric)
BUILT_IN_ENCODER = "gcn"


def is_own(encoder: str) -> bool:
    return encoder.startswith(FROM_PYTHON)


def convolution_of(encoder: str) -> tuple[str, dict[str, Any]]:
    """The name and options in `SAGEConv` or `GATConv(heads=4)`. Nothing in the text is run."""
    try:
        match ast.parse(encoder.strip(), mode="eval").body:
            case ast.Name(name):
                return name, {}
            case ast.Call(ast.Name(name), [], options) if all(option.arg for option in options):
                return name, {str(option.arg): ast.literal_eval(option.value) for option in options}
    except (SyntaxError, ValueError):
        pass
    raise ValueError(
        "name a PyG convolution with Python literals as options, as in SAGEConv(aggr='max'). "
        "In a list, put quotes around one that holds a comma."
    )


def encoder_named(encoder: str) -> str:
    if encoder.lower() == BUILT_IN_ENCODER:
        return BUILT_IN_ENCODER
    if not is_own(encoder):
        convolution_of(encoder)
    return encoder


class LinkNoise(Noise):
    target: Annotated[Literal["noisy", "clean", "both", "removed"], AnyCase] = Field(
        "noisy",
        description="Reconstruct the noisy graph, the clean one, the edges of both, or the removed "
        "edges.",
    )

    OFF: ClassVar[Settings] = Noise.OFF | {"noise.target": "clean"}

    @model_validator(mode="after")
    def _target_has_edges(self) -> Self:
        if self.target == "removed" and self.kind == "add":
            raise ValueError("target=removed needs removed edges. Set noise.kind to swap or drop.")
        lowest, highest = self.limits or (None, None)
        if self.target == "removed" and lowest == 0:
            key = "rate" if self.schedule == "constant" else "start, noise.rate and noise.knots"
            raise ValueError(f"target=removed needs removed edges. Keep noise.{key} above 0.")
        if (self.target, self.kind, highest) == ("noisy", "drop", 1):
            raise ValueError("kind=drop at rate 1 leaves no edge to learn. Lower noise.rate.")
        return self


class LinkSettings(Model):
    latent: Count = Field(16, description="The size of the code.")
    dropout: float = Field(0.0, ge=0, lt=1, description="Dropout on each layer's input.")
    tfidf: bool = Field(False, description="Weight each feature by how rare it is among the nodes.")
    structure: bool = Field(False, description="Join a ranker that reads the paths between a pair.")
    similarity: bool = Field(False, description="Join that ranker, and let it read features too.")
    ranker_noise: float = Field(
        0.1, gt=0, le=0.9, description="The share of edges dropped for the ranker to find."
    )
    decoder: Annotated[Literal["dot", "mlp"], AnyCase] = Field(
        "dot", description="The inner product of two codes, alone or plus an MLP."
    )

    @property
    def has_ranker(self) -> bool:
        return self.structure or self.similarity

    @property
    def widths(self) -> list[int]:
        """Of each layer's output."""
        return [self.latent]


class Gnae(LinkSettings):
    latent: Count = 128
    hops: Count = Field(1, le=100, description="Propagation steps. Several get learned weights.")
    scale: Positive = Field(1.8, description="The length of each node's projected features.")
    spherical: bool = Field(False, description="Give all codes one learned length.")


class Gcn(LinkSettings):
    hidden: Count = Field(32, description="The width of each hidden layer.")
    layers: Count = Field(2, le=100, description="The number of graph convolutions.")
    encoder: str = Field(
        BUILT_IN_ENCODER, description="`gcn`, a PyG convolution such as `SAGEConv`, or your own."
    )

    _named = field_validator("encoder")(encoder_named)

    @property
    def is_variational(self) -> bool:
        return self.name in ("vgae", "arvge")

    @property
    def widths(self) -> list[int]:
        return [*[self.hidden] * (self.layers - 1), self.latent]


class AdversarialGcn(Gcn):
    latent: Count = 32


class NoisyGcn(AdversarialGcn):
    hidden_noise: float = Field(
        0.1, ge=0, description="The deviation of the Gaussian noise on hidden layers."
    )


class LinkTraining(Training):
    metric: Annotated[Literal[PairMetric, SuggestionMetric], AnyCase] = Field(
        "auc", description="The validation metric that decides."
    )
    loss: Annotated[Literal["dense", "sampled"] | None, AnyCase] = Field(
        None,
        description="For links, all pairs or a sample. Unset, it is dense with the `dot` decoder "
        f"on up to {DENSE_LOSS_MAX_NODES:,} nodes of an undirected graph.",
    )


class GnaeTraining(LinkTraining):
    lr: Positive = 5e-3
    loss: Annotated[Literal["dense", "sampled"] | None, AnyCase] = "sampled"


class AdversarialTraining(LinkTraining):
    lr: Positive = 5e-4
    reconstruction_steps: Count = Field(5, description="Reconstruction steps in one iteration.")
    discriminator_lr: Positive = Field(1e-3, description="The discriminator's learning rate.")
    generator_lr: Positive = Field(1e-3, description="The generator step's learning rate.")


class LinkSplit(Split):
    protocol: Annotated[Literal["linked", "paper"] | None, AnyCase] = Field(
        None,
        description="`linked` scores only pairs whose ends both keep a training edge, and `paper` "
        "all. Unset, it is `paper` for `data.name` and `linked` for your own graph.",
    )
    ranked_nodes: Count | None = Field(
        None, description="How many nodes' suggestions are judged. Unset, all of a small graph's."
    )


class LinkConfig(TrialConfig):
    model: LinkSettings
    noise: LinkNoise
    train: LinkTraining
    split: LinkSplit

    TASK: ClassVar = "links"

    @field_validator("split")
    @classmethod
    def _protocol_follows_data(cls, split: LinkSplit, known: ValidationInfo) -> LinkSplit:
        default = "paper" if "data" in known.data and known.data["data"].name else "linked"
        return split.model_copy(update={"protocol": split.protocol or default})

    @model_validator(mode="after")
    def _decoder_suits_loss(self) -> Self:
        if (self.model.decoder, self.train.loss) == ("mlp", "dense"):
            raise ValueError("model.decoder=mlp cannot score all pairs. Set train.loss=sampled.")
        return self

    def for_graph(self, space: PairSpace) -> Self:
        is_small = space.nodes <= DENSE_LOSS_MAX_NODES and not space.has_sides
        can_be_dense = is_small and self.model.decoder == "dot"
        loss = self.train.loss or ("dense" if can_be_dense else "sampled")
        return self.changed(train={"loss": loss})


class GnaeConfig(LinkConfig):
    model: Gnae
    train: GnaeTraining


class GaeConfig(LinkConfig):
    model: Gcn


class ArvgeConfig(GaeConfig):
    model: AdversarialGcn
    train: AdversarialTraining


class ArgeConfig(ArvgeConfig):
    model: NoisyGcn
