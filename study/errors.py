"""The errors that a user is meant to read."""


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names it and gives the fix."""


class StudyFailedError(RuntimeError):
    """No trial of a study completed. The message gives the cause."""
