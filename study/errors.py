"""The errors that a user is meant to read."""


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names it and gives the fix."""


class StudyFailedError(RuntimeError):
    """A study could not go on, or none of its trials completed. The message gives the cause."""


class DeviceLostError(StudyFailedError):
    """This process can no longer compute on its device. Another process may."""
