"""The noise settings that every model shares."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from edgenoise.noise.rates import Kind
from edgenoise.study.config.keys import AnyCase, Fraction, Section, Settings


class Noise(Section):
    rate: Fraction = Field(0.2, description="The share of edges perturbed in each iteration.")
    schedule: Literal["constant"] = Field("constant", description="How the rate changes.")
    kind: Annotated[Kind, AnyCase] = Field(
        "swap", description="Remove edges and add as many non-edges, only remove, or only add."
    )

    # What the control of a search sets.
    OFF: ClassVar[Settings] = {"noise.rate": 0.0}

    @property
    def lowest_rate(self) -> float:
        return self.rate

    @property
    def highest_rate(self) -> float:
        return self.rate
