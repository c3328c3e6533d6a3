"""Studies of graph autoencoders under edge noise. These are the command line's verbs."""

from edgenoise.study.api import (
    dry_run,
    embed,
    faults,
    impute,
    load,
    predict,
    presets,
    reconstruct,
    report,
    run,
    submit,
    train,
)
from edgenoise.study.errors import InputError, StudyFailedError

__all__ = [
    "InputError",
    "StudyFailedError",
    "dry_run",
    "embed",
    "faults",
    "impute",
    "load",
    "predict",
    "presets",
    "reconstruct",
    "report",
    "run",
    "submit",
    "train",
]
