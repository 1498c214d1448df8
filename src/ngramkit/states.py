"""Scoring one word at a time, from a state."""

import zlib
from functools import cached_property
from typing import Any

import numpy as np

from ngramkit.errors import OptionError, TextError
from ngramkit.system.arrays import U32
from ngramkit.system.binding import bound
from ngramkit.system.intrinsics import as_uint32
from ngramkit.system.jit import brief_kernel
from ngramkit.tables.lookup import no_contexts, prefetch_step, step
from ngramkit.tables.tables import Tables
from ngramkit.text.blocks import PADDING
from ngramkit.text.markers import UNK
from ngramkit.text.word_table import find_word

_PADDING_BYTES = len(PADDING)


class State(bytes):
    """What a model remembers of the words so far. It is immutable, hashable and picklable.

    It keeps only what can still change a score, so a search may merge paths with equal states.
    """

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<State {self.hex()}>"

    __str__ = __repr__


def contexts_of(state: State) -> U32:
    """Return a copy of a state's `contexts`."""
    return np.frombuffer(bytearray(state), np.uint32)[1:]


def with_contexts(state: State, contexts: U32) -> State:
    return State(state[:4] + contexts.tobytes())


class Stepper:
    """Moves states on. A state is a signature of the model, then the `contexts` of `step`."""

    def __init__(self, tables: Tables) -> None:
        self._tokenizer = tables.tokenizer
        self._words = tables.vocabulary.table
        self._trie = trie = tables.trie
        self._signature = zlib.crc32(trie.levels.tobytes() + trie.cells[:1024].tobytes())
        cells = [self._signature, *no_contexts(trie)]
        self.empty = State(np.array(cells, np.uint32).tobytes())

    def advance(self, state: State, word: str) -> tuple[float, State]:
        try:
            data = (word if str.isascii(word) else self._tokenizer.word(word)).encode() + PADDING
        except (TypeError, UnicodeError) as cause:
            raise TextError(f"{word!r} is not a word ({cause}).") from cause
        after = bytearray(state if type(state) is State else b"")
        log_prob = self._advance(after, data)
        if log_prob != log_prob:
            raise OptionError(f"{state!r} is not a state of this model. Begin with model.start().")
        return log_prob, State(after)

    @cached_property
    def _advance(self) -> Any:
        return bound(_advance, (self._words, self._trie, self._signature), bytearray(), b"")


@brief_kernel
def _advance(fixed: Any, state: bytearray, data: bytes) -> float:
    """Return the word's score and update the state; or NaN, if it is another model's."""
    table, trie, signature = fixed[0]
    cells = as_uint32(state)
    if len(cells) != len(trie.levels) + 1 or cells[0] != signature:
        return np.nan
    word = find_word(table, data, len(data) - _PADDING_BYTES)
    word = UNK if word < 0 else word
    prefetch_step(trie, cells[1:], word)
    return step(trie, cells[1:], word)
