"""The errors that a user can act on. The command line prints their message and exits with their status."""


class Error(Exception):
    """The base of every error that this package raises on purpose."""

    exit_status = 1
    on_every_rank = False
    """Internal: whether all the ranks of the job are known to be raising it."""


class InputError(Error, ValueError):
    """A setting, a file or an argument is wrong; the message names it."""

    exit_status = 2


class RunError(Error, RuntimeError):
    """A run cannot go on; the message says why and where."""


class StoreError(Error):
    """Stored data is damaged or cannot be written."""


def require(condition: object, message: str) -> None:
    """Raise an InputError with `message` unless `condition` holds."""
    if not condition:
        raise InputError(message)
