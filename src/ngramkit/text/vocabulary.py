"""A model's words."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, overload

import numpy as np

from ngramkit.system.arrays import U32, frozen
from ngramkit.system.binding import bound
from ngramkit.system.jit import brief_kernel
from ngramkit.text.blocks import PADDING
from ngramkit.text.markers import BOS, RESERVED_WORDS, UNK
from ngramkit.text.word_table import (
    WordTable,
    find_word,
    find_words,
)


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
