"""A model as the searches of speech and spelling use it: its words, and a score for each step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ngramkit.errors import OptionError
from ngramkit.model import Model
from ngramkit.states import contexts_of
from ngramkit.system.arrays import F64, U32
from ngramkit.system.jit import helper, kernel
from ngramkit.tables.engine import prefetch_step, step
from ngramkit.text.markers import EOS, RESERVED_WORDS, UNK

_LEAST_LOG_PROB = -20.0  # so that readings can be compared where a model gives them all zero


class Words(NamedTuple):
    """Some of a model's words, the most likely first."""

    spellings: list[str]
    ids: U32  # for `weigh`
    log_probs: F64


def ranked_words(model: Model, wanted: Callable[[str], Any], fold: bool) -> Words:
    """Return the words that are `wanted`; in lower case, if asked to `fold`."""
    spellings = list(map(str.lower, model._words) if fold else model._words)
    log_probs = np.maximum(model._log_probs(model.start(bos=False)), _LEAST_LOG_PROB)
    chosen = np.flatnonzero(list(map(bool, map(wanted, spellings))))
    chosen = chosen[chosen >= len(RESERVED_WORDS)]
    chosen = chosen[np.argsort(-log_probs[chosen], kind="stable")]
    own = list(map(spellings.__getitem__, chosen.tolist()))
    return Words(own, model._scoring_ids[chosen], log_probs[chosen])


class Judge(NamedTuple):
    """What a kernel needs to score words with any model."""

    ngrams: Any
    opening: U32  # the contexts at the start of a sentence
    has_end: bool
    unknown: float  # the score of <unk> alone


def judge_of(model: Model) -> Judge:
    if not isinstance(model, Model):
        raise OptionError(f"the model is a {type(model).__name__}. Give one from ngramkit.load.")
    unknown = model.advance(model.start(bos=False), RESERVED_WORDS[UNK])[0]
    return Judge(model._engine.ngrams, contexts_of(model.start()), model.boundaries, unknown)


@kernel
def weigh(judge: Judge, contexts: U32, word: int) -> tuple[float, float]:
    """Move `contexts` past a word. Return its score, and the one to choose by.

    Models give `<unk>` anything from a tenth to nothing, by custom. So for choosing, it has only
    how much more it is expected here than elsewhere, and callers add the cost of its spelling.
    """
    if word == EOS and not judge.has_end:
        return 0.0, 0.0
    prefetch_step(judge.ngrams, contexts, word)
    log_prob = step(judge.ngrams, contexts, word)[0]
    if word == UNK:
        return log_prob, log_prob - judge.unknown if log_prob > -np.inf else 0.0
    return log_prob, max(log_prob, _LEAST_LOG_PROB)


@helper
def copy_row(source: Any, target: Any) -> None:
    for index in range(len(source)):
        target[index] = source[index]
