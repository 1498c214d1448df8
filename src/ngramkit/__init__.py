"""Exact, fast n-gram language models: `train` one or `load` one, then score, predict, generate."""

import gc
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
    from ngramkit.apps.ctc.decoder import CTCDecoder
    from ngramkit.apps.ctc.stream import Transcript
    from ngramkit.apps.filtering import filter_documents
    from ngramkit.apps.rescoring import Rescorer
    from ngramkit.apps.spelling.corrector import Corrector
    from ngramkit.bayes.drawn import DrawnModel
    from ngramkit.bayes.prior import DirichletPrior, Posterior
    from ngramkit.comparison import Comparison, compare
    from ngramkit.counts import Counts, count, load_counts
    from ngramkit.explanation import Explanation
    from ngramkit.loading import convert, load
    from ngramkit.mixture import mix
    from ngramkit.model import Model
    from ngramkit.results import Evaluation, TokenScore
    from ngramkit.states import State
    from ngramkit.training import train

__version__ = "0.1.0"
__all__ = [
    "CTCDecoder",
    "Comparison",
    "Corrector",
    "Counts",
    "DirichletPrior",
    "DrawnModel",
    "Evaluation",
    "Explanation",
    "MissingFileError",
    "Model",
    "ModelFileError",
    "NgramkitError",
    "NgramkitWarning",
    "OptionError",
    "Posterior",
    "Rescorer",
    "State",
    "TextError",
    "TokenScore",
    "Transcript",
    "compare",
    "convert",
    "count",
    "filter_documents",
    "load",
    "load_counts",
    "mix",
    "train",
]

# Imported on first use, so that `import ngramkit` and `--help` do not wait for Numba.
_HOME_MODULES = {
    name: module
    for module, names in {
        "apps.ctc.decoder": ["CTCDecoder"],
        "apps.ctc.stream": ["Transcript"],
        "apps.filtering": ["filter_documents"],
        "apps.rescoring": ["Rescorer"],
        "apps.spelling.corrector": ["Corrector"],
        "bayes.drawn": ["DrawnModel"],
        "bayes.prior": ["DirichletPrior", "Posterior"],
        "comparison": ["Comparison", "compare"],
        "counts": ["Counts", "count", "load_counts"],
        "explanation": ["Explanation"],
        "mixture": ["mix"],
        "model": ["Model"],
        "loading": ["convert", "load"],
        "results": ["Evaluation", "TokenScore"],
        "states": ["State"],
        "training": ["train"],
    }.items()
    for name in names
}


def __getattr__(name: str) -> object:
    if name not in _HOME_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    was_collecting = gc.isenabled()
    gc.disable()  # importing Numba makes many objects, and none is garbage
    try:
        value = globals()[name] = getattr(import_module(f"{__name__}.{_HOME_MODULES[name]}"), name)
    finally:
        if was_collecting:
            gc.enable()
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
