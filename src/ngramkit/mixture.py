"""`ngramkit.mix`: checking its arguments."""

from collections.abc import Iterable, Sequence

import numpy as np

from ngramkit.errors import OptionError
from ngramkit.model import Model
from ngramkit.reshape import mixing
from ngramkit.system.arrays import F64
from ngramkit.system.threads import thread_count
from ngramkit.text.sources import Text, kept_text, with_options


def mix(
    models: Iterable[Model],
    weights: Sequence[float] | None = None,
    *,
    dev: Text | None = None,
    encoding: str | None = None,
    threads: int | None = None,
) -> Model:
    """Merge models, of any orders and vocabularies, into one back-off model.

    Give `weights`, which are scaled to sum to 1; or `dev` text, to fit weights that vary with the
    history.
    """
    models = list(models) if isinstance(models, Iterable) else []
    if len(models) < 2 or not all(isinstance(model, Model) for model in models):
        raise OptionError("give a list of two or more models, from ngramkit.load or train.")
    shares = checked_weights(weights, dev, len(models))
    text = None if dev is None else kept_text(with_options(dev, encoding))
    tables = [model._tables for model in models]
    return Model(mixing.mix(tables, shares, text, thread_count(threads)))


def checked_weights(weights: Sequence[float] | None, dev: object, count: int) -> F64 | None:
    if (weights is None) == (dev is None):
        raise OptionError("give either weights, or dev text to fit them to.")
    if weights is None:
        return None
    shares = np.asarray(weights)
    is_usable = shares.dtype.kind in "iuf" and shares.shape == (count,)
    if not (is_usable and shares.min() >= 0 and 0 < shares.sum() < np.inf):
        raise OptionError(f"the weights are {weights!r}. Give {count}, none negative, not all 0.")
    return np.asarray(shares / shares.sum(), np.float64)
