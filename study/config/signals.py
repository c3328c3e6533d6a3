"""The settings of the Graph-CAE, whose defaults are the paper's, and of its masked form."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from edgenoise.study.config.keys import AnyCase, Count, Fraction, Positive
from edgenoise.study.config.trial import MAX_ITERATIONS, Model, Split, Training, TrialConfig


class Cae(Model):
    convolution: Annotated[Literal["spectral", "chebyshev"], AnyCase] = Field(
        "spectral", description="Filters in the Laplacian's eigenbasis, or polynomials of it."
    )
    tracked_weights: int = Field(
        10, ge=2, le=1000, description="A filter's parameters: spline knots, or Chebyshev terms."
    )
    filters1: Count = Field(10, description="Channels in the first block.")
    filters2: Count = Field(20, description="Channels in each later block.")
    units: Count = Field(1, le=100, description="Convolutions in a block.")
    levels: Count = Field(2, le=20, description="Blocks in the encoder, each followed by a pool.")
    coarsening: Annotated[
        Literal["aggregation", "ruge_stuben", "smoothed_aggregation"], AnyCase
    ] = Field("aggregation", description="The paper's weighted aggregation, or one of pyamg's.")
    coarsening_factor: float = Field(0.05, ge=0, lt=1, description="The paper's β, or pyamg's θ.")
    latent: Count | None = Field(None, description="Unset, a Graph-CAE's is its pooled map.")
    hidden: Count | None = Field(None, description="A dense layer on each side of the code.")
    leak: Fraction = Field(0.0, description="The activation's slope below zero. 0 is ReLU.")
    dropout: float = Field(0.2, ge=0, lt=1, description="Dropout on the last pooled map.")

    @property
    def channels(self) -> list[int]:
        return [self.filters1, *[self.filters2] * (self.levels - 1)]

    @model_validator(mode="after")
    def _hidden_surrounds_a_code(self) -> Self:
        if self.hidden and not self.latent:
            raise ValueError("model.hidden lies on each side of a code. Set model.latent too.")
        return self


class SignalTraining(Training):
    iterations: Count = Field(1000, le=MAX_ITERATIONS)
    lr: Positive = 1e-3
    eval_every: Count = 250
    metric: Annotated[Literal["charbonnier", "mse", "perturbed_mse"], AnyCase] = "charbonnier"
    loss: Annotated[Literal["charbonnier", "mse"], AnyCase] = Field(
        "charbonnier", description="For a Graph-CAE, the error that training lowers."
    )
    batch_size: Count = Field(256, description="A graph_cae's samples in one iteration.")
    lr_decay: bool = Field(False, description="Lower the learning rate to 0 along a cosine.")
    test_noise: Fraction = Field(
        0.2, description="The share of edges swapped in the graph that `perturbed_mse` is taken on."
    )

    SIGN: ClassVar = -1


class SampleSplit(Split):
    val: float = Field(0.1, gt=0, lt=1)
    shuffle: bool = Field(False, description="Hold out random samples, not the last ones.")

    @model_validator(mode="after")
    def _resampling_shuffles(self) -> Self:
        if self.resample and not self.shuffle:
            raise ValueError("split.resample draws samples at random. Set split.shuffle=true too.")
        return self


class CaeConfig(TrialConfig):
    model: Cae
    train: SignalTraining
    split: SampleSplit

    TASK: ClassVar = "signals"


class MaskedCae(Model):
    window: int = Field(
        48, ge=4, le=4096, multiple_of=4, description="The rows that a masked_cae sees at once."
    )
    hidden: Count = Field(48, le=1024, description="A masked_cae's channels.")
    layers: int = Field(3, ge=0, le=20, description="A masked_cae's convolutions of its code.")
    correlated: int = Field(
        20, ge=0, le=100, description="Also link each sensor to this many most correlated ones."
    )


class MaskedTraining(Training):
    iterations: Count = Field(5000, le=MAX_ITERATIONS)
    lr: Positive = 0.004
    eval_every: Count = 500
    metric: Annotated[Literal["gap_mae", "gap_mse"], AnyCase] = "gap_mae"
    batch_size: Count | None = Field(
        None, description="A masked_cae's windows in one iteration. Unset: about 7,000 readings."
    )
    lr_decay: bool = True
    hide: float = Field(0.4, gt=0, lt=1, description="The share of readings hidden in training.")

    SIGN: ClassVar = -1


class ReadingSplit(Split):
    test: float = Field(0.05, gt=0, lt=1)

    @model_validator(mode="after")
    def _is_sealed(self) -> Self:
        if self.resample:
            raise ValueError("all seeds of masked_cae share one split. Compare split.seed instead.")
        return self


class MaskedConfig(TrialConfig):
    model: MaskedCae
    train: MaskedTraining
    split: ReadingSplit

    TASK: ClassVar = "gaps"
