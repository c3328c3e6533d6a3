"""A study with its data loaded and checked: everything that can be wrong is known here."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgenoise.study.config.keys import Settings
from edgenoise.study.config.loading import Request
from edgenoise.study.config.study import Cell, Study
from edgenoise.study.config.trial import Data, TrialConfig
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.data.loading import explained, missing_sources
from edgenoise.study.errors import InputError
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.identity import identity_of
from edgenoise.study.search.agenda import Agenda
from edgenoise.study.search.given_rates import GivenRates
from edgenoise.study.tasks import TASKS
from edgenoise.study.tasks.task import Task


@dataclass(frozen=True)
class Plan:
    study: Study
    agenda: Agenda
    tasks: dict[str, Task[Any, Any]]  # by their data's digest
    sources: dict[Data, str]  # each `data` section's digest
    given_rates: GivenRates
    encoders: dict[str, Any]  # the user's own, by name
    identity: Settings
    study_file: Path | None

    def task(self, cell: Cell) -> Task[Any, Any]:
        return self.tasks[self.sources[cell.base.data]]

    def prepare(self) -> None:
        for cell in self.study.cells:
            for config in cell.corners:
                self.task(cell).prepare(config)

    def trial_bytes(self, *, all_seeds_together: bool) -> int:
        """An estimate for the largest trial."""
        sized = (
            (self.task(cell).footprint(c), max(len(c.seeds), len(self.agenda.confirmation_seeds)))
            for cell in self.study.cells
            for c in cell.corners
        )
        return max(each.total(seeds, seeds if all_seeds_together else 1) for each, seeds in sized)


def make_plan(request: Request, earlier: list[ResultFolder]) -> Plan:
    """`earlier` are result folders whose stored data may stand in for sources that are gone."""
    study, agenda = request.study, Agenda(request.study)
    configs = [config for cell in study.cells for config in cell.corners]
    names = {getattr(config.model, "encoder", "") for config in configs}
    encoders = {name: each for name, each in request.objects.items() if name in names}
    sources: dict[Data, str] = {}
    tasks: dict[str, Task[Any, Any]] = {}
    for config in {config.data: config for config in configs}.values():
        dataset = _load(config, request, earlier)
        sources[config.data] = dataset.digest
        tasks[dataset.digest] = TASKS[config.TASK](dataset, encoders)

    given_rates = GivenRates(request.objects, earlier, stored_only=request.is_staged)
    uses = [(config, tasks[sources[config.data]]) for config in configs]
    for config, task in uses:
        checked = given_rates.as_checked(config)
        with explained(task.data.notes):
            task.check(checked)
    code: dict[str, list[str]] = {}
    for kind in TASKS.values():
        own = [(config, task) for config, task in uses if isinstance(task, kind)]
        code |= kind.probe(own, {*study.fixed, *study.varied_keys})

    contents = {
        "data": list(sources.values()),
        "noise.schedule's rates": list(map(sorted, given_rates.digests.values())),
        "what model.encoder computes": code,
    }
    identity = identity_of(study, {name: each for name, each in contents.items() if each})
    return Plan(study, agenda, tasks, sources, given_rates, encoders, identity, request.file)


def source_key(data: Data) -> str:
    return data.model_dump_json(
        exclude_defaults=True, exclude=None if data.bipartite else {"bipartite"}
    )


def _load(config: TrialConfig, request: Request, earlier: list[ResultFolder]) -> Dataset:
    # With one source at hand and another gone, the stored data may not be what is meant.
    given = sum(getattr(config.data, name) is not None for name in Data.FILES)
    if request.is_staged or len(missing_sources(config.data, request.objects)) == given:
        for folder in earlier:
            for launch in reversed(folder.ledger.launches):
                if digest := launch.sources.get(source_key(config.data)):
                    with nullcontext() if given else suppress(InputError):  # a named set reloads
                        return folder.dataset(digest, config)
    dataset: Dataset = TASKS[config.TASK].load(config.data, request.objects)
    return dataset
