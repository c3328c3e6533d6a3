"""The task that each model trains on. A task's module is imported only when it is used."""

from collections.abc import Mapping
from typing import Any

from edgenoise.study.config.signals import CaeConfig
from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.training.interface import Task


def task_for(
    config: TrialConfig, dataset: Dataset, encoders: Mapping[str, Any], *, holds_out: bool = True
) -> Task:
    if isinstance(config, CaeConfig):
        from edgenoise.study.training.signals.task import SignalTask

        return SignalTask(dataset)
    from edgenoise.study.training.links.task import LinkTask

    return LinkTask(dataset, encoders, holds_out=holds_out)


def facts(config: TrialConfig, dataset: Dataset) -> dict[str, object]:
    """What a user should know about this model on this data, as JSON values.

    What is worked out for them stays with the data set, and so reaches the workers.
    """
    if isinstance(config, CaeConfig):
        from edgenoise.study.training.signals.hierarchies import cae_facts

        return cae_facts(dataset, config.model)
    return {}
