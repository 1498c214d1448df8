"""Reading a training text into one array of word ids."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ngramkit.errors import TextError
from ngramkit.limits import MAX_TRAINING_TOKENS
from ngramkit.system.arrays import U32, detached, mapped_zeros
from ngramkit.system.jit import kernel
from ngramkit.system.threads import map_in_order, run_all
from ngramkit.text.blocks import Block
from ngramkit.text.diagnosis import warn_if_one_line
from ngramkit.text.markers import BOS, EOS, Framing
from ngramkit.text.numbering import frame_block
from ngramkit.text.sources import Text, describe, read_text, warn_if_file_names
from ngramkit.text.tokenizers import Tokenizer
from ngramkit.text.vocabulary import Vocabulary, WordCollector


class Corpus(NamedTuple):
    """`ids` has each sentence with its markers, between an EOS and a BOS as if there were more.

    With no boundaries it has only an EOS before each sentence and after the last.
    """

    vocabulary: Vocabulary
    ids: U32
    sentences: int
    boundaries: bool

    @property
    def tokens(self) -> int:
        """The number of words, and of ends of sentences if there are boundaries."""
        return len(self.ids) - self.sentences - (2 if self.boundaries else 1)


class _Part(NamedTuple):
    """One block's sentences, in the numbering of the thread that read it."""

    thread: int
    numbers: U32
    sentences: int


def read_corpus(
    text: Text,
    tokenizer: Tokenizer,
    threads: int,
    *,
    boundaries: bool = True,
    words: Sequence[str] = (),
    keep_empty: bool = False,
    keep_blank: bool = False,
) -> Corpus:
    """Number the words of a text. Each thread keeps its own list of them until the end.

    The vocabulary also gets `words`, whether the text has them or not. With `keep_empty`, an
    empty sentence passed from Python counts; with `keep_blank` too, so does a file's blank line.
    """
    warn_if_file_names(text)
    collectors: dict[int, WordCollector] = {}

    def read(block: Block) -> _Part:
        thread = threading.get_ident()
        if thread not in collectors:
            collectors[thread] = WordCollector()
        framing = Framing(skip_blank=not keep_empty or (bool(block.source) and not keep_blank))
        return _Part(thread, *_number_block(block, tokenizer, collectors[thread], framing))

    unplaced: dict[int, _Part] = {}
    starts = [1]
    sentences = 0
    for part in map_in_order(read, read_text(text, "reading"), threads):
        unplaced[len(unplaced)] = part
        sentences += part.sentences
        starts.append(starts[-1] + len(part.numbers))
        if starts[-1] > MAX_TRAINING_TOKENS:
            raise TextError(
                f"{describe(text)} has more than {MAX_TRAINING_TOKENS:,} tokens, the most that "
                "one model can be trained on. Use a part of it."
            )
    if starts[-1] == 1:
        raise TextError(f"{describe(text)} is empty: there are no words to learn from.")

    first, *others = collectors
    merged = {thread: collectors[first].merge(collectors[thread]) for thread in others}
    collectors[first].add_words(words)
    vocabulary, final_ids = collectors[first].finish()
    renumbering = {first: final_ids} | {thread: final_ids[merged[thread]] for thread in others}

    ids = mapped_zeros(starts[-1] + 1, np.uint32)
    ids[0], ids[-1] = EOS, BOS

    def renumber(index: int) -> None:
        part = unplaced.pop(index)  # so that its memory goes as that of `ids` is taken
        _translate(part.numbers, renumbering[part.thread], ids[starts[index] :])

    run_all(renumber, range(len(unplaced)), threads)
    if boundaries:
        warn_if_one_line(describe(text), sentences, len(ids) - 4)
    return Corpus(vocabulary, ids if boundaries else ids[ids != BOS], sentences, boundaries)


def _number_block(
    block: Block, tokenizer: Tokenizer, collector: WordCollector, framing: Framing
) -> tuple[U32, int]:
    framed, stray_line = frame_block(block, tokenizer, collector.add, framing)
    if stray_line >= 0 and tokenizer.lowercase:  # <S> was no marker as typed: it stays <unk>
        as_typed = Tokenizer(tokenizer.name, False, tokenizer.file)
        stray_line = frame_block(block, as_typed, WordCollector().add, framing)[1]
    if stray_line >= 0:
        raise TextError(
            f"{block.place(stray_line)} has <s> or </s> inside it. They may only stand around a "
            "sentence: put each sentence on a line of its own, or remove them."
        )
    return detached([framed.ids])[0], len(framed.first_words)


@kernel
def _translate(numbers: U32, ids_by_number: U32, ids: U32) -> None:
    for index in range(len(numbers)):
        ids[index] = ids_by_number[numbers[index]]
