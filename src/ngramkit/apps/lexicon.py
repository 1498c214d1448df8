"""Words as a tree of their letters, and a model as the searches over such trees use it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramkit.errors import OptionError
from ngramkit.model import Model
from ngramkit.states import contexts_of
from ngramkit.system.arrays import F64, I64, U32
from ngramkit.system.jit import helper, kernel, signed
from ngramkit.tables.engine import prefetch_step, step
from ngramkit.text.markers import EOS, RESERVED_WORDS, UNK

LETTER, CHILD, SIBLING, WORD = range(4)
ROOT, NOWHERE = 0, -1

_LEAST_LOG_PROB = -20.0  # so that readings can be compared where a model gives them all zero


class Strings(NamedTuple):
    letters: U32
    starts: I64  # then where the last one ends


def as_strings(texts: Sequence[str]) -> Strings:
    letters = np.frombuffer(bytearray("".join(texts), "utf-32-le", "surrogatepass"), np.uint32)
    return Strings(letters, np.cumsum([0, *map(len, texts)]))


class Lexicon(NamedTuple):
    nodes: Any  # int32 rows; WORD is an index into the words, or NOWHERE
    best: F64  # per node, the highest value of a word at or below it


def lexicon_of(words: Sequence[str], values: F64) -> Lexicon:
    """`values` must fall: of equal words the first stays, and siblings come best first."""
    strings = as_strings(words)
    room = len(strings.letters) + 1
    lexicon = Lexicon(np.full((room, 4), NOWHERE, np.int32), np.zeros(room))
    size = _insert(strings, values, lexicon)
    return Lexicon(lexicon.nodes[:size].copy(), lexicon.best[:size].copy())


@helper
def follow(lexicon: Lexicon, node: int, letter: int) -> int:
    child = signed(lexicon.nodes[node, CHILD] if node != NOWHERE else NOWHERE)
    while child != NOWHERE and lexicon.nodes[child, LETTER] != letter:
        child = signed(lexicon.nodes[child, SIBLING])
    return child


@helper
def word_at(lexicon: Lexicon, node: int) -> int:
    return signed(lexicon.nodes[node, WORD] if node != NOWHERE else NOWHERE)


@kernel
def _insert(words: Strings, values: F64, lexicon: Lexicon) -> int:
    nodes, size = lexicon.nodes, 1
    for word in range(len(values)):
        node = ROOT
        for letter in words.letters[words.starts[word] : words.starts[word + 1]]:
            link = CHILD
            while nodes[node, link] != NOWHERE and nodes[nodes[node, link], LETTER] != letter:
                node, link = nodes[node, link], SIBLING
            if nodes[node, link] == NOWHERE:
                nodes[node, link], nodes[size, LETTER] = size, letter
                lexicon.best[size] = values[word]
                size += 1
            node = nodes[node, link]
        if nodes[node, WORD] == NOWHERE:
            nodes[node, WORD] = word
    return size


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
