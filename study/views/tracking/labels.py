"""What runs and metrics are called in W&B, so that its runs table sorts and compares them."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from edgenoise.study.results.events import Launched, Started
from edgenoise.study.views.tracking.overview import public

LONGEST_NAME, LONGEST_TAG = 128, 64  # W&B's limits


class Labels(NamedTuple):
    name: str
    kind: str  # W&B's job type
    tags: list[str]
    config: dict[str, Any]


def trial_labels(launch: Launched, start: Started) -> Labels:
    """The name is the trial's number, its model, and the values that set it apart from others."""
    about = start.model_dump(include={"trial", "cell", "phase", "control", "goal"})
    config = public(about | launch.cells[start.cell].axes | start.config.settings())
    model, roles = config["model.name"], [start.phase, *["control"] * start.control]
    varied = [key for key in launch.varied_keys if key != "model.name"]
    ends = [key.rpartition(".")[2] for key in varied]
    values = [
        f"{end if ends.count(end) == 1 else key}={_brief(config[key])}"
        for key, end in zip(varied, ends, strict=True)
        if config.get(key) is not None
    ]
    name = " ".join([f"#{start.trial}", model, *(r for r in roles if r != "search"), *values])
    data = config.get("data.name") or config.get("data.signals") or config.get("data.edges")
    schedule = "evolved" if start.evolves else config["noise.schedule"]
    tags = [*roles, model, f"data:{_brief(data)}", f"noise:{schedule if start.noisy else 'none'}"]
    return Labels(name[:LONGEST_NAME], start.phase, [tag[:LONGEST_TAG] for tag in tags], config)


def sortable(values: Mapping[str, Any]) -> dict[str, Any]:
    """W&B sorts and filters only by names of letters, digits and underscores."""
    return {
        re.sub(r"\W+", "_", name.replace("@", "_at_"), flags=re.ASCII): value
        for name, value in values.items()
    }


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_brief, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)
