"""Scoring one word at a time, from a state."""

from collections.abc import Callable
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ngramkit.errors import OptionError, TextError
from ngramkit.system.arrays import U32
from ngramkit.system.binding import bound
from ngramkit.system.intrinsics import as_uint32, store8
from ngramkit.system.jit import brief_kernel, helper, signed, unsigned
from ngramkit.system.objects import (
    STACK_BYTES,
    PythonObject,
    bytes_of,
    copied,
    stack_bytes,
    type_id,
    utf8_of,
)
from ngramkit.tables.engine import Engine, find_word, prefetch_step, step
from ngramkit.text.blocks import PADDING
from ngramkit.text.cleaning import UPPER, Suspects, first_suspect, learn, suspects
from ngramkit.text.markers import BOS, EOS, UNK

_PADDING_TEXT, _PADDING_BYTES = PADDING.decode(), len(PADDING)
_CAPITAL_A, _CAPITAL_Z, _LOWER_CASE = ord("A"), ord("Z"), 0x20
_UNREADABLE = -1  # as an id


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


def foreign_state(state: object) -> OptionError:
    return OptionError(f"{state!r} is not a state of this model. Begin with model.start().")


class _Fixed(NamedTuple):
    words: Any
    ngrams: Any
    suspects: Suspects  # the characters that a typed word may not have
    is_respelled: bool  # whether words come through the tokenizer, and padded
    first_known: int  # the lowest id of a word that counts as known
    state_type: int
    state_size: int
    signature: int


class WordCall:
    """A kernel whose last argument is a word.

    Try `typed` first. It takes an ordinary `str` as it is, and returns None for anything else.
    """

    def __init__(self, compiled: Callable[..., Any], arguments: int, stepper: "Stepper") -> None:
        example = [PythonObject()] * arguments
        self.typed = bound(compiled, stepper.fixed, *example)
        self._respelled = bound(compiled, stepper.fixed._replace(is_respelled=True), *example)
        self._tokenizer = stepper.tokenizer

    def __call__(self, *arguments: Any) -> Any:
        *states, word = arguments
        word = str(word) if type(word) is int or isinstance(word, Integral) else word
        try:
            str.encode(word)
        except (TypeError, UnicodeError):
            raise TextError(f"{word!r} is not a word. Give a str of Unicode, or an int.") from None
        learn(word)
        result = self._respelled(*states, self._tokenizer.word(word) + _PADDING_TEXT)
        if result is None:
            raise foreign_state(states[0])
        return result


class Stepper:
    """Moves states on. A state is a signature of the model, then the `contexts` of `step`."""

    def __init__(self, engine: Engine) -> None:
        words, ngrams, self.tokenizer, boundaries = engine
        signature, first_known = engine.signature(), BOS if boundaries else EOS + 1
        self.empty = State(np.array([signature, *engine.no_contexts()], np.uint32).tobytes())
        states = id(State), len(self.empty), signature
        self.fixed = _Fixed(
            words, ngrams, suspects(self.tokenizer.unwanted), False, first_known, *states
        )

    @cached_property
    def advance(self) -> WordCall:
        """Takes a state and a word. Returns the word's score and the state after it."""
        return WordCall(_advance, 2, self)

    @cached_property
    def advance_fully(self) -> WordCall:
        """The same, then the matched length and whether the word is unknown."""
        return WordCall(_advance_fully, 2, self)

    @cached_property
    def knows(self) -> WordCall:
        return WordCall(_knows, 1, self)


@helper
def _id_of(fixed: _Fixed, word: Any) -> int:
    is_text, typed = utf8_of(word)
    if not is_text:
        return _UNREADABLE
    data, size = typed, len(typed) - _PADDING_BYTES
    if not fixed.is_respelled:
        data, size = stack_bytes(), len(typed)
        if size > STACK_BYTES - _PADDING_BYTES:
            return _UNREADABLE
        lowers, bits = fixed.suspects.unwanted & UPPER != 0, 0
        for index in range(size):
            byte = signed(typed[index])
            is_lowered = lowers & (_CAPITAL_A <= byte <= _CAPITAL_Z)
            store8(data, index, unsigned(byte | _LOWER_CASE * is_lowered))  # and zeros after it
            bits |= byte
        if bits >= 0x80 and first_suspect(fixed.suspects, data, signed(0), size) < size:
            return _UNREADABLE
    return int(max(find_word(fixed.words, data, size), UNK))


@helper
def _is_own(fixed: _Fixed, state: Any) -> bool:
    if type_id(state) != fixed.state_type:
        return False
    data = bytes_of(state)
    return bool(len(data) == fixed.state_size and as_uint32(data)[0] == fixed.signature)


@helper
def _moved(fixed: _Fixed, state: Any, word: int) -> tuple[float, Any, int]:
    """The new state is made while memory is being read."""
    prefetch_step(fixed.ngrams, as_uint32(bytes_of(state))[1:], word)
    after = copied(state)
    log_prob, length = step(fixed.ngrams, as_uint32(bytes_of(after))[1:], word)
    return log_prob, after, length


@brief_kernel
def _advance(fixed: Any, state: Any, word: Any) -> tuple[float, Any] | None:
    found = _id_of(fixed[0], word)
    if found == _UNREADABLE or not _is_own(fixed[0], state):
        return None
    log_prob, after, _ = _moved(fixed[0], state, found)
    return log_prob, after


@brief_kernel
def _advance_fully(fixed: Any, state: Any, word: Any) -> tuple[float, Any, int, bool] | None:
    found = _id_of(fixed[0], word)
    if found == _UNREADABLE or not _is_own(fixed[0], state):
        return None
    log_prob, after, length = _moved(fixed[0], state, found)
    return log_prob, after, length, found < fixed[0].first_known


@brief_kernel
def _knows(fixed: Any, word: Any) -> bool | None:
    found = _id_of(fixed[0], word)
    return None if found == _UNREADABLE else found >= fixed[0].first_known
