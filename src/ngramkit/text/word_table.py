"""The hash table from a word's bytes to its id. It compares the bytes, so it is exact.

A slot is two uint64. The first holds the word's first 8 bytes. The second holds, from its low
end, 3 more bytes, the length (at most 255) and the id. Most words are thus settled in one cache
line; longer ones are checked against `text`. An empty slot is zero.
"""

from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import I64, U8, U32, U64
from ngramkit.system.intrinsics import load8, prefetch, store8
from ngramkit.system.jit import helper, kernel

TEXT_PADDING = 16  # spare bytes after the last word, for reads of 8 and 16 bytes

_INLINE_BYTES = 11
_BATCH = 64  # words whose slots are prefetched together
_LOW_HALF = np.uint64(0xFFFF_FFFF)
_HALF = np.uint64(32)
_MULTIPLIER = np.uint64(0x9E37_79B9_7F4A_7C15)
_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


class WordTable(NamedTuple):
    slots: U64
    text: U8  # the words in id order, back to back
    offsets: I64  # where each word starts in `text`, then where the last one ends


@helper
def _bytes_at(data: Any, start: int, count: int) -> Any:
    """Return up to 8 bytes, of which `count` are wanted, as a number."""
    return load8(data, start) & _BYTE_MASKS[np.uint64(min(max(count, 0), 8))]


@helper
def _mixed(state: Any, more: Any) -> Any:
    product = (state ^ more) * _MULTIPLIER
    return product ^ (product >> _HALF)


@helper
def _key(data: Any, start: int, length: int) -> tuple[Any, Any, Any]:
    """Return a word's hash, and the two halves of its slot without the id."""
    head = _bytes_at(data, start, length)
    tail = _bytes_at(data, start + 8, min(length, _INLINE_BYTES) - 8)
    tail |= np.uint64(min(length, 255) << 24)
    hashed = _mixed(_mixed(_MULTIPLIER, head), tail)
    done = _INLINE_BYTES
    while done < length:
        hashed = _mixed(hashed, _bytes_at(data, start + done, length - done))
        done += 8
    return hashed, head, tail


@helper
def _home(table: WordTable, hashed: Any) -> Any:
    """Return where to start looking. Ids follow the hash's top bits, so this takes the others."""
    return ((hashed & _LOW_HALF) * np.uint64(len(table.slots) >> 1) >> _HALF) << np.uint64(1)


@helper
def _has_same_end(table: WordTable, word: int, data: Any, start: int, length: int) -> bool:
    stored = table.offsets[word]
    if not 0 <= stored <= len(table.text) - TEXT_PADDING - length:  # only in a damaged file
        return False
    same = table.offsets[word + 1] - stored == length
    done = _INLINE_BYTES
    while done < length:
        rest = length - done
        same &= _bytes_at(table.text, stored + done, rest) == _bytes_at(data, start + done, rest)
        done += 8
    return bool(same)


@helper
def probe(table: WordTable, data: Any, start: int, length: int) -> tuple[int, Any]:
    """Return a word's id and its slot; or -1, and the empty slot where it would go."""
    hashed, head, tail = _key(data, start, length)
    at = _home(table, hashed)
    for _ in range(len(table.slots)):  # a damaged table may have no empty slot
        second = table.slots[at + np.uint64(1)]
        if second == 0:
            break
        word = int(np.int64(second >> _HALF))
        matches = (table.slots[at] == head) & (second & _LOW_HALF == tail)
        if matches and word < len(table.offsets) - 1:
            if length <= _INLINE_BYTES or _has_same_end(table, word, data, start, length):
                return word, at
        at += np.uint64(2)
        if at == np.uint64(len(table.slots)):
            at = np.uint64(0)
    return -1, at


@helper
def _prefetch_homes(table: WordTable, data: bytes, starts: U32, ends: U32, first: int) -> None:
    for index in range(first, min(first + _BATCH, len(starts))):
        start = int(np.int64(starts[index]))
        prefetch(table.slots, _home(table, _key(data, start, ends[index] - start)[0]))


@kernel
def find_words(
    table: WordTable, data: bytes, starts: U32, ends: U32, missing: int, ids: U32
) -> None:
    """Fill `ids` with each word's id, or with `missing`."""
    for first in range(0, len(starts), _BATCH):
        _prefetch_homes(table, data, starts, ends, first)
        for index in range(first, min(first + _BATCH, len(starts))):
            start = int(np.int64(starts[index]))
            word = probe(table, data, start, ends[index] - start)[0]
            ids[index] = missing if word < 0 else word


@kernel
def add_words(
    table: WordTable, size: int, data: bytes, starts: Any, ends: Any, ids: U32, hashes: U64
) -> int:
    """Like `find_words`, but number new words from `size` on and keep their hashes.

    The table must have room for every word to be new. Return its new size.
    """
    for first in range(0, len(starts), _BATCH):
        _prefetch_homes(table, data, starts, ends, first)
        for index in range(first, min(first + _BATCH, len(starts))):
            start = int(np.int64(starts[index]))
            length = ends[index] - start
            word, at = probe(table, data, start, length)
            if word < 0:
                word = size
                size += 1
                hashes[word], head, tail = _key(data, start, length)
                table.slots[at] = head
                table.slots[at + np.uint64(1)] = tail | np.uint64(word) << _HALF
                stored = table.offsets[word]
                for done in range(0, length, 8):
                    store8(table.text, stored + done, load8(data, start + done))
                table.offsets[size] = stored + length
            ids[index] = word
    return size
