"""Which trials a study asks for: each cell's search, its control, and the confirmation.

It imports no large library, so that a search that cannot be run is refused at once.
"""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from edgenoise.study.config.keys import Settings
from edgenoise.study.config.launch import DEFAULT_TRIALS, Search
from edgenoise.study.config.resolve import resolve
from edgenoise.study.config.space import MAX_TRIALS, Space
from edgenoise.study.config.study import Cell, Study
from edgenoise.study.errors import InputError


class Slot(NamedTuple):
    is_control: bool
    params: Settings | None = None  # None where a sampler proposes them


class Agenda:
    """Valid once built."""

    def __init__(self, study: Study) -> None:
        self.controls = [_control_space(cell) for cell in study.cells]
        cells = list(zip(study.cells, self.controls, strict=True))
        self.slots = [_slots(study.search, *each) for each in cells]
        # Seeds that no search saw, the same in every cell so that cells compare in pairs.
        first = max(max(cell.base.seeds) for cell in study.cells) + 1
        self.confirmation_seeds = [*range(first, first + study.search.confirm * bool(study.space))]
        for (cell, control), slots in zip(cells, self.slots, strict=True):
            if study.search.evolves:
                _check_population(study, cell, members=len(slots) - 1)
            if control and all(slot.is_control for slot in slots):
                raise InputError("search.trials leaves room only for the control. Raise it.")
            if control:
                for params in control.corners():
                    resolve(control.fixed | params)


def _control_space(cell: Cell) -> Space | None:
    """The same search without noise, if this cell searches and has noise to switch off."""
    if not cell.space.dimensions or not any(config.noise.is_on for config in cell.corners):
        return None
    # A key that depends on a noise key is tuned for the control in any case.
    others = {
        key: dimension.model_copy(update={"when": _without_noise(dimension.when)})
        for key, dimension in _without_noise(cell.space.dimensions).items()
    }
    return Space(others, _without_noise(cell.space.fixed) | cell.base.noise.OFF)


def _without_noise(by_key: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in by_key.items() if not key.startswith("noise.")}


def _slots(search: Search, cell: Cell, control: Space | None) -> list[Slot]:
    """Raising `search.trials` only appends to this list.

    Without it, a small space is run through once, since a sampler would only repeat itself.
    """
    if not cell.space.dimensions:
        return [Slot(False, {})]
    reads_no_key = not any(cell.space.corners())  # the searched keys are other cells'
    is_grid = search.sampler == "grid" or reads_no_key
    if is_grid or (search.trials is None and _is_small(cell.space)):
        return _grid(cell, control)[: search.trials]
    # A control that has settings to tune gets every third trial; else one trial says it all.
    period = 3 if control and control.dimensions else MAX_TRIALS
    trials = range(search.trials or DEFAULT_TRIALS)
    return [Slot(control is not None and position % period == 0) for position in trials]


def _is_small(space: Space) -> bool:
    try:
        return len(list(itertools.islice(space.grid(), DEFAULT_TRIALS + 1))) <= DEFAULT_TRIALS
    except InputError:  # it has a continuous range
        return False


def _grid(cell: Cell, control: Space | None) -> list[Slot]:
    """Every grid point, with the control's points spread evenly among the others."""
    points = list(itertools.islice(cell.space.grid(), MAX_TRIALS + 1))
    if len(points) > MAX_TRIALS:
        raise InputError(f"search.space has over {MAX_TRIALS:,} grid points. Use sampler tpe.")
    if control is None:
        return [Slot(False, params) for params in points]
    noisy = [params for params in points if cell.config(params).noise.is_on]
    arms = {True: list(control.grid()), False: noisy}
    placed = [(i / len(arm), Slot(c, p)) for c, arm in arms.items() for i, p in enumerate(arm)]
    return [slot for _, slot in sorted(placed, key=lambda each: each[0])]


def _check_population(study: Study, cell: Cell, members: int) -> None:
    scheduler, rate = f"search.scheduler={study.search.scheduler}", study.space.get("noise.rate")
    if rate is None or rate.choices or rate.step or rate.when or len(study.space) > 1:
        raise InputError(
            f"{scheduler} evolves the noise rate alone. Give search.space one plain range, "
            "such as noise.rate: {low: 0, high: 0.7}, and move other keys to compare."
        )
    if cell.base.noise.schedule != "constant":
        raise InputError(f"{scheduler} makes its own schedule. Remove noise.schedule.")
    if cell.base.train.eval_every >= cell.base.train.iterations:
        raise InputError(f"{scheduler} evolves at evaluations. Lower train.eval_every.")
    if members < 2:
        raise InputError(f"{scheduler} needs a control and two members. Raise search.trials.")
