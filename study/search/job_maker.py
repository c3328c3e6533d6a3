"""From a trial's record to the job that a worker needs to go on with it."""

import numpy as np

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.study import Cell
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.ledger import Record
from edgenoise.study.search.plan import Plan
from edgenoise.study.search.population import Population, rate_at
from edgenoise.study.training.jobs import Job


class JobMaker:
    def __init__(
        self, cell: Cell, plan: Plan, folder: ResultFolder, population: Population | None
    ) -> None:
        self._plan, self._folder, self._population = plan, folder, population
        self._data = plan.task(cell).data.digest

    def to_train(self, record: Record) -> Job:
        study, config = self._plan.study, record.config
        is_search = record.phase == "search" and bool(study.space)
        shape = (config.train.iterations, len(config.seeds))
        rates, until = self._plan.given_rates.of(config), None
        if self._population and record.evolves and is_search:
            reached = record.checkpoint[1] if record.checkpoint else 0
            rates = np.full(shape, rate_at(record, reached))
            until = (reached // self._population.interval + 1) * self._population.interval
        elif record.evolves and record.source is not None:
            rates = self._realised_rates(self._folder.ledger.trials[record.source], shape)
        return Job(
            record.trial,
            config,
            self._data,
            state=self._folder.state(record),
            rates=rates,
            until=until,
            watched=is_search and study.search.scheduler == "asha",
            final=not is_search or not self._plan.agenda.confirmation_seeds,
        )

    def to_refit(self, winner: Record) -> Job:
        """The first seed again, through the same rates, up to the iteration that was chosen."""
        chosen = winner.end.selected[0].iteration
        length = {"iterations": chosen, "eval_every": chosen}
        config = winner.config.changed(seeds=winner.config.seeds[:1], train=length)
        rates = self._realised_rates(winner, (chosen, 1))
        return Job(winner.trial, config, self._data, rates=rates, refit=True)

    def _realised_rates(self, source: Record, shape: tuple[int, int]) -> Array:
        """What its first seed went through, for every seed. After an early stop, the last rate."""
        with np.load(self._folder.model_path(source)) as saved:
            rates: Array = saved["rates"][: shape[0], :1]
        return np.pad(rates, [(0, shape[0] - len(rates)), (0, shape[1] - 1)], mode="edge")
