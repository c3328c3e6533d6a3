"""The noise settings that every model shares."""

import inspect
from functools import cache
from typing import Annotated, Any, ClassVar

from pydantic import Field, field_validator

from edgenoise.noise.rates import HIGHEST_RATE, LOWEST_RATE, Kind
from edgenoise.noise.schedules import SCHEDULES
from edgenoise.study.config.keys import AnyCase, Count, Fraction, Section, Settings, unknown_name

ADAPTIVE = "adaptive"
FROM_PYTHON = "python:"  # starts the name that stands for a user's function
SCHEDULE_FILE = ".csv"


class Noise(Section):
    rate: Fraction = Field(
        0.2, description="The share of edges perturbed in an iteration, or where a schedule leads."
    )
    schedule: str = Field(
        "constant", description=f"{', '.join(SCHEDULES)}, {ADAPTIVE}, or a schedule's CSV file."
    )
    start: Fraction = Field(0.0, description="The rate at which a schedule starts.")
    cycles: Count = Field(4, description="How often the cyclic schedule rises and falls.")
    knots: tuple[Fraction, ...] = Field(
        (0.0, 0.4, 0.4), min_length=2, description="The piecewise schedule's evenly spaced rates."
    )
    kind: Annotated[Kind, AnyCase] = Field(
        "swap", description="Remove edges and add as many non-edges, only remove, or only add."
    )

    # What the control of a search sets.
    OFF: ClassVar[Settings] = {"noise.rate": 0.0}

    @field_validator("schedule")
    @classmethod
    def _known(cls, schedule: str) -> str:
        return schedule_named(schedule)

    @property
    def schedule_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in settings_of(self.schedule)}

    @property
    def limits(self) -> tuple[float, float] | None:
        """The lowest and the highest rate. None for a table, which is checked once it is read."""
        if is_table(self.schedule):
            return None
        if self.schedule == ADAPTIVE:
            return LOWEST_RATE, HIGHEST_RATE
        read = self.schedule_settings
        rates = [*read.get("knots", ()), *(read[key] for key in ("start", "rate") if key in read)]
        return min(rates), max(rates)

    @property
    def is_on(self) -> bool:
        return self.limits != (0, 0)


def is_table(schedule: str) -> bool:
    """Whether the rates are handed to the trial ready-made, from a file or a function."""
    return schedule.startswith(FROM_PYTHON) or schedule.lower().endswith(SCHEDULE_FILE)


def schedule_named(schedule: str) -> str:
    if is_table(schedule):
        return schedule
    if schedule.lower() not in (*SCHEDULES, ADAPTIVE):
        raise unknown_name("schedule", schedule, (*SCHEDULES, ADAPTIVE), " in noise.schedule")
    return schedule.lower()


@cache
def settings_of(schedule: str) -> tuple[str, ...]:
    if schedule not in SCHEDULES:
        return ()
    return tuple(inspect.getfullargspec(SCHEDULES[schedule]).kwonlyargs)


SCHEDULE_KEYS = {f"noise.{name}" for schedule in SCHEDULES for name in settings_of(schedule)}


def unread_keys(schedule: str) -> set[str]:
    """The keys that only other schedules read."""
    return SCHEDULE_KEYS - {f"noise.{name}" for name in settings_of(schedule_named(schedule))}
