"""From a trial's record to the job that a worker needs to go on with it."""

from dataclasses import replace

import numpy as np

from edgenoise.models.ops.matrices import Array, packed_arrays
from edgenoise.study.config.study import Cell
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.ledger import Record
from edgenoise.study.results.migrations import migrated_arrays
from edgenoise.study.search.budget import CellBudget
from edgenoise.study.search.plan import Plan
from edgenoise.study.search.population import Population, rate_at
from edgenoise.study.training.jobs import Job


class JobMaker:
    def __init__(
        self,
        cell: Cell,
        plan: Plan,
        folder: ResultFolder,
        population: Population | None,
        budget: CellBudget | None,
    ) -> None:
        self._plan, self._folder, self._population = plan, folder, population
        self._budget, self._data = budget, plan.task(cell).data.digest
        self._will_refit = plan.study.search.refit and plan.task(cell).REFITS and not budget

    def to_train(self, record: Record) -> Job:
        study, config = self._plan.study, record.config
        is_search = record.phase == "search" and bool(study.space)
        shape = (config.train.iterations, len(config.seeds))
        rates, until = self._plan.given_rates.of(config), None
        if self._population and record.evolves and is_search:
            reached = record.checkpoint[1] if record.checkpoint else 0
            rates = self._inherited_rates(record, shape)
            until = (reached // self._population.interval + 1) * self._population.interval
        elif record.evolves and record.source is not None:
            rates = self._realised_rates(self._folder.ledger.trials[record.source], shape)
        # Under a budget any trial may turn out to be the last.
        is_final = not (is_search and self._plan.agenda.confirmation_seeds) or bool(self._budget)
        is_limited = record.phase == "search"
        return Job(
            record.trial,
            config,
            self._data,
            state=self._folder.state(record),
            rates=rates,
            until=until,
            watched=is_search and study.search.scheduler == "asha",
            final=is_final,
            traced=not study.space,
            keeps_model=is_final and not self._will_refit,
            seconds=self._budget.search_seconds() if self._budget and is_limited else None,
        )

    def to_refit(self, winner: Record) -> Job:
        """The first seed again, through the same rates, up to the iteration that was chosen."""
        chosen = winner.end.selected[0].iteration
        length = {"iterations": chosen, "eval_every": chosen}
        config = winner.config.changed(seeds=winner.config.seeds[:1], train=length)
        rates = self._realised_rates(winner, (chosen, 1))
        with np.load(self._folder.model_path(winner)) as saved:
            model = packed_arrays(migrated_arrays(saved, config.settings()))
        return Job(winner.trial, config, self._data, rates=rates, refits=model)

    def to_repeat(self, record: Record) -> Job:
        """A complete trial again in one go, for its model."""
        return replace(self.to_train(record), until=None, watched=False, seconds=None)

    def _inherited_rates(self, member: Record, shape: tuple[int, int]) -> Array:
        """Its present rate, and before that its ancestors', which lead to its checkpoint again."""
        rates, end = np.empty(shape), shape[0]
        for start in [*sorted(member.parents, reverse=True), 0]:
            rates[start:end], end = rate_at(member, start), start
            member = self._folder.ledger.trials[member.parents.get(start, member.trial)]
        return rates

    def _realised_rates(self, source: Record, shape: tuple[int, int]) -> Array:
        """What its first seed went through, for every seed. After an early stop, the last rate."""
        with np.load(self._folder.model_path(source)) as saved:
            rates: Array = saved["rates"][: shape[0], :1]
        return np.pad(rates, [(0, shape[0] - len(rates)), (0, shape[1] - 1)], mode="edge")
