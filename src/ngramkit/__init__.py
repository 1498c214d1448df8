"""Exact, fast n-gram language models: `train` one or `load` one, then score text with it."""

from importlib import import_module
from typing import TYPE_CHECKING

from ngramkit.errors import (
    MissingFileError,
    ModelFileError,
    NgramkitError,
    NgramkitWarning,
    OptionError,
    TextError,
)

if TYPE_CHECKING:
    from ngramkit.model import Model, load
    from ngramkit.results import Evaluation, TokenScore
    from ngramkit.states import State
    from ngramkit.training import train

__version__ = "0.1.0"
__all__ = [
    "Evaluation",
    "MissingFileError",
    "Model",
    "ModelFileError",
    "NgramkitError",
    "NgramkitWarning",
    "OptionError",
    "State",
    "TextError",
    "TokenScore",
    "load",
    "train",
]

# Imported on first use, so that `import ngramkit` and `--help` do not wait for Numba.
_HOME_MODULES = {
    "Evaluation": "results",
    "Model": "model",
    "State": "states",
    "TokenScore": "results",
    "load": "model",
    "train": "training",
}


def __getattr__(name: str) -> object:
    if name not in _HOME_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOME_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
