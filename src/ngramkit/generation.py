"""Generating sentences: the options, the general way to pick a word, and the quick way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ngramkit.errors import OptionError, require_positive, require_whole
from ngramkit.system.arrays import F64, U32
from ngramkit.tables.sampling import STUCK, Aliases, Job, draw_words, empty_aliases
from ngramkit.tables.tables import Tables
from ngramkit.text.markers import EOS
from ngramkit.text.spelling import phrases

Seed = int | np.random.Generator | None

_WORDS_PER_CALL = 1 << 14


@dataclass(frozen=True)
class Sampling:
    """How to pick each word. The temperature applies first, then `top_k`, then `top_p`."""

    random: np.random.Generator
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
            last = min(int(np.searchsorted(running, self.top_p * running[-1])), len(weights) - 1)
            better = weights > descending[last]
            tied = np.flatnonzero(weights == descending[last])
            better[tied[: last + 1 - np.count_nonzero(better)]] = True
            weights *= better
        running = np.cumsum(weights)
        return int(ids[np.searchsorted(running, (1 - self.random.random()) * running[-1])])


def sampling(
    seed: Seed,
    temperature: float,
    top_k: int | None,
    top_p: float | None,
    max_words: int,
    allow_unk: bool,
) -> Sampling:
    """Check the options. A temperature of 0 always takes the most likely word."""
    try:
        random = np.random.default_rng(seed)
    except (TypeError, ValueError) as cause:
        raise OptionError(f"seed is {seed!r}. Give a whole number of 0 or more.") from cause
    if temperature == 0:
        temperature, top_k = 1, 1
    return Sampling(
        random,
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
        self._last: tuple[tuple[float, bool], Aliases] | None = None

    def sentences(
        self, opening: U32, count: int, how: Sampling, slow_pick: Callable[[U32], int]
    ) -> list[str]:
        trie = self._tables.trie
        key, last = (how.temperature, how.allow_unk), self._last
        if last is None or last[0] != key:
            last = self._last = key, empty_aliases(trie, *key)
        random = how.random.integers(1, 2**64, 4, dtype=np.uint64)
        job = Job(random, opening, opening.copy(), how.max_words, np.empty(len(trie.levels)))

        sentences: list[str] = []
        unfinished: list[U32] = []
        length, word = 0, STUCK
        while len(sentences) < count:
            out = np.empty(_WORDS_PER_CALL, np.uint32)
            wanted = min(count - len(sentences), _WORDS_PER_CALL)
            size, length, stuck = draw_words(trie, last[1], job, length, wanted, word, out)
            word = slow_pick(job.contexts) if stuck else STUCK
            finished = max(size - length, 0)
            if finished:
                sentences += self._as_text(np.concatenate([*unfinished, out[:finished]]))
                unfinished.clear()
            unfinished.append(out[finished:size].copy())
        return sentences

    def _as_text(self, ids: U32) -> list[str]:
        ends = np.flatnonzero(ids == EOS)
        return phrases(self._tables.vocabulary.table, ids[ids != EOS], ends - np.arange(len(ends)))
