"""The task that each model trains on. A task's module is imported only when it is used."""

from collections.abc import Sequence

from edgenoise.study.config.trial import TrialConfig
from edgenoise.study.data.dataset import Dataset
from edgenoise.study.training.interface import Task


def task_for(config: TrialConfig, dataset: Dataset) -> Task:
    from edgenoise.study.training.links import LinkTask

    return LinkTask(dataset)


def prepared(dataset: Dataset, configs: Sequence[TrialConfig]) -> Dataset:
    """The data set with whatever these configurations share, computed once for all workers."""
    return dataset


def facts(config: TrialConfig, dataset: Dataset) -> dict[str, object]:
    """What a user should know about this model on this data, as JSON values."""
    return {}
