"""Scoring text. One kernel takes bytes to scores, for a single sentence and for a block alike."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ngramkit.results import TokenScore
from ngramkit.system.arrays import F64, U32
from ngramkit.system.binding import bound
from ngramkit.system.jit import brief_kernel, kernel, signed
from ngramkit.system.objects import PythonObject, as_subclass, item_of, new_list, new_tuple, put
from ngramkit.tables.engine import Engine, find_words, score_ids
from ngramkit.tables.lookup import Scores, Walks, empty_walks
from ngramkit.text.blocks import PADDING, Block
from ngramkit.text.cleaning import has_suspect, suspects
from ngramkit.text.markers import UNK, Framed, Framing, empty_framed, frame_lines
from ngramkit.text.numbering import frame_block
from ngramkit.text.sentences import as_line
from ngramkit.text.splitting import Spans, SplitRule, empty_spans, find_spans

_LINE_END = b"\n" + PADDING
_SHORT_LINE_BYTES = 1 << 14


class Scored(NamedTuple):
    """Sentences with their scores. Arrays may be longer than what was written to them."""

    framed: Framed
    scores: Scores
    totals: F64  # per sentence

    def sums(self) -> F64:
        """Return the sentences, tokens, OOVs and zeros; then the score with and without OOVs."""
        sentences = len(self.totals)
        size = self.framed.starts[sentences]
        log_probs, known = self.scores.log_probs[:size], self.framed.ids[:size] != UNK
        counts = map(np.count_nonzero, (~known, log_probs == -np.inf))
        scores = (self.totals.sum(), log_probs.sum(where=known))
        return np.array([sentences, size - sentences, *counts, *scores])


class ScoredSentence:
    """A `Scored` of one sentence, with kernels that list its tokens' scores for Python."""

    def __init__(self, scored: Scored) -> None:
        self.scored = scored

    @cached_property
    def named_rows(self) -> Callable[[list[str], type[TokenScore], float], list[TokenScore]]:
        """Takes the words as typed and `</s>`, the rows' class, and a factor for the scores."""
        return bound(_named_rows, self.scored, PythonObject(), PythonObject(), 1.0)

    @cached_property
    def plain_rows(self) -> Callable[[], list[tuple[float, int, bool]]]:
        return bound(_plain_rows, self.scored)


class _Workspace(NamedTuple):
    spans: Spans
    words: U32
    walks: Walks
    scored: Scored


def _workspace(byte_count: int, line_count: int) -> _Workspace:
    spans = empty_spans(byte_count, line_count)
    framed = empty_framed(len(spans.starts), line_count)
    scores = Scores(np.empty(len(framed.ids), np.float64), np.empty(len(framed.ids), np.uint8))
    scored = Scored(framed, scores, np.empty(line_count, np.float64))
    return _Workspace(spans, np.empty_like(spans.starts), empty_walks(), scored)


class _PerThread(threading.local):
    """What one thread needs to score single sentences, made when it first does."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @cached_property
    def work(self) -> _Workspace:
        return _workspace(_SHORT_LINE_BYTES, 1)

    @cached_property
    def last(self) -> ScoredSentence:
        """What `score_line` found last."""
        return ScoredSentence(self.work.scored)

    @cached_property
    def score_line(self) -> Any:
        words, ngrams, tokenizer, boundaries = self._engine
        fixed = words, ngrams, tokenizer.one_line, suspects(tokenizer.unwanted), boundaries
        return bound(_score_line, (*fixed, self.work), b"", True, True, True)


class Scorer:
    """Scores text with one model's arrays. Any number of threads may share it."""

    def __init__(self, engine: Engine) -> None:
        self._words, self._ngrams, self._tokenizer, _ = engine
        self._is_plain = engine.tokenizer.is_plain
        self.thread = _PerThread(engine)

    def block(self, block: Block, framing: Framing) -> Scored:
        """Score every line, without the GIL. `totals` has the length that it should."""
        if block.integers:
            framed, _ = frame_block(block, self._tokenizer, self.find, framing)
            scores = Scores(np.empty(len(framed.ids)), np.empty(len(framed.ids), np.uint8))
            scored = Scored(framed, scores, np.empty(len(framed.first_words)))
            _score_framed(self._ngrams, scored, len(scored.totals), empty_walks())
            return scored
        data, rule = self._tokenizer.prepare(block)
        work = _workspace(len(data), block.line_count)
        count = _score_lines(self._words, self._ngrams, work, data, rule, block.line_count, framing)
        return work.scored._replace(totals=work.scored.totals[:count])

    def find(self, data: bytes, starts: U32, ends: U32) -> U32:
        """Return the ids of the words at these places in a padded text."""
        ids = np.empty(len(starts), np.uint32)
        _find(self._words, data, starts, ends, ids)
        return ids

    def short_line(self, line: Any, bos: bool, eos: bool) -> float | None:
        """Score an ordinary sentence in as few steps as can be. Return None for anything else."""
        score_line = self.thread.score_line
        total: float | None = None
        try:
            if self._is_plain:
                line = line if type(line) is str else as_line(line)
                total = score_line(str.encode(line) + _LINE_END, bos, eos, line.isascii())
            if total is None and type(line) is str:
                total = score_line(self._tokenizer.line(line).encode() + _LINE_END, bos, eos, True)
        except (TypeError, UnicodeError):
            return None
        return total


@kernel
def _find(words: Any, data: bytes, starts: U32, ends: U32, ids: U32) -> None:
    find_words(words, data, starts, ends, signed(UNK), ids)


@kernel
def _score_framed(ngrams: Any, scored: Scored, sentences: int, walks: Walks) -> None:
    framed, scores, totals = scored
    score_ids(ngrams, framed.ids[: framed.starts[sentences]], scores, walks)
    for sentence in range(sentences):
        total = 0.0
        for index in range(framed.starts[sentence], framed.starts[sentence + 1]):
            total += scores.log_probs[index]
        totals[sentence] = total


@kernel
def _score_lines(
    words: Any,
    ngrams: Any,
    work: _Workspace,
    data: bytes,
    rule: SplitRule,
    lines: int,
    framing: Framing,
) -> int:
    """Fill `work` and return the number of sentences."""
    spans = work.spans
    count = find_spans(data, rule, spans)
    _find(words, data, spans.starts[:count], spans.ends[:count], work.words)
    sentences, _ = frame_lines(work.words, spans.line_ends[:lines], framing, work.scored.framed)
    _score_framed(ngrams, work.scored, sentences, work.walks)
    return sentences


@brief_kernel
def _score_line(fixed: Any, data: bytes, bos: bool, eos: bool, is_clean: bool) -> float | None:
    words, ngrams, rule, unwanted, boundaries, work = fixed[0]
    if len(data) > _SHORT_LINE_BYTES or (not is_clean and has_suspect(unwanted, data)):
        return None
    _score_lines(words, ngrams, work, data, rule, signed(1), Framing(bos, eos, False, boundaries))
    return float(work.scored.totals[0])


@brief_kernel
def _named_rows(scored: Any, tokens: Any, kind: Any, factor: float) -> Any:
    (ids, starts, first_words), (log_probs, lengths), _ = scored[0]
    end = signed(starts[1])
    rows = new_list(end - 1)
    for index in range(1, end):
        token = item_of(tokens, first_words[0] + index - 1)
        row = new_tuple((token, log_probs[index] * factor, lengths[index], ids[index] == UNK))
        put(rows, index - 1, as_subclass(kind, row))
    return rows


@brief_kernel
def _plain_rows(scored: Any) -> Any:
    (ids, starts, _), (log_probs, lengths), _ = scored[0]
    end = signed(starts[1])
    rows = new_list(end - 1)
    for index in range(1, end):
        put(rows, index - 1, new_tuple((log_probs[index], lengths[index], ids[index] == UNK)))
    return rows
