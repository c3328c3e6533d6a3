"""A study with its data loaded and checked: everything that can be wrong is known here."""

import hashlib
import json
import platform
import secrets
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from edgenoise.study.config.encoders import BUILT_IN, is_own
from edgenoise.study.config.keys import Settings
from edgenoise.study.config.links import Gcn
from edgenoise.study.config.loading import STUDY_FILE, Request, to_yaml
from edgenoise.study.config.resolve import resolve
from edgenoise.study.config.study import Cell
from edgenoise.study.config.trial import Data, TrialConfig
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.data.limits import check_feasible
from edgenoise.study.data.loading import load_dataset, missing_sources
from edgenoise.study.errors import InputError
from edgenoise.study.files import replace_file
from edgenoise.study.given_rates import GivenRates
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.ledger import FORMAT
from edgenoise.study.training.memory import footprint
from edgenoise.study.training.tasks import facts

PACKAGES = ("edgenoise", "torch", "numpy", "scipy", "ray", "optuna", "wandb")


class Plan:
    def __init__(self, request: Request, earlier: list[ResultFolder]) -> None:
        """`earlier` are result folders whose stored data may stand in for sources that are gone."""
        self.study = request.study
        self._request, self._earlier = request, earlier
        self.given_rates = GivenRates(request.objects, earlier, stored_only=request.is_staged)
        self.sources = {cell.base.data: "" for cell in self.study.cells}  # to the data's digest
        self.datasets: dict[str, Dataset] = {}
        for data in self.sources:
            dataset = self._load(data)
            self.sources[data] = dataset.digest
            self.datasets[dataset.digest] = dataset
        self._rate_digests: dict[str, set[str]] = {}
        self._corners = [(c, self.dataset(cell)) for cell in self.study.cells for c in cell.corners]
        for config, dataset in self._corners:
            check_feasible(self._with_known_limits(config), dataset)
        self.encoders: dict[str, Any] = {}  # the user's own, by name
        self._encoder_digests = self._try_encoders()

    def dataset(self, cell: Cell) -> Dataset:
        return self.datasets[self.sources[cell.base.data]]

    def prepare(self) -> None:
        """Work out hierarchies and bases once, for all workers."""
        for config, dataset in self._corners:
            facts(config, dataset)

    def trial_bytes(self, *, all_seeds_together: bool) -> int:
        """An estimate for the largest trial."""
        fresh = len(self.study.confirmation_seeds)
        sized = ((footprint(c, data), max(len(c.seeds), fresh)) for c, data in self._corners)
        return max(each.total(seeds, seeds if all_seeds_together else 1) for each, seeds in sized)

    def check_fits_this_machine(self) -> None:
        if self.study.resources.device == "cuda":
            from edgenoise.study.training.worker import device_for  # loads PyTorch

            device_for(self.study.resources)
        needed, present = self.trial_bytes(all_seeds_together=False), psutil.virtual_memory().total
        if needed > present:
            raise InputError(
                f"a trial needs about {needed / 1e9:,.1f} GB of memory, and this machine has "
                f"{present / 1e9:,.1f} GB. Use fewer seeds, a smaller model or batch, or a cluster."
            )

    def default_folder(self) -> Path:
        """The same study finds its folder again, and any other gets its own."""
        digest = hashlib.sha256(json.dumps(self._identity, sort_keys=True).encode()).hexdigest()
        name = "".join(c if c.isalnum() or c in "-_" else "-" for c in self.study.name)[:80]
        return Path("results", f"{name}-{digest[:6]}")

    def check_same_study(self, folder: ResultFolder) -> None:
        now = self._identity
        before = folder.ledger.launches[0]["identity"] if folder.ledger.launches else now
        lines = [
            f"  {key}: {before.get(key, 'unset')} there, {now.get(key, 'unset')} here"
            for key in sorted({*before, *now})
            if before.get(key) != now.get(key)
        ]
        if lines:
            fix = "Choose another --out, or undo the change:"
            raise InputError("\n".join([f"{folder.path} holds a different study. {fix}", *lines]))

    def record_launch(self, folder: ResultFolder) -> None:
        self.check_same_study(folder)
        study, first = self.study, next(iter(folder.ledger.launches), {})
        folder.path.mkdir(exist_ok=True)
        folder.ledger.path.touch()  # marks the folder as ours before anything else is in it
        for dataset in self.datasets.values():
            folder.store_dataset(dataset)
        self.given_rates.store_in(folder)
        replace_file(folder.path / STUDY_FILE, to_yaml(study.document()).encode())
        described = {
            k: d.counts() | {"hash": k, "notes": d.notes} for k, d in self.datasets.items()
        }
        folder.ledger.append(
            "launched",
            format=FORMAT,
            name=first.get("name", study.name),
            study_id=first.get("study_id", secrets.token_hex(4)),
            identity=self._identity,
            sources={_source_key(data): digest for data, digest in self.sources.items()},
            datasets=described,
            cells=[
                {
                    "axes": cell.axes,
                    "bundled": list(cell.bundled),
                    "data": self.dataset(cell).digest,
                }
                for cell in study.cells
            ],
            varied_keys=study.varied_keys,
            confirmation_seeds=study.confirmation_seeds,
            provenance={
                "versions": {"python": platform.python_version()}
                | {p: version(p) for p in PACKAGES},
                "platform": platform.platform(),
                "time": datetime.now(UTC).isoformat(timespec="seconds"),
            },
        )

    @cached_property
    def _identity(self) -> Settings:
        identity = self.study.identity() | {"data": list(self.sources.values())}
        if self._rate_digests:
            identity["noise.schedule's rates"] = list(map(sorted, self._rate_digests.values()))
        if self._encoder_digests:
            identity["what model.encoder computes"] = self._encoder_digests
        return dict(json.loads(json.dumps(identity)))

    def _try_encoders(self) -> dict[str, list[str]]:
        """Returns the digests of the user's own."""
        used = dict.fromkeys((c.model, d) for c, d in self._corners if isinstance(c.model, Gcn))
        foreign = [(model, dataset) for model, dataset in used if model.encoder != BUILT_IN]
        if not foreign:
            return {}
        from edgenoise.study.given_encoders import check_keys_are_read, tried  # loads PyTorch

        digests: dict[str, set[str]] = {}
        for model, dataset in foreign:
            digest = tried(model, dataset, self._request.objects)
            if is_own(model.encoder):
                self.encoders[model.encoder] = self._request.objects[model.encoder]
                digests.setdefault(model.encoder, set()).add(digest)
        if len(foreign) == len({(c.model, d) for c, d in self._corners}):
            asked = {*self.study.fixed, *self.study.varied_keys}
            check_keys_are_read(asked, foreign, self.encoders)
        return {name: sorted(each) for name, each in digests.items()}

    def _with_known_limits(self, config: TrialConfig) -> TrialConfig:
        """A table of rates is checked as the schedule that runs from its lowest to its highest."""
        if (rates := self.given_rates.of(config)) is None:
            return config
        digest = hashlib.sha256(rates.tobytes()).hexdigest()[:16]
        self._rate_digests.setdefault(config.noise.schedule, set()).add(digest)
        knots = [float(rates.min()), float(rates.max())]
        return resolve(config.settings() | {"noise.schedule": "piecewise", "noise.knots": knots})

    def _load(self, data: Data) -> Dataset:
        # With one source at hand and another gone, the stored data may not be what is meant.
        given = sum(getattr(data, name) is not None for name in Data.FILES)
        if self._request.is_staged or len(missing_sources(data, self._request.objects)) == given:
            for folder in self._earlier:
                for launch in reversed(folder.ledger.launches):
                    if digest := launch["sources"].get(_source_key(data)):
                        return folder.dataset(digest)
        return load_dataset(data, self._request.objects)


def _source_key(data: Data) -> str:
    return data.model_dump_json(exclude_defaults=True)
