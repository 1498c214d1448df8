"""Reading a training text into one column of word numbers."""

import contextlib
import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

from ngramkit.errors import TextError
from ngramkit.system.arrays import I64, U32, Arenas, mapped_zeros
from ngramkit.system.columns import Column, Piece, Stored, read
from ngramkit.system.jit import kernel
from ngramkit.system.memory import MIB
from ngramkit.system.threads import map_in_order, run_all, slices
from ngramkit.system.workshop import Workshop
from ngramkit.text.blocks import BLOCK_BYTES, Block
from ngramkit.text.collecting import WordCollector
from ngramkit.text.diagnosis import warn_if_one_line
from ngramkit.text.markers import BOS, EOS, Framing
from ngramkit.text.numbering import frame_block
from ngramkit.text.sources import Text, describe, in_short_blocks, read_text, warn_if_file_names
from ngramkit.text.tokenizers import Tokenizer
from ngramkit.text.vocabulary import Vocabulary

_COUNTED_AT_ONCE = 1 << 20
_BYTES_PER_BLOCK_BYTE = 12  # while a block is split and numbered


class Numbered(NamedTuple):
    """Each sentence with its markers, between an EOS and a BOS as if there were more.

    With no boundaries there is only an EOS before each sentence and after the last.
    """

    numbers: Column  # words are numbered as they were first met
    ids_by_number: U32

    def ids(self, part: slice) -> U32:
        numbers = self.numbers[part]
        ids = np.empty_like(numbers)
        translate(numbers, self.ids_by_number, ids)
        return ids

    def drained(self, threads: int) -> U32:
        """Return all the ids. Pieces are dropped on the way, so that memory does not double."""
        ids, pieces = mapped_zeros(len(self.numbers), np.uint32), self.numbers.pieces

        def drain(index: int) -> None:
            translate(read(pieces[index]), self.ids_by_number, ids[self.numbers.starts[index] :])
            pieces[index] = ids[:0].copy()

        run_all(drain, range(len(pieces)), threads)
        return ids


class Corpus(NamedTuple):
    vocabulary: Vocabulary
    text: Numbered
    sentences: int
    boundaries: bool
    digest: str  # of the text as it was read
    is_on_disk: bool

    @property
    def tokens(self) -> int:
        """The number of words, and of ends of sentences if there are boundaries."""
        return len(self.text.numbers) - self.sentences - (2 if self.boundaries else 1)

    def word_counts(self) -> I64:
        counts = np.zeros(len(self.vocabulary), np.int64)
        for part in slices(len(self.text.numbers), _COUNTED_AT_ONCE):
            np.add.at(counts, self.text.ids(part), 1)
        return counts


class _Numbers(contextlib.ExitStack):
    """Collects numbers in memory; then, from the time that they will not fit, in a file."""

    def __init__(self, shop: Workshop, bytes_per_token: int) -> None:
        super().__init__()
        self.length = 0
        self.path: str | None = None
        self._shop, self._bytes_per_token = shop, bytes_per_token
        self._pieces: list[Piece] = []
        self._arenas = Arenas()

    def append(self, numbers: U32) -> None:
        self.length += len(numbers)
        if self.path is None and self._shop.needs_disk(self.length * self._bytes_per_token):
            self.path = str(self._shop.new_file())
            self._file = self.enter_context(open(self.path, "xb"))  # noqa: SIM115
            self._file.writelines(read(piece).data for piece in self._pieces)
            self._pieces, self._arenas = [], Arenas()
        if self.path is None:
            self._pieces += self._arenas.keep(numbers)
        else:
            self._file.write(numbers.data)

    def column(self) -> Column:
        if self.path is None:
            return Column(self._pieces)
        return Column([Stored(self.path, 0, np.dtype(np.uint32), self.length)])


def read_corpus(
    text: Text,
    tokenizer: Tokenizer,
    shop: Workshop,
    *,
    bytes_per_token: int = 0,
    boundaries: bool = True,
    words: Sequence[str] = (),
    keep_empty: bool = False,
    keep_blank: bool = False,
    watch: Callable[[U32], None] | None = None,
) -> Corpus:
    """Number the words of a text. They go to disk if `bytes_per_token` would pass the budget.

    The vocabulary also gets `words`, whether the text has them or not. With `keep_empty`, an
    empty sentence passed from Python counts; with `keep_blank` too, so does a file's blank line.
    `watch` sees each block's numbers, in order.
    """
    warn_if_file_names(text)
    name, collector, digest = describe(text), WordCollector(), hashlib.sha256()
    collector.add_words(words)

    def number(block: Block) -> tuple[U32, int, list[int]]:
        _require_room_for(block, shop)
        framing = Framing(skip_blank=not keep_empty or (bool(block.source) and not keep_blank))
        numbers, sentences = _number_block(block, tokenizer, collector, framing)
        checksums = [len(numbers), *map(crc32, (block.data, *(block.integers or ())))]
        return numbers if boundaries else numbers[numbers != BOS], sentences, checksums

    blocks = read_text(in_short_blocks(text) if tokenizer.cuts_at_spaces else text, "reading")
    sentences = 0
    with _Numbers(shop, bytes_per_token) as store:
        store.append(np.array([EOS], np.uint32))
        for numbers, count, checksums in map_in_order(number, blocks, shop.threads):
            sentences += count
            digest.update(repr(checksums).encode())
            size = f"it has {len(collector):,} words after {sentences:,} sentences"
            shop.hold(f"the vocabulary of {name}", collector.peak_bytes, size)
            store.append(numbers)
            if watch:
                watch(numbers)
        store.append(np.array([BOS] * boundaries, np.uint32))
    if not sentences:
        raise TextError(f"{name} is empty: there are no words to learn from.")
    if boundaries:
        warn_if_one_line(name, sentences, store.length - 4)
    vocabulary, ids = collector.finish()
    numbered = Numbered(store.column(), ids)
    return Corpus(vocabulary, numbered, sentences, boundaries, digest.hexdigest(), bool(store.path))


def _require_room_for(block: Block, shop: Workshop) -> None:
    size = len(block.data)
    if size > 8 * BLOCK_BYTES and size * _BYTES_PER_BLOCK_BYTE > shop.task_room:
        raise TextError(
            f"there is a line of {size // MIB:,} MB near {block.place(0)} that cannot be read in "
            f"parts, and does not fit in {shop.budget // MIB:,}M. Split it, or give more --memory."
        )


def _number_block(
    block: Block, tokenizer: Tokenizer, collector: WordCollector, framing: Framing
) -> tuple[U32, int]:
    """Return a block's numbers, and how many sentences end in it."""
    framed, stray_line = frame_block(block, tokenizer, collector.add, framing)
    if stray_line >= 0 and tokenizer.lowercase:  # <S> was no marker as typed: it stays <unk>
        as_typed = Tokenizer(tokenizer.name, False, tokenizer.file)
        stray_line = frame_block(block, as_typed, WordCollector().add, framing)[1]
    if stray_line >= 0:
        raise TextError(
            f"{block.place(stray_line)} has <s> or </s> inside it. They may only stand around a "
            "sentence: put each sentence on a line of its own, or remove them."
        )
    # Each cut left a marker and a stub. With `chars`, it also left the gap on both its sides.
    before, after = block.cuts
    start, end = before * (2 + (tokenizer.name == "chars")), len(framed.ids) - 2 * after
    return framed.ids[start:end], len(framed.first_words) - after


@kernel
def translate(numbers: U32, ids_by_number: U32, ids: U32) -> None:
    for index in range(len(numbers)):
        ids[index] = ids_by_number[numbers[index]]
