"""Generating sentences: the options, the general way to pick a word, and the quick way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ngramkit.errors import require_positive, require_whole
from ngramkit.generation.aliases import empty_aliases
from ngramkit.generation.lanes import MOST_TRIES, TRIES, WORD, Job, draw_words, new_job
from ngramkit.generation.prediction import Ranking, ranking_of
from ngramkit.generation.truncation import pick, tail_of
from ngramkit.system.arrays import F64, U32, U64
from ngramkit.system.binding import bound
from ngramkit.system.randomness import chosen_seed, seeded
from ngramkit.system.threads import slices
from ngramkit.tables.tables import Tables
from ngramkit.text.markers import EOS
from ngramkit.text.spelling import phrases

_SENTENCES_PER_JOB = 1 << 12
_WORDS_PER_CALL, _TRUNCATED_WORDS_PER_CALL = 1 << 14, 1 << 6  # so that Ctrl-C is heard


@dataclass(frozen=True)
class Sampling:
    """How to pick each word. The temperature applies first, then `top_k`, then `top_p`."""

    random: U64
    temperature: float
    top_k: int | None
    top_p: float
    max_words: int
    allow_unk: bool

    def pick(self, ids: U32, log_probs: F64) -> int:
        """Return one of the candidates, which are within `top_k`; or `EOS`, if none is possible."""
        largest = log_probs.max()
        if not np.isfinite(largest):
            return EOS
        weights = np.exp((log_probs - largest) * (np.log(10) / self.temperature))
        return pick(ids, weights, self.top_p, self.random)


def sampling(
    seed: int | None,
    temperature: float,
    top_k: int | None,
    top_p: float | None,
    max_words: int,
    allow_unk: bool,
) -> Sampling:
    """Check the options. A temperature of 0 always takes the most likely word."""
    if temperature == 0:
        temperature, top_k = 1, 1
    return Sampling(
        seeded(chosen_seed(seed)),
        require_positive("temperature", temperature),
        None if top_k is None else require_whole("top_k", top_k, 1),
        1.0 if top_p is None else require_positive("top_p", top_p, most=1),
        require_whole("max_words", max_words, 1, 1 << 62),
        bool(allow_unk),
    )


class QuickSampler:
    """Draws sentences from a trie, in a kernel. It keeps the tables of the last options."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._last: tuple[object, Any] | None = None

    @cached_property
    def ranking(self) -> Ranking:
        return ranking_of(self._tables.trie, self._tables.vocabulary.table)

    def sentences(
        self, opening: U32, count: int, how: Sampling, slow_pick: Callable[[U32], int]
    ) -> list[str]:
        sentences = []
        k = min(how.top_k or 0, len(self._tables.vocabulary))
        for part in slices(count, _SENTENCES_PER_JOB):
            job = new_job(how.random, part.stop - part.start, how.max_words, opening, how.top_p, k)
            numbers, words = _run(self._drawer(job, how), job, slow_pick)
            ends = np.bincount(numbers, minlength=job.wanted).cumsum()
            in_order = words[np.argsort(numbers, kind="stable")]
            sentences += phrases(self._tables.vocabulary.table, in_order, ends)
        return sentences

    def _drawer(self, job: Job, how: Sampling) -> Any:
        trie, last = self._tables.trie, self._last
        needs_tail = how.top_p < 1 and not how.top_k
        key = how.temperature, how.allow_unk, bool(how.top_k), needs_tail
        if last is None or last[0] != key:
            aliases = empty_aliases(trie, how.temperature, how.allow_unk)
            ranking = self.ranking if how.top_k else None
            fixed = trie, aliases, ranking, tail_of(trie, aliases) if needs_tail else None
            last = self._last = key, bound(draw_words, fixed, job, 0, *_buffers(0))
        return last[1]


def _buffers(size: int) -> tuple[Any, U32]:
    return np.empty(size, np.uint16), np.empty(size, np.uint32)  # 16 bits sort fastest


def _run(draw: Any, job: Job, slow_pick: Callable[[U32], int]) -> tuple[Any, U32]:
    """Return all of a job's words as they were drawn, after the number of each one's sentence."""
    pieces = []
    started = len(job.lanes)
    is_truncated = len(job.best.ids) or job.top_p < 1
    while True:
        numbers, words = _buffers(_TRUNCATED_WORDS_PER_CALL if is_truncated else _WORDS_PER_CALL)
        written, started, is_open = draw(job, started, numbers, words)
        pieces.append((numbers[:written].copy(), words[:written].copy()))
        if not is_open:
            return np.concatenate([p[0] for p in pieces]), np.concatenate([p[1] for p in pieces])
        for lane in np.flatnonzero(job.lanes[:, TRIES] >= MOST_TRIES):
            job.lanes[lane, WORD] = slow_pick(job.contexts[lane])
