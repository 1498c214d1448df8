"""The hash table from a word's bytes to its id. It compares the bytes, so it is exact.

A slot is two uint64. The first holds the word's first 8 bytes. The second holds, from its low
end, 3 more bytes, the length (at most 255) and the id. Most words are thus settled in one cache
line; longer ones are checked against `text`. An empty slot is zero. Probing is linear, from the
start of a bucket of four slots.
"""

from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import I64, U8, U32, U64
from ngramkit.system.intrinsics import lanes_equal, load8, prefetch, store8, trailing_zeros
from ngramkit.system.jit import helper, kernel, signed, unsigned

BUCKET_CELLS = 8
TEXT_PADDING = 16  # spare bytes after the last word, for reads of 8 and 16 bytes

_INLINE_BYTES = 11
_BATCH = 64  # words whose slots are prefetched together
_LOW_HALF = unsigned(0xFFFF_FFFF)
_HALF = unsigned(32)
_MULTIPLIER = unsigned(0x9E37_79B9_7F4A_7C15)
_HEAD_MASKS = np.array([(1 << 8 * min(n, 8)) - 1 for n in range(_INLINE_BYTES + 1)], np.uint64)
_TAIL_MASKS = np.array([(1 << 8 * max(n - 8, 0)) - 1 for n in range(_INLINE_BYTES + 1)], np.uint64)


class WordTable(NamedTuple):
    slots: U64
    text: U8  # the words in id order, back to back
    offsets: I64  # where each word starts in `text`, then where the last one ends


@helper
def _bytes_at(data: Any, start: int, count: int) -> Any:
    """Return up to 8 bytes, of which `count` are wanted, as a number."""
    return load8(data, start) & _HEAD_MASKS[unsigned(min(max(count, 0), 8))]


@helper
def _mixed(state: Any, more: Any) -> Any:
    product = (state ^ more) * _MULTIPLIER
    return product ^ (product >> _HALF)


@helper
def _key(data: Any, start: int, length: int) -> tuple[Any, Any]:
    """Return the two halves of a word's slot, without the id."""
    inline = unsigned(min(length, _INLINE_BYTES))
    tail = load8(data, start + 8) & _TAIL_MASKS[inline]
    return load8(data, start) & _HEAD_MASKS[inline], tail | unsigned(min(length, 255) << 24)


@helper
def _hash(data: Any, start: int, length: int) -> Any:
    head, tail = _key(data, start, length)
    hashed = _mixed(_mixed(_MULTIPLIER, head), tail)
    done = _INLINE_BYTES
    while True:  # once for nearly every word, even if for no bytes: the branch then predicts well
        hashed = _mixed(hashed, _bytes_at(data, start + done, length - done))
        done += 8
        if done >= length:
            return hashed


@helper
def _home(table: WordTable, hashed: Any) -> Any:
    """Return where to start looking. Ids follow the hash's top bits, so this takes the others."""
    return (hashed & _LOW_HALF) * unsigned(len(table.slots) // BUCKET_CELLS) >> _HALF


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
def _holds(table: WordTable, at: Any, data: Any, start: int, length: int) -> bool:
    head, tail = _key(data, start, length)
    second = table.slots[at + unsigned(1)]
    word = signed(second >> _HALF)
    if table.slots[at] != head or second & _LOW_HALF != tail or word >= len(table.offsets) - 1:
        return False
    return length <= _INLINE_BYTES or _has_same_end(table, word, data, start, length)


@helper
def _probe(table: WordTable, bucket: Any, data: Any, start: int, length: int) -> tuple[int, Any]:
    """Return a word's id and its slot; or -1, and the empty slot where it would go."""
    at = unsigned(bucket) * unsigned(BUCKET_CELLS)
    heads = lanes_equal(table.slots, at, _key(data, start, length)[0]) & unsigned(0b0101_0101)
    at += unsigned(trailing_zeros(heads) & 7)  # the slots before that one cannot hold the word
    for _ in range(len(table.slots)):  # a damaged table may have no empty slot
        if table.slots[at + unsigned(1)] == 0:
            break
        if _holds(table, at, data, start, length):
            return signed(table.slots[at + unsigned(1)] >> _HALF), at
        at += unsigned(2)
        if at == unsigned(len(table.slots)):
            at = unsigned(0)
    return -1, at


@helper
def find_word(table: WordTable, data: bytes, length: int) -> int:
    """Return the id of the word that a padded text starts with, or -1."""
    start = signed(0)
    return _probe(table, _home(table, _hash(data, start, length)), data, start, length)[0]


@helper
def _prefetch_homes(
    table: WordTable, data: bytes, starts: U32, ends: U32, first: int, buckets: U32
) -> None:
    for index in range(first, min(first + _BATCH, len(starts))):
        at = unsigned(index)
        start = signed(starts[at])
        buckets[at] = _home(table, _hash(data, start, ends[at] - start))
        prefetch(table.slots, signed(buckets[at]) * BUCKET_CELLS)


@kernel
def find_words(
    table: WordTable, data: bytes, starts: U32, ends: U32, missing: int, ids: U32
) -> None:
    """Fill `ids` with each word's id, or with `missing`."""
    for first in range(0, len(starts), _BATCH):
        _prefetch_homes(table, data, starts, ends, first, ids)
        for index in range(first, min(first + _BATCH, len(starts))):
            at = unsigned(index)
            start = signed(starts[at])
            word = _probe(table, ids[at], data, start, ends[at] - start)[0]
            ids[at] = missing if word < 0 else word


@kernel
def add_words(
    table: WordTable, size: int, data: bytes, starts: U32, ends: U32, ids: U32, hashes: U64
) -> int:
    """Like `find_words`, but number new words from `size` on and keep their hashes.

    The table must have room for every word to be new. Return its new size.
    """
    for first in range(0, len(starts), _BATCH):
        _prefetch_homes(table, data, starts, ends, first, ids)
        for index in range(first, min(first + _BATCH, len(starts))):
            at = unsigned(index)
            start = signed(starts[at])
            length = ends[at] - start
            word, slot = _probe(table, ids[at], data, start, length)
            if word < 0:
                word = size
                size += 1
                hashes[word] = _hash(data, start, length)
                table.slots[slot], tail = _key(data, start, length)
                table.slots[slot + unsigned(1)] = tail | unsigned(word) << _HALF
                stored = table.offsets[word]
                for done in range(0, length, 8):
                    store8(table.text, stored + done, load8(data, start + done))
                table.offsets[size] = stored + length
            ids[at] = word
    return size
