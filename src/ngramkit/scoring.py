"""Scoring text. One kernel takes bytes to scores, for a single sentence and for a block alike."""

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
from ngramkit.text.markers import UNK, Framed, Framing, empty_framed, frame_lines
from ngramkit.text.sentences import Sentence, as_line
from ngramkit.text.splitting import Spans, SplitRule, empty_spans, find_spans
from ngramkit.text.word_table import WordTable, find_words

_LINE_END = b"\n" + PADDING
_SHORT_LINE_BYTES = 1 << 14


class Scored(NamedTuple):
    """Sentences with their scores. Arrays may be longer than what was written to them."""

    framed: Framed
    scores: Scores
    totals: F64  # per sentence


class _Workspace(NamedTuple):
    spans: Spans
    words: U32
    walks: Walks
    scored: Scored


def _workspace(byte_count: int, line_count: int) -> _Workspace:
    spans = empty_spans(byte_count, line_count)
    framed = empty_framed(len(spans.starts), line_count)
    scores = Scores(np.empty(len(framed.ids), np.float64), np.empty(len(framed.ids), np.uint8))
    walks = Walks(*(np.empty(cells * WINDOW, np.uint32) for cells in (1, 1, 3)))
    scored = Scored(framed, scores, np.empty(line_count, np.float64))
    return _Workspace(spans, np.empty_like(spans.starts), walks, scored)


class _Fixed(NamedTuple):
    table: WordTable
    trie: Trie
    rule: SplitRule
    work: _Workspace
    boundaries: bool


class _PerThread(threading.local):
    """What one thread needs to score single sentences, made when it first does."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    @cached_property
    def work(self) -> _Workspace:
        return _workspace(_SHORT_LINE_BYTES, 1)

    @cached_property
    def score_line(self) -> Any:
        tables = self._tables
        fixed = _Fixed(
            tables.vocabulary.table,
            tables.trie,
            tables.tokenizer.one_line,
            self.work,
            tables.boundaries,
        )
        return bound(_score_line, fixed, b"", True, True)


class Scorer:
    """Scores text with one model's tables. Any number of threads may share it."""

    def __init__(self, tables: Tables) -> None:
        self._tokenizer = tables.tokenizer
        self._words = tables.vocabulary.table
        self._trie = tables.trie
        self._thread = _PerThread(tables)

    def block(self, block: Block, framing: Framing) -> Scored:
        """Score every line, without the GIL. `totals` has the length that it should."""
        data, rule = self._tokenizer.prepare(block)
        work = _workspace(len(data), block.line_count)
        count = _score_lines(self._words, self._trie, work, data, rule, block.line_count, framing)
        return work.scored._replace(totals=work.scored.totals[:count])

    def short_line(self, line: Any, bos: bool, eos: bool) -> float | None:
        """Score an ordinary `str` in as few steps as can be. Return None for anything else."""
        try:
            data = (line if str.isascii(line) else self._tokenizer.line(line)).encode() + _LINE_END
        except (TypeError, UnicodeError):
            return None
        return self._thread.score_line(data, bos, eos) if len(data) <= _SHORT_LINE_BYTES else None

    def short_sentence(self, sentence: Sentence, bos: bool, eos: bool) -> Scored | None:
        """Like `short_line`, with the details. They last until this thread scores another."""
        if self.short_line(as_line(sentence), bos, eos) is None:
            return None
        return self._thread.work.scored


@kernel
def _score_lines(
    table: WordTable,
    trie: Trie,
    work: _Workspace,
    data: bytes,
    rule: SplitRule,
    line_count: int,
    framing: Framing,
) -> int:
    """Fill `work` and return the number of sentences."""
    spans = work.spans
    framed, scores, totals = work.scored
    count = find_spans(data, rule, spans)
    find_words(table, data, spans.starts[:count], spans.ends[:count], signed(UNK), work.words)
    sentences, _ = frame_lines(work.words, spans.line_ends[:line_count], framing, framed)
    score_ids(trie, framed.ids[: framed.starts[sentences]], scores, work.walks)
    for sentence in range(sentences):
        total = 0.0
        for index in range(framed.starts[sentence], framed.starts[sentence + 1]):
            total += scores.log_probs[index]
        totals[sentence] = total
    return sentences


@brief_kernel
def _score_line(fixed: Any, data: bytes, bos: bool, eos: bool) -> float:
    table, trie, rule, work, boundaries = fixed[0]
    _score_lines(table, trie, work, data, rule, signed(1), Framing(bos, eos, False, boundaries))
    return float(work.scored.totals[0])
