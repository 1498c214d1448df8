"""Collecting a vocabulary from text."""

import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ngramkit.errors import TextError
from ngramkit.limits import MAX_VOCABULARY_BYTES, MAX_WORDS
from ngramkit.system.arrays import I64, U32, mapped_zeros
from ngramkit.system.threads import slices
from ngramkit.text.blocks import PADDING
from ngramkit.text.markers import NO_WORD, RESERVED_WORDS, UNK
from ngramkit.text.vocabulary import Vocabulary, spans_of
from ngramkit.text.word_table import (
    BUCKET_CELLS,
    TEXT_PADDING,
    WordTable,
    add_words,
)

_PEAK_BYTES_PER_WORD = 160
_ADDED_AT_ONCE = 1 << 16  # room is made as if all were new, so not too many at once
_WORDS_PER_BUCKET = 2  # half full


class WordCollector:
    """Numbers words as it first meets them, after the reserved ones. Threads can share it.

    They look words up with no lock. One that meets a slot half written only misses the word, and
    finds it when it comes to add it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._allocate(0, 0)
        self.add_words(RESERVED_WORDS)

    def __len__(self) -> int:
        return self._size

    @property
    def peak_bytes(self) -> int:
        """The most that these words take at any step of training, with all that is per word."""
        with self._lock:
            return _PEAK_BYTES_PER_WORD * self._size + 4 * int(self._table.offsets[self._size])

    def add_words(self, words: Sequence[str]) -> U32:
        return self.add(*spans_of(words))

    def add(self, data: bytes, starts: U32, ends: U32) -> U32:
        """Return the numbers of the words at these places in a padded text."""
        numbers = Vocabulary(self._table).find(data, starts, ends, NO_WORD)
        unknown = np.flatnonzero(numbers == NO_WORD)
        for part in slices(len(unknown), _ADDED_AT_ONCE):
            new_starts, new_ends = starts[unknown[part]], ends[unknown[part]]
            with self._lock:
                self._make_room(len(new_starts), int((new_ends - new_starts).sum()))
                numbers[unknown[part]] = self._insert(data, new_starts, new_ends)
        return numbers

    def finish(self) -> tuple[Vocabulary, U32]:
        """Return the vocabulary, and the id in it of each number. Nothing can be added after."""
        data, starts, ends = self._words()
        ranking = self._ranking(data)
        self._allocate(len(ranking), len(data) - len(PADDING))
        ids = np.empty(len(ranking), np.uint32)
        ids[ranking] = self._insert(data, starts[ranking], ends[ranking])
        return Vocabulary(self._table), ids

    def _make_room(self, more_words: int, more_bytes: int) -> None:
        words = self._size + more_words
        text_bytes = int(self._table.offsets[self._size]) + more_bytes
        if words > len(self._hashes) or text_bytes > len(self._table.text) - TEXT_PADDING:
            own_words = self._words()
            self._allocate(2 * words, 4 * text_bytes)
            self._insert(*own_words)

    def _allocate(self, words: int, text_bytes: int) -> None:
        self._size = 0
        self._hashes = mapped_zeros(words, np.uint64)
        self._table = WordTable(
            mapped_zeros(
                BUCKET_CELLS * (min(words, MAX_WORDS) // _WORDS_PER_BUCKET + 1), np.uint64
            ),
            mapped_zeros(text_bytes + TEXT_PADDING, np.uint8),
            mapped_zeros(words + 1, np.int64),
        )

    def _insert(self, data: bytes, starts: U32, ends: U32) -> U32:
        ids = np.empty(len(starts), np.uint32)
        self._size = add_words(self._table, self._size, data, starts, ends, ids, self._hashes)
        used = self._table.offsets[self._size]
        self._table.text[used : used + TEXT_PADDING] = 0  # words are copied with what follows them
        if self._size > MAX_WORDS or used > MAX_VOCABULARY_BYTES:
            raise TextError(
                f"the vocabulary is past the limit of {MAX_WORDS:,} words or "
                f"{MAX_VOCABULARY_BYTES:,} bytes. Check that words are separated by spaces."
            )
        return ids

    def _words(self) -> tuple[bytes, U32, U32]:
        offsets = self._table.offsets[: self._size + 1].astype(np.uint32)
        return self._table.text[: offsets[-1]].tobytes() + PADDING, offsets[:-1], offsets[1:]

    def _ranking(self, data: bytes) -> I64:
        """Return the words' numbers in id order. Words with equal hashes go by their bytes."""
        reserved = len(RESERVED_WORDS)
        ranking = reserved + np.argsort(self._hashes[reserved : self._size])
        hashes = self._hashes[ranking]
        ties = np.flatnonzero(hashes[1:] == hashes[:-1])
        tied = sorted({*ties, *(ties + 1)})
        offsets = self._table.offsets
        ranking[tied] = sorted(
            ranking[tied],
            key=lambda word: (self._hashes[word], data[offsets[word] : offsets[word + 1]]),
        )
        return np.concatenate([np.arange(reserved), ranking])


def subset(whole: Vocabulary, keep: NDArray[np.bool_]) -> tuple[Vocabulary, U32]:
    """Return some of the words, in the same order, and each old id's new one, or `UNK`."""
    data, starts, ends = whole.spans()
    collector = WordCollector()
    numbers = collector.add(data, starts[keep], ends[keep])
    vocabulary, ids = collector.finish()
    new_ids = np.full(len(whole), UNK, np.uint32)
    new_ids[keep] = ids[numbers]
    return vocabulary, new_ids
