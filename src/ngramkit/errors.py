"""What ngramkit raises. A message gives the value, the cause and, where there is one, the fix."""

import os


class NgramkitError(Exception):
    """The base of every error that bad input can cause."""


class OptionError(NgramkitError, ValueError):
    """An argument has a value that makes no sense."""


class TextError(NgramkitError, ValueError):
    """Text cannot be read, or cannot be learned from."""


class ModelFileError(NgramkitError, ValueError):
    """A model cannot be read from a file, or does not fit the format asked for."""


class MissingFileError(NgramkitError, FileNotFoundError):
    """A path names no file."""


class NgramkitWarning(UserWarning):
    """The job went on, in a way the user should know about."""


def quoted(value: str | bytes | os.PathLike[str], limit: int = 200) -> str:
    """Return users' text fit for a message: in quotes, cut short, control characters escaped."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else os.fspath(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")
