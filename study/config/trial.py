"""The settings of one trial. Each model extends them."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.keys import AnyCase, Count, Positive, Section, Settings, flatten
from edgenoise.study.config.noise import Noise, unread_keys

MAX_SEEDS = 1_000
MAX_ITERATIONS = 1_000_000
SIGNAL_SETS = ("mnist", "digits")


class Data(Section):
    name: Annotated[
        Literal["cora", "citeseer", "pubmed", "citations", "mnist", "digits"] | None, AnyCase
    ] = Field(None, description="A named data set. `citations` and `digits` need no network.")
    edges: str | None = Field(None, description="The graph's file.")
    features: str | None = Field(None, description="Features of its nodes, or of its sources.")
    target_features: str | None = Field(
        None, description="Features of a two-sided graph's targets."
    )
    bipartite: bool | None = Field(
        None, description="Whether sources and targets are different kinds. Detected if unset."
    )
    directed: bool = Field(False, description="Whether a → b and b → a are different edges.")
    signals: str | None = Field(None, description="Readings: rows are samples, columns are nodes.")
    coordinates: str | None = Field(
        None, description="Sensors' positions, instead of `data.edges`."
    )
    distances: bool | None = Field(
        None,
        description="Whether the numbers in a graph of sensors are distances. Detected if unset.",
    )
    val_edges: str | None = Field(None, description="The validation edges, instead of random ones.")
    test_edges: str | None = Field(None, description="The test edges, instead of random ones.")
    val_negatives: str | None = Field(
        None, description="Non-edges for validation: a list of pairs, or an array (edges, k, 2)."
    )
    test_negatives: str | None = Field(None, description="The same for the test.")
    header: bool | None = Field(
        None, description="Whether the edge list starts with column names. Detected if unset."
    )
    source: str | None = Field(None, description="The column of one end: its name, or its number.")
    target: str | None = Field(None, description="The column of the other end.")
    weight: str | None = Field(None, description="The column of edge weights.")
    label: Literal[False] | str | None = Field(
        None, description="The column of yes and no that says which rows are edges. False: all are."
    )
    time: str | None = Field(None, description="A column of times. The latest edges are held out.")
    id: str | None = Field(None, description="The column of node ids in the feature table.")
    ignore: tuple[str, ...] = Field((), description="Columns of the feature table to leave out.")
    part: str | None = Field(None, description="The sheet or variable, in a file that has several.")

    HELD_OUT: ClassVar = ("val_edges", "test_edges", "val_negatives", "test_negatives")
    FILES: ClassVar = ("edges", "features", "target_features", "signals", "coordinates", *HELD_OUT)

    @field_validator("ignore", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str | int) else names

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.name is None) == ((self.edges or self.signals) is None):
            raise ValueError(
                "set either data.name (such as cora), or files: data.edges or data.signals."
            )
        if self.coordinates and (self.edges or not self.signals):
            raise ValueError("data.coordinates goes with data.signals, instead of data.edges.")
        if self.distances is not None and not (self.edges and self.signals):
            raise ValueError("data.distances goes with data.edges and data.signals. Remove it.")
        given = set(self.model_dump(exclude_defaults=True))
        clashes = {
            "name": given
            - {"name", *(() if self.has_signals else (*self.HELD_OUT, "label", "header"))},
            "signals": {
                "features",
                "target_features",
                "bipartite",
                "directed",
                "time",
                *self.HELD_OUT,
            },
            "time": {"val_edges", "test_edges"},
        }
        for key, others in clashes.items():
            if key in given and given & others:
                raise ValueError(
                    f"data.{min(given & others)} does not go with data.{key}. Remove one."
                )
        if self.bipartite and self.directed:
            raise ValueError("a two-sided graph's edges all run one way. Remove data.directed.")
        if (self.source is None) != (self.target is None):
            raise ValueError("set both data.source and data.target, or neither.")
        return self

    @property
    def title(self) -> str:
        return self.name or Path(str(self.edges or self.signals)).name

    @property
    def has_graph(self) -> bool:
        return any((self.name, self.edges, self.coordinates))

    @property
    def has_signals(self) -> bool:
        return self.signals is not None or self.name in SIGNAL_SETS


class Model(Section):
    name: str = Field("gae", description="The autoencoder. Data with signals gets graph_cae.")


class Training(Section):
    iterations: Count = Field(200, le=MAX_ITERATIONS, description="How long to train.")
    lr: Positive = Field(0.01, description="Adam's learning rate.")
    weight_decay: float = Field(0.0, ge=0, description="The L2 penalty that Adam adds.")
    eval_every: Count = Field(50, description="Iterations between evaluations.")
    select: Annotated[Literal["best", "last"], AnyCase] = Field(
        "best", description="Report each seed's best evaluation on validation, or its last."
    )
    patience: Count | None = Field(
        None, description="Stop a seed after this many evaluations without a new best."
    )
    metric: str = Field(description="The validation metric that decides.")

    # +1 if the metrics are scores, −1 if they are errors.
    SIGN: ClassVar = 1


class Split(Section):
    val: float = Field(0.05, gt=0, lt=1, description="The share held out for validation.")
    test: float = Field(0.1, gt=0, lt=1, description="The share held out for the test.")
    resample: bool = Field(False, description="Give each seed its own test set, as the paper does.")
    seed: int = Field(0, description="Chooses the sealed test set.")

    @model_validator(mode="after")
    def _leaves_training_data(self) -> Self:
        if self.val + self.test >= 1:
            raise ValueError("split.val and split.test leave nothing to train on. Lower them.")
        return self


class TrialConfig(Section):
    """One configuration with all its seeds."""

    data: Data
    model: Model
    noise: Noise
    train: Training
    split: Split
    seeds: tuple[int, ...] = Field(
        10,
        validate_default=True,
        description="N for the seeds 1 to N, a span such as 5..9, or a list.",
    )

    TASK: ClassVar[Literal["links", "signals", "gaps"]]

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_from_one(cls, seeds: Any) -> Any:
        if isinstance(seeds, str) and (ends := re.fullmatch(r"(\d+)\.\.(\d+)", seeds)):
            return range(int(ends[1]), int(ends[2]) + 1)[: MAX_SEEDS + 1]
        return range(1, min(seeds, MAX_SEEDS + 1) + 1) if isinstance(seeds, int) else seeds

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if not 1 <= len(set(seeds)) == len(seeds) <= MAX_SEEDS:
            raise ValueError(f"give a number from 1 to {MAX_SEEDS:,}, or a list without repeats.")
        return seeds

    @model_validator(mode="after")
    def _model_suits_data(self) -> Self:
        if self.TASK != "links" and not self.data.has_signals:
            raise ValueError(
                f"{self.model.name} needs signals. Set data.signals, or data.name=mnist."
            )
        if self.TASK == "links" and self.data.has_signals:
            raise ValueError(f"{self.model.name} reads no signals. Set model.name=graph_cae.")
        return self

    def settings(self) -> Settings:
        """The keys that this trial reads."""
        unread = unread_keys(self.noise.schedule)
        return {k: v for k, v in flatten(self.model_dump(mode="json")).items() if k not in unread}

    def changed(self, **sections: Any) -> Self:
        """A copy with other `seeds`, or with some keys of a section: `train={"lr": 0.1}`."""
        for name, keys in sections.items():
            if isinstance(keys, dict):
                sections[name] = getattr(self, name).model_copy(update=keys)
        return self.model_copy(update=sections)

    def for_graph(self, space: PairSpace) -> Self:
        """Fill in the defaults that depend on the graph."""
        return self
