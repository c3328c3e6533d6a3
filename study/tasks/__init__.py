"""All that is particular to link prediction, or to signals. Nothing outside asks which it has."""

from typing import Any

from edgenoise.study.tasks.links.task import LinkTask
from edgenoise.study.tasks.signals.gaps.task import GapTask
from edgenoise.study.tasks.signals.task import SignalTask
from edgenoise.study.tasks.task import Task

TASKS: dict[str, type[Task[Any, Any]]] = {"links": LinkTask, "signals": SignalTask, "gaps": GapTask}
