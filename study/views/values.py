"""The typed cells of a table, and how values and names are written for people."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from edgenoise.study.results.events import DataInfo
from edgenoise.study.results.summary import Interval
from edgenoise.study.tasks.metrics import BASELINES, METRICS


def figure(value: float, sign: str = "", like: float | None = None) -> str:
    """Four decimals, or as many as give `like` three digits."""
    size = abs(value if like is None else like)
    decimals = max(4, 2 - math.floor(math.log10(size))) if size else 4
    return f"{value:{sign}.{decimals}f}" if decimals <= 8 else f"{value:{sign}.2e}"


def metric_value(metric: str, value: float, sign: str = "", like: float | None = None) -> str:
    """A share in %, without the mark, or an error in the data's units."""
    return f"{100 * value:{sign}.1f}" if METRICS[metric].is_share else figure(value, sign, like)


@dataclass(frozen=True)
class Stat:
    """A metric's mean, with its 95% interval if it has one."""

    metric: str
    mean: float
    interval: Interval = None
    sign: str = ""
    like: float | None = None  # sets the number of decimals
    is_best: bool = False

    @property
    def margin(self) -> float | None:
        return self.interval[1] - self.mean if self.interval else None

    def __str__(self) -> str:
        size = self.mean if self.like is None else self.like
        spread = (
            "" if self.margin is None else f" ± {metric_value(self.metric, self.margin, like=size)}"
        )
        return metric_value(self.metric, self.mean, self.sign, size) + spread


@dataclass(frozen=True)
class Named:
    """A baseline or a metric: a label for people, and a key for programs."""

    key: str

    def __str__(self) -> str:
        return METRICS[self.key].label if self.key in METRICS else BASELINES.get(self.key, self.key)


def with_best_marked(table: pd.DataFrame) -> pd.DataFrame:
    """In each column of one metric, the best as it is printed."""
    marked: Any = table.copy()
    for name in table.columns.intersection(list(METRICS)):
        stats = [each for each in table[name] if isinstance(each, Stat)]
        pick = max if METRICS[name].is_share else min
        best = metric_value(name, pick(each.mean for each in stats))
        marked[name] = [
            replace(v, is_best=metric_value(name, v.mean) == best) if isinstance(v, Stat) else v
            for v in table[name]
        ]
    return pd.DataFrame(marked)


def heading(column: str, cells: Iterable[object] = ()) -> str:
    """A column's name in words. One that is a metric says its unit, and which way is better."""
    names = "|".join(map(re.escape, sorted(METRICS, key=len, reverse=True)))
    text = re.sub(r"^val_", "validation ", re.sub(r"^test_", "test ", column))
    text = re.sub(rf"(?<![\w.@])({names})(?![\w.@])", lambda found: METRICS[found[0]].label, text)
    text = text if "." in text else text[:1].upper() + text[1:]  # a key stays as it is typed
    shares = {METRICS[each.metric].is_share for each in cells if isinstance(each, Stat)}
    direction = (" ↑" if METRICS[column].is_share else " ↓") if column in METRICS else ""
    return text + " (%)" * (shares == {True}) + direction


def cell_text(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else str(value)


def counts_text(data: DataInfo) -> str:
    nodes = {"nodes": data.nodes}
    if data.sources:
        nodes = {"sources": data.sources, "targets": data.nodes - data.sources}
    others = data.model_dump(include={"features", "samples", "channels"}, exclude_none=True)
    counts = nodes | {f"{'directed ' * bool(data.directed)}edges": data.edges} | others
    counted = ((count, what[:-1] if count == 1 else what) for what, count in counts.items())
    return ", ".join(f"{count:,} {what}" if count else f"no {what}" for count, what in counted)


def axes_text(axes: Mapping[str, Any]) -> str:
    return settings_text({key: "null" if value is None else value for key, value in axes.items()})


def settings_text(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{k}={_value_text(v)}" for k, v in settings.items() if v is not None)


def _value_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_value_text, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
