"""Scoring text. One kernel takes bytes to scores, for a single sentence and for a block alike."""

import contextlib
import threading
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import F64, U32
from ngramkit.system.binding import bound
from ngramkit.system.jit import brief_kernel, kernel, signed
from ngramkit.tables.layout import Trie
from ngramkit.tables.lookup import WINDOW, Scores, Walks, score_ids
from ngramkit.tables.tables import Tables
from ngramkit.text.blocks import PADDING, Block
from ngramkit.text.markers import UNK, Framed, empty_framed, frame_lines
from ngramkit.text.sources import Sentence, sentence_block
from ngramkit.text.splitting import Spans, SplitRule, empty_spans, find_spans
from ngramkit.text.word_table import WordTable, find_words

_LINE_END = b"\n" + PADDING
_SHORT_LINE_BYTES = 1 << 14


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


class _Fixed(NamedTuple):
    table: WordTable
    trie: Trie
    rule: SplitRule
    work: Workspace


class _PerThread(threading.local):
    """What one thread needs to score single sentences, made when it first does."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    @cached_property
    def work(self) -> Workspace:
        return _workspace(_SHORT_LINE_BYTES, 1)

    @cached_property
    def score_line(self) -> Any:
        tables = self._tables
        fixed = _Fixed(tables.vocabulary.table, tables.trie, tables.tokenizer.one_line, self.work)
        return bound(_score_line, fixed, b"", True, True)


class Scorer:
    """Scores text with one model's tables. Any number of threads may share it."""

    def __init__(self, tables: Tables) -> None:
        self._tokenizer = tables.tokenizer
        self._words = tables.vocabulary.table
        self._trie = tables.trie
        self._thread = _PerThread(tables)

    def block(self, block: Block, bos: bool, eos: bool, *, skip_blank: bool = False) -> Scored:
        """Score every line, without the GIL."""
        data, rule = self._tokenizer.prepare(block)
        work = _workspace(len(data), block.line_count)
        flags = (bool(bos), bool(eos), skip_blank)
        sentences = _score_lines(
            self._words, self._trie, work, data, rule, block.line_count, *flags
        )
        return Scored(data, work, sentences)

    def short_line(self, line: Any, bos: bool, eos: bool) -> float | None:
        """Score an ordinary `str` in as few steps as can be. Return None for anything else."""
        try:
            data = (line if str.isascii(line) else self._tokenizer.line(line)).encode() + _LINE_END
        except (TypeError, UnicodeError):
            return None
        return self._thread.score_line(data, bos, eos) if len(data) <= _SHORT_LINE_BYTES else None

    def sentence(self, sentence: Sentence, bos: bool, eos: bool) -> Workspace:
        """Score any sentence. The result lasts until this thread scores another."""
        if self.short_line(_as_line(sentence), bos, eos) is not None:
            return self._thread.work
        return self.block(sentence_block([sentence]), bos, eos).work


def _as_line(sentence: Sentence) -> Sentence:
    """Return tokens as a `str`, if that splits into the same tokens under any tokenizer."""
    if isinstance(sentence, list | tuple):
        with contextlib.suppress(TypeError):
            line = " ".join(sentence)
            if line.split() == list(sentence) and not line.startswith("\ufeff"):
                return line
    return sentence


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
    find_words(table, data, spans.starts[:count], spans.ends[:count], signed(UNK), work.words)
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
def _score_line(fixed: Any, data: bytes, bos: bool, eos: bool) -> float:
    table, trie, rule, work = fixed[0]
    _score_lines(table, trie, work, data, rule, signed(1), bos, eos, bool(0))
    return float(work.totals[0])
