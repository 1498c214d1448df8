"""What ngramkit raises. A message gives the value, the cause and, where there is one, the fix."""

import os
import sys
import traceback
import warnings
from itertools import takewhile
from numbers import Integral, Real

_TINY = 1e-20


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


def warn(message: str) -> None:
    """Warn, from the first line outside this package that led here."""
    package = os.path.dirname(__file__) + os.sep
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = len(list(takewhile(lambda file: file.startswith(package), files)))
    warnings.warn(message, NgramkitWarning, stacklevel=inside + 1)


def require_whole(name: str, value: object, least: int, most: int | None = None) -> int:
    """Return an option that must be a whole number in a range."""
    if isinstance(value, Integral) and least <= int(value) and (most is None or int(value) <= most):
        return int(value)
    bounds = f"of {least} or more" if most is None else f"from {least} to {most}"
    raise OptionError(f"{name} is {value!r}. Give a whole number {bounds}.")


def require_positive(name: str, value: object, most: float = 1e9) -> float:
    """Return an option that must be a number above zero."""
    return require_between(name, value, _TINY, most)


def require_between(name: str, value: object, least: float, most: float) -> float:
    """Return an option that must be a number in a range."""
    if isinstance(value, Real) and least <= float(value) <= most:
        return float(value)
    raise OptionError(f"{name} is {value!r}. Give a number from {least:g} to {most:g}.")
