"""Scoring one word at a time, from a state."""

from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from ngramkit.errors import OptionError, TextError
from ngramkit.system.arrays import U32
from ngramkit.system.binding import bound
from ngramkit.system.intrinsics import as_uint32
from ngramkit.system.jit import brief_kernel
from ngramkit.tables.engine import Engine, find_word, step
from ngramkit.text.blocks import PADDING
from ngramkit.text.markers import UNK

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

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._is_plain = engine.tokenizer.is_plain
        self._signature = engine.signature()
        self.empty = State(np.array([self._signature, *engine.no_contexts()], np.uint32).tobytes())

    def advance(self, state: State, word: Any) -> tuple[float, State, int]:
        """Return a word's score, the state after it, and the matched length."""
        try:
            is_ready = str.isascii(word) and self._is_plain
            data = (word if is_ready else self._engine.tokenizer.word(word)).encode() + PADDING
        except (TypeError, UnicodeError) as cause:
            if isinstance(word, Integral):
                return self.advance(state, str(word))
            raise TextError(f"{word!r} is not a word ({cause}).") from cause
        after = bytearray(state if type(state) is State else b"")
        log_prob, length = self._advance(after, data)
        if log_prob != log_prob:
            raise OptionError(f"{state!r} is not a state of this model. Begin with model.start().")
        return log_prob, State(after), length

    @cached_property
    def _advance(self) -> Any:
        fixed = (self._engine.words, self._engine.ngrams, self._signature, len(self.empty))
        return bound(_advance, fixed, bytearray(), b"")


@brief_kernel
def _advance(fixed: Any, state: bytearray, data: bytes) -> tuple[float, int]:
    """Return a word's score and length, and update the state; or NaN, if it is another model's."""
    words, ngrams, signature, size = fixed[0]
    cells = as_uint32(state)
    if len(state) != size or cells[0] != signature:
        return np.nan, 0
    word = find_word(words, data, len(data) - _PADDING_BYTES)
    log_prob, length = step(ngrams, cells[1:], max(word, UNK))
    return log_prob, length
