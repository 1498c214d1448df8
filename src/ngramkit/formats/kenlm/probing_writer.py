"""Writing KenLM's probing format. Our ids serve as its word numbers.

Orders are inserted from the lowest. Threads flag each n-gram's context and suffix on the order
below, while the caller's thread alone inserts. KenLM reaches an n-gram through both, so where a
pruned model lacks one, it is added with the score that backing off gives.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError, warn
from ngramkit.formats.arpa_meaning import LOG_ZERO, Mark
from ngramkit.formats.kenlm.header import PROBING, Header
from ngramkit.formats.kenlm.probing_file import plan_tables, unigram_cell
from ngramkit.system.arrays import I64, U8, U32, U64, mapped_zeros
from ngramkit.system.intrinsics import choose, prefetch, store8
from ngramkit.system.jit import helper, kernel, signed, unsigned
from ngramkit.system.progress import progress
from ngramkit.system.threads import map_in_order, slices
from ngramkit.tables.listing import Listing
from ngramkit.tables.probing import KEY_CELLS, Probing, chained, home, murmur, probe, table_at
from ngramkit.text.markers import BOS, EOS
from ngramkit.text.vocabulary import Vocabulary
from ngramkit.text.word_table import TEXT_PADDING, WordTable

# Given an order, yields tasks that each return some of its n-grams.
Source = Callable[[int], Iterable[Callable[[], Listing]]]

_USUAL_MULTIPLIER = 1.5
_KENLM_MAX_ORDER = 6
_LAG = 24
_RING = 32
_WRITE_BYTES = 1 << 24
_DONE, _FULL, _DUPLICATE = range(3)


class TablesFullError(Exception):
    """The added n-grams need a larger multiplier."""


class DuplicateKeyError(Exception):
    """An n-gram came twice, or two have the same hash."""


class _Keyed(NamedTuple):
    listing: Listing
    keys: U64
    is_whole: U8  # per n-gram, whether its context and suffix were both found


def write_probing(
    vocabulary: Vocabulary,
    counts: Sequence[int],
    source: Source,
    mark: Mark,
    file: BinaryIO,
    threads: int,
    room: int = 1,
) -> None:
    """Write the file, with tables `room` times the usual size. Nothing is written on a failure."""
    _, text, offsets = vocabulary.table
    if not text[:-TEXT_PADDING].all():
        raise ModelFileError("a word holds the character NUL, which KenLM's format cannot store.")
    if len(counts) > _KENLM_MAX_ORDER:
        warn(f"KenLM must be compiled with a higher KENLM_MAX_ORDER to load order {len(counts)}.")
    padded = counts if len(counts) > 1 else [*counts, 0]  # KenLM has no unigram models
    claimed = [max(count, room - 1) for count in padded[1:]]  # nothing times 0 makes room
    header = Header(PROBING, _USUAL_MULTIPLIER * room, True, [counts[0], *claimed])
    levels, size = plan_tables(header)
    data = mapped_zeros(size, np.uint8)
    data[: header.size + 8] = np.frombuffer(
        header.packed() + np.array([0, counts[0]], "<u4").tobytes(), np.uint8
    )
    model = Probing(data, data.view(np.float32), levels, BOS, EOS)
    _insert_words(model, vocabulary.table)

    free = levels[:, 1] - np.array([0, *padded], np.int64) - 1  # probing needs one empty slot
    with progress("hashing", sum(counts), " n-grams") as advance:
        for order in range(1, len(counts) + 1):
            for keyed in map_in_order(lambda task: _keyed(model, task()), source(order), threads):
                status = _insert(model, keyed, free)
                if status != _DONE:
                    raise TablesFullError if status == _FULL else DuplicateKeyError
                advance(len(keyed.keys))
    opening = unigram_cell(model, BOS)
    model.values[opening] = np.copysign(mark.number, model.values[opening])
    for part in slices(size, _WRITE_BYTES):
        file.write(data[part].data)
    file.write(np.insert(text[:-TEXT_PADDING], offsets[1:], 0).data)


def _keyed(model: Probing, listing: Listing) -> _Keyed:
    count = len(listing.probs)
    keyed = _Keyed(listing, np.empty(count, np.uint64), np.empty(count, np.uint8))
    _flag_parts(model, keyed, np.empty((_RING, 4), np.uint64))
    return keyed


@kernel
def _insert_words(model: Probing, words: WordTable) -> None:
    table = table_at(model, 0)
    for word in range(1, len(words.offsets) - 1):  # <unk> is whatever is not found
        start = words.offsets[word]
        key = murmur(words.text, start, words.offsets[word + 1] - start)
        at = probe(model, table, home(model, table, key), key)[0]
        store8(model.data, 4 * at + 4, unsigned(word) << unsigned(32))
        store8(model.data, 4 * at, key)


@helper
def _key(words: U32, first: int, end: int) -> Any:
    key = unsigned(words[end - 1])
    for index in range(end - 2, first - 1, -1):
        key = chained(key, signed(words[unsigned(index)]))
    return key


@helper
def _home(model: Probing, order: int, key: Any) -> int:
    table = table_at(model, order)
    if order > 1:
        return home(model, table, key)
    prefetch(model.values, table.start + signed(key) * table.width)
    return table.start + signed(key) * table.width


@helper
def _value_cell(model: Probing, order: int, at: int, key: Any) -> tuple[int, bool]:
    """Return the cell of an n-gram's probability, which its back-off follows, if it is there."""
    if order == 1:
        return at, True
    at, found = probe(model, table_at(model, order), at, key)
    return at + KEY_CELLS, found


@helper
def _flag(model: Probing, context: int, suffix: int) -> None:
    model.values[unsigned(suffix)] = abs(model.values[unsigned(suffix)])
    model.values[unsigned(context + 1)] += np.float32(0)  # turns -0.0 into 0.0


@kernel
def _flag_parts(model: Probing, keyed: _Keyed, ring: U64) -> None:
    words = keyed.listing.words
    count, order = words.shape
    for ahead in range(count + _LAG):
        if ahead < count:
            keyed.keys[ahead], keyed.is_whole[ahead] = words[ahead, 0], True
            if order > 1:
                context = _key(words[ahead], signed(0), order - 1)
                suffix = _key(words[ahead], signed(1), order)
                keyed.keys[ahead] = chained(suffix, signed(words[ahead, 0]))
                slot = ring[ahead % _RING]
                slot[0], slot[1] = context, _home(model, order - 1, context)
                slot[2], slot[3] = suffix, _home(model, order - 1, suffix)
        if ahead >= _LAG and order > 1:
            slot = ring[(ahead - _LAG) % _RING]
            context_cell, has_context = _value_cell(model, order - 1, signed(slot[1]), slot[0])
            suffix_cell, has_suffix = _value_cell(model, order - 1, signed(slot[3]), slot[2])
            keyed.is_whole[ahead - _LAG] = has_context and has_suffix
            if has_context and has_suffix:
                _flag(model, context_cell, suffix_cell)


@helper
def _store(model: Probing, order: int, at: int, key: Any, prob: Any, backoff: Any) -> None:
    """Write an entry, flagged as part of nothing. The key goes last, as other threads may look."""
    model.values[unsigned(at)] = -abs(choose(prob == -np.inf, LOG_ZERO, prob))
    if order + 1 < len(model.levels):
        model.values[unsigned(at + 1)] = (
            LOG_ZERO if backoff == -np.inf else backoff if backoff else -0.0
        )
    if order > 1:
        store8(model.data, 4 * (at - KEY_CELLS), key)


@helper
def _cell_of(model: Probing, words: U32, first: int, end: int) -> tuple[int, bool]:
    key = _key(words, first, end)
    return _value_cell(model, end - first, _home(model, end - first, key), key)


@helper
def _add_parts(model: Probing, words: U32, free: I64) -> bool:
    """Add each missing part of an n-gram, the shortest first. Return whether there was room."""
    for length in range(2, len(words) + 1):
        for first in range(len(words) - length + 1):
            end = first + length
            context = _cell_of(model, words, first, end - 1)[0]
            suffix = _cell_of(model, words, first + 1, end)[0]
            _flag(model, context, suffix)
            at, found = _cell_of(model, words, first, end)
            if not found and length < len(words):
                if free[length] <= 0:
                    return False
                free[length] -= 1
                prob = min(model.values[context + 1] - abs(model.values[suffix]), 0.0)
                _store(model, length, at, _key(words, first, end), prob, 0.0)
    return True


@kernel
def _insert(model: Probing, keyed: _Keyed, free: I64) -> int:
    words, probs, backoffs = keyed.listing
    count, order = words.shape
    for row in range(count):
        _home(model, order, keyed.keys[min(row + _LAG, count - 1)])
        if not keyed.is_whole[row] and not _add_parts(model, words[row], free):
            return _FULL
        key = keyed.keys[row]
        at, found = _value_cell(model, order, _home(model, order, key), key)
        if found and order > 1:
            return _DUPLICATE
        _store(model, order, at, key, np.float64(probs[row]), np.float64(backoffs[row]))
    return _DONE
