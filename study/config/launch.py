"""The settings of a whole study: how to search, where to run, and where to log."""

from typing import Annotated, Literal

from pydantic import Field

from edgenoise.study.config.keys import AnyCase, Count, Section
from edgenoise.study.config.space import MAX_TRIALS
from edgenoise.study.config.trial import MAX_SEEDS

DEFAULT_TRIALS = 40


class Search(Section):
    sampler: Annotated[Literal["tpe", "random", "grid"], AnyCase] = Field(
        "tpe", description="How configurations are proposed."
    )
    scheduler: Annotated[Literal["none", "asha", "pbt", "pb2"], AnyCase] = Field(
        "none", description="`asha` stops poor trials early. `pbt` and `pb2` evolve the rate."
    )
    trials: int | None = Field(
        None,
        ge=1,
        le=MAX_TRIALS,
        description=f"Trials in each cell, controls included: {DEFAULT_TRIALS}, or a whole grid.",
    )
    minutes: float | None = Field(
        None, gt=0, description="A budget for the whole command, confirmation and refit included."
    )
    confirm: int = Field(
        10, ge=0, le=MAX_SEEDS, description="Fresh seeds for the winner and control. 0 skips this."
    )
    refit: bool = Field(True, description="End by training a link model's winner on all edges.")
    seed: int = Field(0, ge=0, description="The sampler's seed.")
    grace: Count | None = Field(
        None,
        description="Iterations before ASHA may stop a trial. Unset: a quarter of the first's.",
    )
    reduction: int = Field(3, ge=2, description="ASHA keeps one trial in this many at each rung.")
    interval: Count | None = Field(
        None, description="Iterations between generations of PBT and PB2. A tenth of all if unset."
    )

    @property
    def evolves(self) -> bool:
        return self.scheduler in ("pbt", "pb2")


class Resources(Section):
    device: Annotated[Literal["auto", "cpu", "cuda"], AnyCase] = Field(
        "auto", description="`auto` takes a GPU if there is one."
    )
    cpus: Count | None = Field(
        None, description="Threads for each trial. `OMP_NUM_THREADS` if set, else 1 under Ray."
    )
    gpus: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The share of a GPU for each trial. If unset, it follows from its size.",
    )
    fused: bool | None = Field(
        None,
        description="Unset, link models use compiled kernels. `true` adds CUDA graphs on a GPU, "
        "and `false` is plain PyTorch.",
    )
    concurrency: Count | None = Field(None, description="Trials at once. As many as fit if unset.")
    checkpoint_seconds: float = Field(
        30.0, ge=0, description="A running trial is saved at the first evaluation after this long."
    )


class Wandb(Section):
    project: str = Field(
        "edgenoise", pattern=r"^[^/\\#?%:]{1,128}$", description="The W&B project."
    )
    entity: str | None = Field(None, description="The W&B user or team.")
    upload: bool = Field(False, description="Also send `model/`: the graph, its ids and weights.")
    mode: Annotated[Literal["online", "offline", "disabled"] | None, AnyCase] = Field(
        None, description="If unset: `WANDB_MODE`, else online when logged in, else offline."
    )
