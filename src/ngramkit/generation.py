"""Generating sentences: the options, the general way to pick a word, and the quick way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ngramkit.errors import require_positive, require_whole
from ngramkit.system.arrays import F64, U32, U64
from ngramkit.system.binding import bound
from ngramkit.system.randomness import chosen_seed, next_uniform, seeded
from ngramkit.system.threads import slices
from ngramkit.tables.aliases import empty_aliases
from ngramkit.tables.sampling import MOST_TRIES, TRIES, WORD, Job, draw_words, new_job
from ngramkit.tables.tables import Tables
from ngramkit.text.markers import EOS
from ngramkit.text.spelling import phrases

_SENTENCES_PER_JOB = 1 << 12
_ROUNDING = 1e-6  # of stored probabilities, which must not let one more word into top_p
_WORDS_PER_CALL = 1 << 14


@dataclass(frozen=True)
class Sampling:
    """How to pick each word. The temperature applies first, then `top_k`, then `top_p`."""

    random: U64
    temperature: float
    top_k: int | None
    top_p: float | None
    max_words: int
    allow_unk: bool

    def pick(self, ids: Any, log_probs: F64) -> int:
        """Return one of the candidates, which are within `top_k`; or `EOS`, if none is possible."""
        if not log_probs.max(initial=-np.inf) > -np.inf:
            return EOS
        weights = np.exp((log_probs - log_probs.max()) * (np.log(10) / self.temperature))
        if self.top_p is not None:
            descending = np.sort(weights)[::-1]
            running = np.cumsum(descending)
            last = min(
                int(np.searchsorted(running, (self.top_p - _ROUNDING) * running[-1])),
                len(weights) - 1,
            )
            better = weights > descending[last]
            tied = np.flatnonzero(weights == descending[last])
            better[tied[: last + 1 - np.count_nonzero(better)]] = True
            weights *= better
        running = np.cumsum(weights)
        return int(ids[np.searchsorted(running, next_uniform(self.random) * running[-1])])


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
        None if top_p is None or top_p == 1 else require_positive("top_p", top_p, most=1),
        require_whole("max_words", max_words, 1, 1 << 62),
        bool(allow_unk),
    )


class QuickSampler:
    """Draws from a model's whole distribution. It keeps the tables of the last temperature."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._last: tuple[tuple[float, bool], Any] | None = None

    def sentences(
        self, opening: U32, count: int, how: Sampling, slow_pick: Callable[[U32], int]
    ) -> list[str]:
        sentences = []
        for part in slices(count, _SENTENCES_PER_JOB):
            job = new_job(how.random, part.stop - part.start, how.max_words, opening)
            numbers, words = _run(self._drawer(job, how), job, slow_pick)
            ends = np.bincount(numbers, minlength=job.wanted).cumsum()
            in_order = words[np.argsort(numbers, kind="stable")]
            sentences += phrases(self._tables.vocabulary.table, in_order, ends)
        return sentences

    def _drawer(self, job: Job, how: Sampling) -> Any:
        key, last = (how.temperature, how.allow_unk), self._last
        if last is None or last[0] != key:
            fixed = (self._tables.trie, empty_aliases(self._tables.trie, *key))
            last = self._last = key, bound(draw_words, fixed, job, 0, *_buffers(0))
        return last[1]


def _buffers(size: int) -> tuple[Any, U32]:
    return np.empty(size, np.uint16), np.empty(size, np.uint32)  # 16 bits sort fastest


def _run(draw: Any, job: Job, slow_pick: Callable[[U32], int]) -> tuple[Any, U32]:
    """Return all of a job's words as they were drawn, after the number of each one's sentence."""
    pieces = []
    started = len(job.lanes)
    while True:
        numbers, words = _buffers(_WORDS_PER_CALL)
        written, started, is_open = draw(job, started, numbers, words)
        pieces.append((numbers[:written].copy(), words[:written].copy()))
        if not is_open:
            return np.concatenate([p[0] for p in pieces]), np.concatenate([p[1] for p in pieces])
        for lane in np.flatnonzero(job.lanes[:, TRIES] >= MOST_TRIES):
            job.lanes[lane, WORD] = slow_pick(job.contexts[lane])
