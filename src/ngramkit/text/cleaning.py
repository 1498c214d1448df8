"""Finding the few words that normalising or lowering may change, so that Python sees only those.

This is Unicode's quick check for NFC, on UTF-8. A character is suspect until `learn` has met it.
"""

import functools
import re
import unicodedata
from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngramkit.system.arrays import U8
from ngramkit.system.binding import bound
from ngramkit.system.intrinsics import VECTOR_BYTES, lanes_at_least, load8, trailing_zeros
from ngramkit.system.jit import brief_kernel, helper, kernel, signed, unsigned
from ngramkit.text.blocks import PADDING

# A character's traits. The low byte is its combining class.
UNNORMAL, UPPER, _SEEN, _JOINS, _JOINABLE = (1 << bit for bit in range(8, 13))
_CLASS = 0xFF
_TRAITS = np.zeros(0x110000, np.uint16)
_LEARNED = set(map(chr, range(0x80)))
_FENCE, _SPACE = 0xFF, ord(" ")  # UTF-8 never has the first
_LONG_RUN = re.compile(r"[^\w\s]{500,}")


class Suspects(NamedTuple):
    traits: NDArray[np.uint16]
    unwanted: int  # UNNORMAL, UPPER, both or neither. What is not UTF-8 is always suspect.


def suspects(unwanted: int) -> Suspects:
    return Suspects(_TRAITS, unwanted)


def suspect_finder(unwanted: int) -> Any:
    """Return a quick test of whether a padded text has a suspect character."""
    return bound(_has_suspect, suspects(unwanted), b"")


def nfc(text: str) -> str:
    """Python sorts combining marks in quadratic time, so long runs of them are sorted first."""
    return unicodedata.normalize("NFC", _LONG_RUN.sub(_sorted, text) if len(text) > 500 else text)


def _sorted(match: re.Match[str]) -> str:
    apart = "".join(map(functools.partial(unicodedata.normalize, "NFD"), match[0]))
    runs = groupby(apart, lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)


def with_words_cleaned(data: bytes, unwanted: int, clean: Callable[[str], str]) -> bytes:
    """Apply `clean` to a padded text's suspect words. Return the same object if none changes."""
    out = np.empty(2 * len(data), np.uint8)
    size = _fence_suspects(suspects(unwanted), data, out)
    if not size:
        return data
    if data.find(_FENCE) >= 0:
        data.decode()  # to raise
    pieces = out[:size].tobytes().split(bytes([_FENCE]))
    typed = b"\n".join(pieces[1::2]).decode()
    learn(typed)
    if (cleaned := clean(typed)) == typed:
        return data
    pieces[1::2] = cleaned.encode().split(b"\n")
    return b"".join([*pieces, PADDING])


def learn(text: str) -> None:
    """Note the traits of a text's characters, for later texts."""
    if not _LEARNED.issuperset(text):
        for character in set(text) - _LEARNED:
            _TRAITS[ord(character)] = _traits_of(character)
            _LEARNED.add(character)


def _traits_of(character: str) -> int:
    apart, category = unicodedata.normalize("NFD", character), unicodedata.category(character)
    may_join = category[0] == "M" or category == "Lo"
    firsts, seconds = _composing_pairs() if may_join else (character, "")
    is_jamo = "\u1100" <= character <= "\u11ff"
    is_unnormal = nfc(character) != character or character.isspace() or character == "\ufeff"
    return (
        unicodedata.combining(character)
        | _SEEN * (category != "Cs")
        | UNNORMAL * (is_unnormal or is_jamo)
        | UPPER * (character.lower() != character)
        | _JOINS * (apart[0] in seconds)
        | _JOINABLE * (character in firsts or apart != character)
    )


@functools.cache
def _composing_pairs() -> tuple[set[str], set[str]]:
    """Return the characters that stand first, and second, in the pairs that NFC joins."""
    codes = np.arange(0x2_0000, dtype="<u4")  # later planes have no such pairs
    every = codes.tobytes().decode("utf-32-le", "replace")
    spellings = (own.split() for own in filter(None, map(unicodedata.decomposition, every)))
    pairs = ["".join(chr(int(n, 16)) for n in own) for own in spellings if "<" not in own[0]]
    pairs = [pair for pair in pairs if len(pair) == 2 and len(nfc(pair)) == 1]
    return {pair[0] for pair in pairs}, {pair[1] for pair in pairs}


@helper
def character_at(data: Any, at: int) -> tuple[int, int]:
    """Return a code point and its length in bytes. What is not UTF-8 gives a surrogate."""
    four = signed(load8(data, at))
    lead, second, third, fourth = (
        four & 0xFF,
        four >> 8 & 0x3F,
        four >> 16 & 0x3F,
        four >> 24 & 0x3F,
    )
    if lead < 0x80:
        return lead, 1
    if four & 0xC0E0 == 0x80C0 and lead >= 0xC2:
        return (lead & 0x1F) << 6 | second, 2
    code = (lead & 0x0F) << 12 | second << 6 | third
    if four & 0xC0_C0F0 == 0x80_80E0 and code >= 0x800:
        return code, 3
    code = code << 6 | fourth
    if four & 0xC0C0_C0F8 == 0x8080_80F0 and 0x1_0000 <= code < 0x11_0000:
        return code, 4
    return 0xD800, 1


@helper
def first_suspect(rule: Suspects, data: Any, at: int, end: int) -> int:
    """Return where the first suspect character from `at` on is in a padded text, or `end`.

    It goes from one character outside ASCII to the next by a mask, so spaces mispredict nothing.
    """
    before, after = _JOINABLE, at  # the last such character's traits, and where it ends
    for first in range(at, end, VECTOR_BYTES):
        lanes = lanes_at_least(data, first, 0x80) & ~unsigned((1 << max(after - first, 0)) - 1)
        while lanes:
            lane = trailing_zeros(lanes)
            if first + lane >= end:
                return end
            code, size = character_at(data, first + lane)
            own = signed(rule.traits[unsigned(code)])
            if own & (_SEEN | rule.unwanted) != _SEEN:
                return int(first + lane)
            if own & (_JOINS | _CLASS) and rule.unwanted & UNNORMAL:
                before = before if after == first + lane else _JOINABLE
                may_join = own & _JOINS and before & (_JOINABLE | _CLASS)
                if may_join or 0 < own & _CLASS < before & _CLASS:
                    return int(first + lane)
            before, after = own, first + lane + size
            lanes &= ~(unsigned((1 << size) - 1) << unsigned(lane))
    return end


@helper
def has_suspect(rule: Suspects, data: bytes) -> bool:
    end = len(data) - VECTOR_BYTES
    return first_suspect(rule, data, signed(0), end) < end


@brief_kernel
def _has_suspect(rule: Any, data: bytes) -> bool:
    return has_suspect(rule[0], data)


@kernel
def _fence_suspects(rule: Suspects, data: bytes, out: U8) -> int:
    """Copy a text less its padding, with fences around each suspect word. With none, return 0."""
    end = len(data) - VECTOR_BYTES
    done = size = signed(0)
    while done < end:
        first = last = first_suspect(rule, data, done, end)
        if first == end and not size:
            return 0
        while first < end and first > done and data[first - 1] > _SPACE:
            first -= 1
        while last < end and data[last] > _SPACE:
            last += 1
        for start, stop in ((done, first), (first, last)):
            for index in range(stop - start):
                out[unsigned(size + index)] = data[unsigned(start + index)]
            out[size + stop - start] = _FENCE
            size += stop - start + 1
        done = last
    return size
