"""The command line's verbs as functions. Large libraries load only once a study is valid."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from edgenoise.study.config.keys import unknown_name
from edgenoise.study.config.loading import Request, Source, preset_paths, read_request
from edgenoise.study.errors import InputError
from edgenoise.study.files import user_path
from edgenoise.study.search.agenda import Agenda

if TYPE_CHECKING:
    import pandas as pd

    from edgenoise.study.tasks.signals.given import Reconstruction
    from edgenoise.study.tasks.task import Predictor
    from edgenoise.study.views.result import Result

Folder = str | PathLike[str]
Overrides = Mapping[str, Any] | None


def run(
    study: Source = None,
    overrides: Overrides = None,
    *,
    out: Folder | None = None,
    address: str | None = None,
    progress: bool = True,
    **sections: Any,
) -> Result:
    """Run a study, or what is left of it in `out`.

    `study` is a YAML file, a preset's name, a result folder or a mapping. `overrides` maps dotted
    keys to values, and other keywords are sections: `noise={"rate": 0.1}`, `seeds=3`. `data` may
    also be a graph itself, or a data set's name. `address` is a Ray cluster, or the http://
    address of its job server. `out` may be an s3:// URL.
    """
    request = _checked(read_request(study, overrides, sections))
    from edgenoise.study.launch import launch

    return launch(request, _path(out), address, progress=progress)


def train(
    study: Source = None,
    overrides: Overrides = None,
    *,
    out: Folder | None = None,
    progress: bool = True,
    **sections: Any,
) -> Result:
    """Train one configuration, without Ray. A study's `search` and `compare` are left out.

    Given the folder of a finished search, it trains that search's winner, also on other `data`.
    """
    if isinstance(study, str | PathLike) and user_path(study).is_dir():
        from edgenoise.study.search.winners import training_request

        request = _checked(training_request(study, overrides, sections))
    else:
        request = _checked(read_request(study, overrides, sections).without_search())
    from edgenoise.study.launch import launch

    return launch(request, _path(out), None, progress=progress)


def submit(
    study: Source = None,
    overrides: Overrides = None,
    *,
    address: str,
    out: Folder | None = None,
    progress: bool = True,
    **sections: Any,
) -> str:
    """Start a study on a job server, and return the job's id. `run` follows it and fetches it."""
    request = _checked(read_request(study, overrides, sections))
    from edgenoise.study import launch

    return launch.submit(request, _path(out), address, progress=progress)


def dry_run(
    study: Source = None,
    overrides: Overrides = None,
    *,
    out: Folder | None = None,
    address: str | None = None,
    **sections: Any,
) -> str:
    """Check a study and its data, and describe what `run` would do."""
    request = _checked(read_request(study, overrides, sections))
    from edgenoise.study.launch import describe

    return describe(request, _path(out), address)


def load(folder: Folder) -> Result:
    """Open a result folder, finished or not."""
    from edgenoise.study.results.folder import ResultFolder
    from edgenoise.study.views.result import Result

    return Result(ResultFolder.existing(Path(folder)))


def report(*folders: Folder, out: Folder | None = None, export: Folder | None = None) -> Path:
    """Write one page about these result folders, finished or not, and return its path.

    `export` is a folder for the figures as SVG and PDF, and the tables as CSV and LaTeX.
    """
    from edgenoise.study.views.page.page import REPORT_FILE, write_report

    opened = list(map(load, folders))
    if not opened:
        raise InputError("give at least one result folder.")
    default = opened[0].path / REPORT_FILE if len(opened) == 1 else Path("comparison.html")
    path = user_path(out) if out else default
    write_report(opened, path, user_path(export) if export else None)
    return path


def predict(
    folder: Folder,
    *,
    top: int | None = None,
    per_node: int | None = None,
    pairs: Any = None,
    nodes: Any = None,
    explain: bool = False,
    edges: Any = None,
    features: Any = None,
    side: str = "sources",
) -> pd.DataFrame:
    """Columns source, target and score, where a higher score means a likelier link.

    Give one of: the `top` missing links, the best `per_node`, or a file or table of `pairs`.
    `nodes`, a list of ids or a file, limits the first two, and alone gives ten for each.
    `explain` adds a probability and the reasons. `edges` and `features` are added to the model's
    graph first, without training. In a two-sided or directed graph, `side` says who asks.
    """
    choices = sum(option is not None for option in (top, per_node, pairs))
    if choices > 1 or (choices == 0 if nodes is None else pairs is not None):
        raise InputError(
            "give one of top, per_node and pairs, or nodes with either of the first two."
        )
    from edgenoise.study.tasks.task import Query

    query = Query(
        top, per_node, _source(pairs), nodes, explain, _source(edges), _source(features), side
    )
    return _predictor(folder).predict(query)


def embed(folder: Folder, signals: Any = None) -> pd.DataFrame:
    """A link model's node embeddings, or a Graph-CAE's codes for `signals`."""
    return _predictor(folder).embed(_source(signals))


def reconstruct(folder: Folder, signals: Any) -> Reconstruction:
    """A Graph-CAE's output for a file, table or array of signals, with its errors."""
    reconstruction: Reconstruction = _predictor(folder).reconstruct(_source(signals))
    return reconstruction


def impute(folder: Folder, signals: Any) -> pd.DataFrame:
    """A file, table or array of signals in its own shape, with only its gaps filled.

    `attrs["notes"]` has what the command line prints beside it.
    """
    return _predictor(folder).impute(_source(signals))


def faults(
    folder: Folder, signals: Any, *, top: int | None = None, sensors: bool = False
) -> pd.DataFrame:
    """Columns time, node, reading, expected and score: the flagged readings, or the `top` worst.

    With `sensors`, the dead, stuck and biased ones: node, kind, start, end, readings and score.
    `attrs["notes"]` has what the command line prints beside it.
    """
    if top is not None and not (isinstance(top, Integral) and top >= 1):
        raise InputError(f"top={top!r} should be a whole number from 1.")
    return _predictor(folder).faults(_source(signals), top, sensors=sensors)


@overload
def presets() -> pd.DataFrame: ...
@overload
def presets(name: str) -> str: ...
def presets(name: str | None = None) -> pd.DataFrame | str:
    """The presets with their descriptions, or the text of one."""
    if name is None:
        import pandas as pd

        return pd.DataFrame(preset_descriptions().items(), columns=["name", "description"])
    if name not in preset_paths():
        raise unknown_name("preset", name, preset_paths())
    return preset_paths()[name].read_text(encoding="utf-8")


def preset_descriptions() -> dict[str, str]:
    return {name: presets(name).splitlines()[0].removeprefix("# ") for name in preset_paths()}


def _checked(request: Request) -> Request:
    Agenda(request.study)
    return request


def _predictor(folder: Folder) -> Predictor:
    from edgenoise.study.results.saved_models import open_model
    from edgenoise.study.tasks import TASKS

    saved = open_model(user_path(folder))
    return TASKS[saved.config.TASK].predictor(saved)


def _source(given: Any) -> Any:
    return user_path(given) if isinstance(given, str | PathLike) else given


def _path(folder: Folder | None) -> str | None:
    return None if folder is None else fspath(folder)
