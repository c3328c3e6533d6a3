"""What a task is, and what its trainer and its predictor do.

The process that runs a search never loads PyTorch, so a task imports it only when it trains.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

from edgenoise.models.ops.matrices import Array
from edgenoise.noise.rates import share_of
from edgenoise.noise.spaces import PairSpace
from edgenoise.study.config.trial import Data, Split, TrialConfig
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.errors import InputError
from edgenoise.study.tasks.metrics import Metrics, Outcomes

if TYPE_CHECKING:
    import pandas as pd
    import torch
    from matplotlib.figure import Figure
    from torch import Tensor

    from edgenoise.noise.draws import Draws

Config = TypeVar("Config", bound=TrialConfig)
Loaded = TypeVar("Loaded", bound=Dataset)

PROCESS_BYTES = 600 << 20  # Python with PyTorch loaded
TRAIN_FOR_GAPS = "Train one that is: edgenoise run gaps data.signals=FILE"


class Footprint(NamedTuple):
    """In bytes."""

    shared: int  # the data
    held: int  # for each seed, throughout: weights, optimiser state and its graph
    working: int  # for each seed, while it is in the batch that is being trained

    def total(self, seeds: int, together: int = 1) -> int:
        return PROCESS_BYTES + self.shared + seeds * self.held + together * self.working


class SeedResult(NamedTuple):
    """One seed's evaluation. Its loss is NaN if it has diverged."""

    loss: float
    val: Outcomes
    test: Outcomes
    export: Callable[[], dict[str, Array]]  # a copy of the model that scored them


class Hardware(NamedTuple):
    device: torch.device
    compiles: bool = True  # kernels by Numba or Triton, in place of plain PyTorch
    captures: bool = False  # steps as CUDA graphs


class Trainer(Protocol):
    """Trains several seeds side by side, each with its own weights and optimiser state."""

    def advance(self, first_iteration: int, rates: Array) -> None:
        """Train one iteration for each row of noise `rates` (iterations, seeds)."""

    def evaluate(self, iteration: int, rates: Array) -> list[SeedResult]:
        """Score the clean graph. The loss is that of `iteration`'s graph at `rates` (seeds,)."""

    def state_dict(self) -> dict[str, Tensor]:
        """All that changes in training. Randomness is keyed, so there is no generator to save."""

    def load_state_dict(self, state: dict[str, Tensor]) -> None: ...


class SavedModel(NamedTuple):
    config: TrialConfig
    graph: Dataset
    arrays: dict[str, Array]


class Query(NamedTuple):
    """The arguments of `predict`."""

    top: int | None = None
    per_node: int | None = None
    pairs: Any = None
    nodes: Any = None
    explain: bool = False
    edges: Any = None
    features: Any = None
    side: str = "sources"


class Predictor(Protocol):
    """The verbs that use a saved model. One that does not apply raises an `InputError`."""

    def predict(self, query: Query) -> pd.DataFrame: ...

    def embed(self, signals: Any) -> pd.DataFrame: ...

    def reconstruct(self, signals: Any) -> Any: ...

    def impute(self, signals: Any) -> pd.DataFrame:
        raise InputError(f"this model was not trained to fill gaps. {TRAIN_FOR_GAPS}")

    def faults(self, signals: Any, top: int | None, *, sensors: bool) -> pd.DataFrame:
        raise InputError(f"this model was not trained to find faults. {TRAIN_FOR_GAPS}")


class Task(ABC, Generic[Config, Loaded]):
    """One data set, with what is worked out from it once for all its trials."""

    DATA: ClassVar[type[Dataset]]
    COSTLY: ClassVar[tuple[str, ...]] = ()  # metrics that take too long for every evaluation
    REFITS: ClassVar = False  # whether a winner is trained again, on the held-out items too

    def __init__(self, data: Loaded, encoders: Mapping[str, Any]) -> None:
        """`encoders` are the user's own, by the name that `model.encoder` holds."""
        self.data, self.encoders = data, encoders

    @staticmethod
    @abstractmethod
    def load(data: Data, objects: Mapping[str, Any]) -> Loaded: ...

    @abstractmethod
    def check(self, config: Config) -> None:
        """Refuse, from counts alone, a configuration that cannot run on this data."""

    @classmethod
    def probe(cls, uses: Sequence[tuple[Config, Self]], keys: set[str]) -> dict[str, list[str]]:
        """Try any code of the user's, and return digests of it by name. `keys` were asked for."""
        return {}

    @abstractmethod
    def footprint(self, config: Config) -> Footprint: ...

    def prepare(self, config: Config) -> None:
        """Work out what all workers need, before the task is sent to them."""

    def model_sizes(self, config: Config) -> dict[str, Any]:
        """What a user should know about this model on this data, as JSON values."""
        return {}

    @abstractmethod
    def trainer(
        self, config: Config, seeds: Sequence[int], hardware: Hardware, *, refit: bool = False
    ) -> Trainer: ...

    @abstractmethod
    def metrics(self, outcomes: Outcomes) -> Metrics: ...

    @abstractmethod
    def baselines(self, config: Config, seed: int, *, costly: bool) -> dict[str, Outcomes]:
        """Each simple rival's test outcomes on this seed's split, with or without `COSTLY`'s."""

    def costly_outcomes(self, config: Config, seed: int, model: Mapping[str, Array]) -> Outcomes:
        """The test outcomes behind the `COSTLY` metrics, for a model that a trainer exported."""
        return {}

    def for_use(
        self, config: Config, model: dict[str, Array], refitted: Mapping[str, Array]
    ) -> dict[str, Array]:
        """The arrays to save, from the first seed's and from those of any refit."""
        return model | dict(refitted)

    @abstractmethod
    def split_notes(self, config: Config) -> list[str]:
        """Sentences on what is held out."""

    @staticmethod
    @abstractmethod
    def predictor(saved: SavedModel) -> Predictor: ...

    def illustrations(self, saved: SavedModel) -> Iterable[tuple[str, Figure | pd.DataFrame]]:
        """Titled pictures or tables of the model at work on the user's data."""
        return ()


def check_can_resample(config: TrialConfig, *, has_own_test: bool) -> None:
    if config.split.resample and has_own_test:
        raise InputError(
            "this data fixes the test set, so it cannot be resampled. Remove split.resample."
        )


def check_room_for_noise(config: TrialConfig, space: PairSpace, edges: int) -> None:
    rate, room = max(config.noise.limits or (0,)), space.count - edges
    if config.noise.kind != "drop" and share_of(edges, rate) > room:
        raise InputError(
            f"the graph is too dense to perturb: a rate of {rate:g} adds {share_of(edges, rate):,} "
            f"edges, and only {room:,} pairs are unlinked. Keep the rate at or below "
            f"{math.floor(100 * room / edges) / 100:g}, or set noise.kind=drop."
        )


def split_draws(split: Split, seed: int) -> tuple[Draws, Draws]:
    """For validation, and for the test, which is sealed for all seeds unless it is resampled."""
    from edgenoise.noise.draws import Draws

    own = Draws.seeded([seed]).fork("split")
    sealed = own if split.resample else Draws.seeded([split.seed]).fork("sealed")
    return own.fork("val"), sealed.fork("test")
