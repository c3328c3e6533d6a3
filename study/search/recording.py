"""Writing a plan to a result folder, which then needs nothing outside itself."""

import platform
import secrets
from datetime import UTC, datetime
from importlib.metadata import version

from edgenoise.study.config.loading import STUDY_FILE, to_yaml
from edgenoise.study.files import replace_file
from edgenoise.study.results.events import CellInfo, DataInfo, Launched, Provenance
from edgenoise.study.results.folder import ResultFolder
from edgenoise.study.results.identity import check_same_study
from edgenoise.study.search.plan import Plan, source_key

PACKAGES = ("edgenoise", "torch", "numpy", "scipy", "ray", "optuna", "wandb")


def store_inputs(plan: Plan, folder: ResultFolder) -> None:
    folder.path.mkdir(exist_ok=True)
    folder.ledger.path.touch()  # marks the folder as ours before anything else is in it
    for task in plan.tasks.values():
        folder.store_dataset(task.data)
    plan.given_rates.store_in(folder)


def record_launch(plan: Plan, folder: ResultFolder) -> None:
    check_same_study(folder, plan.identity)
    store_inputs(plan, folder)
    study, earlier = plan.study, folder.ledger.launches
    replace_file(folder.path / STUDY_FILE, to_yaml(study.document()).encode())
    launched = Launched(
        name=earlier[0].name if earlier else study.name,
        study_id=earlier[0].study_id if earlier else secrets.token_hex(4),
        identity=plan.identity,
        study_file=str(plan.study_file) if plan.study_file else None,
        sources={source_key(data): digest for data, digest in plan.sources.items()},
        datasets={digest: DataInfo.of(task.data) for digest, task in plan.tasks.items()},
        cells=[
            CellInfo(axes=cell.axes, bundled=list(cell.bundled), data=plan.task(cell).data.digest)
            for cell in study.cells
        ],
        varied_keys=study.varied_keys,
        confirmation_seeds=plan.agenda.confirmation_seeds,
        provenance=Provenance(
            versions={"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
            platform=platform.platform(),
            time=datetime.now(UTC).isoformat(timespec="seconds"),
        ),
    )
    folder.ledger.append(launched)
