"""A model's words, and collecting them from text."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ngramkit.errors import TextError
from ngramkit.limits import MAX_VOCABULARY_BYTES, MAX_WORDS
from ngramkit.system.arrays import I64, U32, frozen, mapped_zeros
from ngramkit.system.binding import bound
from ngramkit.system.jit import brief_kernel
from ngramkit.system.threads import slices
from ngramkit.text.blocks import PADDING
from ngramkit.text.markers import BOS, NO_WORD, RESERVED_WORDS, UNK
from ngramkit.text.word_table import (
    BUCKET_CELLS,
    TEXT_PADDING,
    WordTable,
    add_words,
    find_word,
    find_words,
)

_PEAK_BYTES_PER_WORD = 160
_ADDED_AT_ONCE = 1 << 16  # room is made as if all were new, so not too many at once
_WORDS_PER_BUCKET = 2  # half full


class Vocabulary(Sequence[str]):
    """The words of a model, by id: `<unk>`, `<s>`, `</s>`, then the rest in order of hash.

    That order does not depend on the order of the text, and it spreads any set of words evenly
    over the ids, which lets a lookup guess where in a list a word lies.
    """

    def __init__(self, table: WordTable) -> None:
        self.table = WordTable(frozen(table.slots), frozen(table.text), frozen(table.offsets))
        self._text, self._offsets = table.text.data, table.offsets.data  # quicker to index

    def __len__(self) -> int:
        return len(self.table.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return [self[word] for word in range(len(self))[index]]
        word = range(len(self))[index]
        return str(self._text[self._offsets[word] : self._offsets[word + 1]], errors="replace")

    def __iter__(self) -> Iterator[str]:
        text = self.table.text.tobytes()
        for start, end in pairwise(self.table.offsets.tolist()):
            yield text[start:end].decode(errors="replace")

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self._id(word) >= 0

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} words>"

    def index(self, value: str, start: int = 0, stop: int | None = None) -> int:
        """Return a word's id, or raise ValueError."""
        if (word := self._id(value)) not in range(len(self))[start:stop]:
            raise ValueError(f"{value!r} is not in the vocabulary")
        return word

    def find(self, data: bytes, starts: U32, ends: U32, missing: int = UNK) -> U32:
        """Return the ids of the words at these places in a padded text."""
        ids = np.empty(len(starts), np.uint32)
        find_words(self.table, data, starts, ends, missing, ids)
        return ids

    def spans(self) -> tuple[bytes, U32, U32]:
        """Return the words as places in a padded text: within it, even from a damaged file."""
        _, text, offsets = self.table
        bounds = np.maximum.accumulate(offsets.clip(0, len(text))).astype(np.uint32)
        return text.tobytes() + PADDING, bounds[:-1], bounds[1:]

    def subset(self, keep: NDArray[np.bool_]) -> tuple["Vocabulary", U32]:
        """Return some of the words, in the same order, and each old id's new one, or `UNK`."""
        data, starts, ends = self.spans()
        collector = WordCollector()
        numbers = collector.add(data, starts[keep], ends[keep])
        vocabulary, ids = collector.finish()
        new_ids = np.full(len(self), UNK, np.uint32)
        new_ids[keep] = ids[numbers]
        return vocabulary, new_ids

    def ids_of(self, words: Iterable[str], missing: int) -> U32:
        return np.array([missing if (n := self._id(word)) < 0 else n for word in words], np.uint32)

    def _id(self, word: str) -> int:
        data = word.encode(errors="surrogatepass")
        return int(self._find_one(data + PADDING, len(data)))

    @cached_property
    def _find_one(self) -> Any:
        return bound(_find_one, self.table, b"", 0)

    def __reduce__(self) -> tuple[type["Vocabulary"], tuple[WordTable]]:
        return Vocabulary, (self.table,)


class UnmarkedVocabulary(Sequence[str]):
    """A vocabulary as users see it in a model with no boundaries: without `<s>` and `</s>`."""

    def __init__(self, full: Vocabulary) -> None:
        self._full = full

    def __len__(self) -> int:
        return len(self._full) - 2

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        if isinstance(places, range):
            return [self[place] for place in places]
        return self._full[places + 2 if places else UNK]

    def __contains__(self, word: object) -> bool:
        return word in self._full and word not in RESERVED_WORDS[BOS:]

    def index(self, value: str, start: int = 0, stop: int | None = None) -> int:
        place = max(self._full.index(value) - 2, UNK)
        if value not in self or place not in range(len(self))[start:stop]:
            raise ValueError(f"{value!r} is not in the vocabulary")
        return place


def spans_of(words: Sequence[str]) -> tuple[bytes, U32, U32]:
    """Return words as places in a padded text."""
    spellings = [word.encode(errors="surrogatepass") for word in words]
    bounds = np.cumsum([0, *map(len, spellings)]).astype(np.uint32)
    return b"".join(spellings) + PADDING, bounds[:-1], bounds[1:]


def visible_words(vocabulary: Vocabulary, boundaries: bool) -> Sequence[str]:
    return vocabulary if boundaries else UnmarkedVocabulary(vocabulary)


@brief_kernel
def _find_one(table: Any, data: bytes, length: int) -> int:
    return find_word(table[0], data, length)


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
