"""Every enumerated value in the schema, from the study to its page and its model."""

from typing import Literal, get_args, get_origin

import numpy as np
import pytest

from edgenoise import study
from edgenoise.noise.schedules import SCHEDULES
from edgenoise.study.config.launch import Search
from edgenoise.study.config.noise import ADAPTIVE
from edgenoise.study.config.resolve import MODELS, fields_of
from support import QUICK, RATES, random_edges, small_signals

FIXED = QUICK | {"train.iterations": 4, "data.name": None, "search.confirm": 2}
LINKS = {"data.edges": random_edges(50, 400), "split.val": 0.25, "split.test": 0.25}
SIGNALS = {
    "data.edges": (waves := small_signals()).adjacency(),
    "data.signals": waves.signals.values,
}
SIGNALS |= {"train.loss": None, "train.batch_size": 8}
SEARCH = RATES | {"search.trials": 4}
NEEDS = {
    ("search.sampler", "grid"): {"search.space.noise.rate": [0.1, 0.2]},
    ("noise.target", "removed"): {"search.space.noise.rate": [0.1, 0.2]},
}
# These need data, a GPU or a server, and have tests of their own.
ELSEWHERE = ("data.name", "resources.device", "wandb.mode")


def choices(annotation):
    if get_origin(annotation) is Literal:
        return [choice for choice in get_args(annotation) if isinstance(choice, str)]
    return [choice for part in get_args(annotation) for choice in choices(part)]


def cases():
    study_wide = {f"search.{name}": field for name, field in Search.model_fields.items()}
    for task, fields in (
        ("links", fields_of("gae") | study_wide),
        ("signals", fields_of("graph_cae")),
    ):
        for key, field in fields.items():
            values = (
                [*SCHEDULES, ADAPTIVE] if key == "noise.schedule" else choices(field.annotation)
            )
            yield from ((task, key, value) for value in values if key not in ELSEWHERE)
    yield from (("links", "model.name", name) for name in MODELS if MODELS[name].TASK == "links")


@pytest.mark.parametrize(("task", "key", "value"), list(cases()))
def test_it_runs_reports_and_gives_a_model(task, key, value, monkeypatch):
    monkeypatch.setattr("edgenoise.study.views.page.page._data_url", lambda figure: "")
    search = SEARCH if key.startswith("search.") else {"search.space.train.lr": [0.01]}
    search = NEEDS.get((key, value), search)
    result = study.run(FIXED | {"links": LINKS, "signals": SIGNALS}[task] | search | {key: value})
    assert "failed" not in set(result.trials.status)
    assert np.isfinite(result.test[result.summary["metric"]])
    assert result.summary["over_baselines"].keys() == result.summary["baselines"].keys()
    assert "Winner" in str(result)
    assert "The answer" in study.report(result).read_text()
    codes = study.embed(result, SIGNALS["data.signals"] if task == "signals" else None)
    assert np.isfinite(codes.iloc[:, 1:]).all(axis=None)
