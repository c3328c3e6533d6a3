"""The order of work in one cell: search, then confirm the best with noise and the best without."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import optuna

from edgenoise.study.config.keys import Settings
from edgenoise.study.config.resolve import resolve
from edgenoise.study.config.study import Cell
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.results.events import Evolved, Started
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.ledger import Record
from edgenoise.study.results.saved_models import holds_model
from edgenoise.study.results.standings import confirmation_of, finalists, standings
from edgenoise.study.search.budget import CellBudget, Clock
from edgenoise.study.search.job_maker import JobMaker
from edgenoise.study.search.plan import Plan
from edgenoise.study.search.population import Population
from edgenoise.study.search.sampling import Sampling
from edgenoise.study.training.jobs import Job

Stage = Literal["search", "confirmation", "refit"]


class CellSearch:
    def __init__(self, cell: Cell, plan: Plan, folder: ResultFolder, clock: Clock) -> None:
        self._cell, self._plan, self._folder = cell, plan, folder
        self._search, self._ledger = plan.study.search, folder.ledger
        self._agenda, self._control = (
            plan.agenda.slots[cell.index],
            plan.agenda.controls[cell.index],
        )
        self._fresh_seeds = plan.agenda.confirmation_seeds
        self.records = self._ledger.by_cell[cell.index]
        self._arms: dict[bool, Sampling] = {}
        for control, space in ((False, cell.space), (True, self._control)):
            if space and cell.space.dimensions:
                arm = Sampling(cell.index, space, self._search, cell.base.train, is_control=control)
                arm.replay([record for record in self._searched() if record.control == control])
                self._arms[control] = arm
        # What failed for a cause outside the trial, such as lack of memory, gets another chance.
        replaced = {record.replaces for record in self.records}
        self._to_replace = [
            r for r in self.records if r.end.may_retry and r.trial not in replaced and not r.evolves
        ]
        self._population = None
        if self._search.evolves:
            rate = cell.space.dimensions["noise.rate"]
            self._population = Population(self._search, rate, cell.base.train)
        self._budget = None
        if self._search.minutes:
            arms, refits = 1 + bool(self._control), self._search.refit and plan.task(cell).REFITS
            self._budget = CellBudget(
                clock, self.records, len(self._fresh_seeds), arms, refits=refits
            )
        self._is_refitting = False
        self.skipped: set[Stage] = set()  # for lack of time
        self._jobs = JobMaker(cell, plan, folder, self._population, self._budget)

    @property
    def optuna_studies(self) -> list[optuna.Study]:
        return [arm.study for arm in self._arms.values()]

    def trials_to_start(self) -> tuple[int, int]:
        """For the search and for confirmation. The second is a guess until the search has ended."""
        if not self._is_searching():
            return 0, sum(1 for _ in self._unconfirmed())
        finals = 1 + bool(self._control) if self._fresh_seeds else 0
        return self._slots_left() + len(self._to_replace), finals

    def work_to_start(self) -> int:
        """In iterations of one seed."""
        searches, finals = self.trials_to_start()
        seeds = searches * len(self._cell.base.seeds) + finals * self._search.confirm
        return seeds * self._cell.base.train.iterations

    def is_finished(self) -> bool:
        return self._has_ended() and self._to_refit() is None

    def next_job(self, busy: set[int]) -> Job | None:
        """None while what is left depends on the `busy` trials."""
        self._evolve_if_due()
        self._skip_what_cannot_fit()
        for record in self.records:
            if record.status == "running" and not record.paused and record.trial not in busy:
                return self._jobs.to_train(record)
        if self._to_replace:
            return self._jobs.to_train(self._start_again(self._to_replace.pop(0)))
        if self._slots_left():
            return self._jobs.to_train(self._start_search(self._position()))
        if not self._is_searching():
            for source in self._unconfirmed():
                return self._jobs.to_train(self._start_confirmation(source))
        if self._has_ended() and (winner := self._to_refit()) and winner.trial not in busy:
            self._is_refitting = True
            return self._jobs.to_refit(winner)
        return None

    def should_stop(self, record: Record) -> bool:
        arm = self._arm_of(record)
        return arm is not None and arm.should_stop(record, record.iteration)

    def close(self, record: Record) -> None:
        if arm := self._arm_of(record):
            arm.tell(record)

    def models_to_keep(self) -> list[Record]:
        leaders = finalists(self.records)
        sources = {record.trial for record in leaders}
        return leaders + [record for record in self.records if record.source in sources]

    def lost_models(self) -> Iterator[tuple[Path, Job]]:
        """Each needed file that is missing or damaged, and its job, which may need those before."""
        needed = self.models_to_keep()
        if self.is_finished() and (result := standings(self._ledger, self._cell.index)):
            winner = result.winner
            if not self._folder.lost_models(winner) or holds_model(self._folder, winner):
                return
            rates_from = winner.source if winner.evolves else None
            needed = [record for record in needed if record.trial in (winner.trial, rates_from)]
        for record in needed:
            for path in self._folder.lost_models(record):
                is_refit = path == self._folder.refitted_model_path(record)
                yield path, (self._jobs.to_refit if is_refit else self._jobs.to_repeat)(record)

    def _has_ended(self) -> bool:
        """Whether the search has a winner, or has ended without one."""
        running = any(record.status == "running" for record in self.records)
        return not running and not any(self.trials_to_start())

    def _to_refit(self) -> Record | None:
        result = standings(self._ledger, self._cell.index)
        is_wanted = (
            "refit" not in self.skipped
            and self._search.refit
            and self._plan.task(self._cell).REFITS
        )
        return result.winner if is_wanted and result and result.winner.refit is None else None

    def _arm_of(self, record: Record) -> Sampling | None:
        return self._arms.get(record.control) if record.phase == "search" else None

    def _searched(self) -> list[Record]:
        return [record for record in self.records if record.phase == "search"]

    def _is_searching(self) -> bool:
        has_more = self._slots_left() > 0 or bool(self._to_replace)
        return has_more or any(record.status == "running" for record in self._searched())

    def _slots_left(self) -> int:
        return 0 if "search" in self.skipped else max(len(self._agenda) - self._position(), 0)

    def _skip_what_cannot_fit(self) -> None:
        """Whatever the time, a cell tries one configuration, and a population starts whole."""
        if self._budget is None:
            return
        searched = self._searched()
        if self._slots_left() and not self._population:
            has_model = any(r.status != "failed" and not r.control for r in searched)
            if has_model and not self._budget.allows_search(len(self._cell.base.seeds)):
                self.skipped.add("search")
        if (
            not self._is_searching()
            and len(list(self._unconfirmed())) == len(finalists(searched)) > 0
        ):
            self.skipped |= set() if self._budget.allows_confirmation() else {"confirmation"}
        if self._has_ended() and (winner := self._to_refit()) and not self._is_refitting:
            self.skipped |= set() if self._budget.allows_refit(winner) else {"refit"}

    def _position(self) -> int:
        return sum(record.replaces is None for record in self._searched())

    def _unconfirmed(self) -> Iterator[Record]:
        if (seeds := self._fresh_seeds) and "confirmation" not in self.skipped:
            for source in finalists(self.records):
                if not confirmation_of(source, self.records, seeds):
                    yield source

    def _evolve_if_due(self) -> None:
        if self._population is None or self._position() < len(self._agenda):
            return
        members = [record for record in self._searched() if not record.control]
        alive = [record for record in members if record.status == "running"]
        if alive and all(record.paused for record in alive):
            heirs = self._population.evolve(alive, members)
            self._ledger.append(Evolved(iteration=alive[0].iteration, members=heirs))

    def _start_search(self, position: int) -> Record:
        control, params = self._agenda[position]
        if params:  # a grid whose keys were reordered since the last launch still misses no point
            done = {(r.control, _text(r.params)) for r in self._searched()}
            ahead = itertools.chain(self._agenda[position:], self._agenda[:position])
            control, params = next(
                (p for p in ahead if (p[0], _text(p[1])) not in done), (control, params)
            )
        if self._population and not control:
            rate = self._population.first_rate(position - 1, len(self._agenda) - 1)
            params = {"noise.rate": rate}
        space = self._control if control and self._control else self._cell.space
        if control in self._arms:
            params = self._arms[control].ask(len(self._ledger.trials), params)
        config = resolve(space.fixed | (params or {}))
        return self._start(config, phase="search", control=control, params=params)

    def _start_again(self, failed: Record) -> Record:
        if arm := self._arm_of(failed):
            arm.ask(len(self._ledger.trials), failed.params)
        same = {name: getattr(failed, name) for name in ("phase", "control", "params", "source")}
        return self._start(failed.config, replaces=failed.trial, **same)

    def _start_confirmation(self, source: Record) -> Record:
        return self._start(
            source.config.changed(seeds=tuple(self._fresh_seeds)),
            phase="confirm",
            control=not source.noisy and self._control is not None,
            params=source.params,
            source=source.trial,
        )

    def _start(self, config: TrialConfig, **fields: Any) -> Record:
        config = config.for_graph(self._plan.task(self._cell).data.space)
        trial = len(self._ledger.trials)
        started = Started(
            trial=trial,
            cell=self._cell.index,
            noisy=config.noise.is_on,
            evolves=self._search.evolves and not fields["control"],
            goal="max" if config.train.SIGN > 0 else "min",
            config=config,
            **fields,
        )
        self._ledger.append(started)
        return self._ledger.trials[trial]


def _text(params: Settings | None) -> str:
    return json.dumps(params, sort_keys=True)
