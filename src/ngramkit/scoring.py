"""Scoring text. One kernel takes bytes to scores, for a single sentence and for a block alike."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ngramkit.errors import TextError
from ngramkit.limits import MAX_LINE_BYTES
from ngramkit.system.arrays import F64, U32
from ngramkit.system.jit import brief_kernel, kernel, specialised
from ngramkit.tables.layout import Trie
from ngramkit.tables.lookup import WINDOW, Scores, Walks, score_ids
from ngramkit.tables.tables import Tables
from ngramkit.text.blocks import PADDING, Block
from ngramkit.text.markers import UNK, Framed, empty_framed, frame_lines
from ngramkit.text.sources import Sentence, sentence_block
from ngramkit.text.splitting import Spans, SplitRule, empty_spans, find_spans
from ngramkit.text.word_table import WordTable, find_words

_SENTENCE_END = b"\n" + PADDING
_SHORT_SENTENCE_BYTES = 1 << 14


class Workspace(NamedTuple):
    """Every stage's output. Arrays are longer than what was written to them."""

    spans: Spans
    words: U32
    framed: Framed
    scores: Scores
    totals: F64  # per sentence
    walks: Walks


class Scored(NamedTuple):
    data: bytes  # the text as the tokenizer rewrote it, to which the spans refer
    work: Workspace
    sentences: int

    @property
    def size(self) -> int:
        """The number of ids, counting the one that opens each sentence."""
        return int(self.work.framed.starts[self.sentences])


def _workspace(byte_count: int, line_count: int) -> Workspace:
    spans = empty_spans(byte_count, line_count)
    framed = empty_framed(len(spans.starts), line_count)
    return Workspace(
        spans,
        np.empty_like(spans.starts),
        framed,
        Scores(np.empty(len(framed.ids), np.float64), np.empty(len(framed.ids), np.uint8)),
        np.empty(line_count, np.float64),
        Walks(*(np.empty(cells * WINDOW, np.uint32) for cells in (1, 1, 3))),
    )


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.work = _workspace(_SHORT_SENTENCE_BYTES, 1)


_PER_THREAD = _PerThread()


class Scorer:
    """Scores text with one model's tables. Any number of threads may share it."""

    def __init__(self, tables: Tables) -> None:
        self._tokenizer = tables.tokenizer
        self._words = tables.vocabulary.table
        self._trie = tables.trie

    def block(self, block: Block, bos: bool, eos: bool, *, skip_blank: bool = False) -> Scored:
        """Score every line, without the GIL."""
        data, rule = self._tokenizer.prepare(block)
        work = _workspace(len(data), block.line_count)
        flags = (bool(bos), bool(eos), skip_blank)
        sentences = _score_lines(
            self._words, self._trie, work, data, rule, block.line_count, *flags
        )
        return Scored(data, work, sentences)

    def sentence(self, sentence: Sentence, bos: bool, eos: bool) -> tuple[float, bytes, Workspace]:
        """Return a sentence's score, its bytes and the details, which last until the next call.

        Users call this in a loop, so an ordinary `str` takes as few steps as it can.
        """
        tokenizer = self._tokenizer
        try:
            line = sentence if str.isascii(sentence) else tokenizer.line(sentence)  # type: ignore[arg-type]
            data, rule = line.encode() + _SENTENCE_END, tokenizer.one_line  # type: ignore[union-attr]
        except (TypeError, UnicodeError):  # tokens, or something that needs a message
            data, rule = tokenizer.prepare(sentence_block([sentence]))
        size = len(data)
        work = _PER_THREAD.work if size <= _SHORT_SENTENCE_BYTES else _long_workspace(size)
        total = self._score_sentence(self._words, self._trie, work, data, rule, bos, eos)
        return total, data, work

    @cached_property
    def _score_sentence(self) -> Callable[..., float]:
        example = (_PER_THREAD.work, b"", self._tokenizer.one_line, True, True)
        return specialised(_score_sentence, self._words, self._trie, *example)


def _long_workspace(byte_count: int) -> Workspace:
    if byte_count > MAX_LINE_BYTES:
        raise TextError(f"the sentence is longer than {MAX_LINE_BYTES:,} bytes. Split it.")
    return _workspace(byte_count, 1)


@kernel
def _score_lines(
    table: WordTable,
    trie: Trie,
    work: Workspace,
    data: bytes,
    rule: SplitRule,
    line_count: int,
    bos: bool,
    eos: bool,
    skip_blank: bool,
) -> int:
    """Fill `work` and return the number of sentences."""
    spans, framed = work.spans, work.framed
    count = find_spans(data, rule, spans)
    find_words(table, data, spans.starts[:count], spans.ends[:count], np.int64(UNK), work.words)
    sentences, _ = frame_lines(
        work.words, spans.line_ends[:line_count], bos, eos, skip_blank, framed
    )
    score_ids(trie, framed.ids[: framed.starts[sentences]], work.scores, work.walks)
    for sentence in range(sentences):
        total = 0.0
        for index in range(framed.starts[sentence], framed.starts[sentence + 1]):
            total += work.scores.log_probs[index]
        work.totals[sentence] = total
    return sentences


@brief_kernel
def _score_sentence(
    table: WordTable,
    trie: Trie,
    work: Workspace,
    data: bytes,
    rule: SplitRule,
    bos: bool,
    eos: bool,
) -> float:
    _score_lines(table, trie, work, data, rule, np.int64(1), bos, eos, np.bool_(False))
    return float(work.totals[0])
