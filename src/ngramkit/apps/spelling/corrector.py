"""The Corrector that users hold."""

from collections.abc import Iterable
from itertools import accumulate, filterfalse
from typing import NamedTuple

import numpy as np

from ngramkit.apps.judge import judge_of
from ngramkit.apps.spelling.candidates import TOKEN, Candidates, Choices
from ngramkit.apps.spelling.lattice import best_path, lattice_of
from ngramkit.errors import OptionError, require_between, require_whole
from ngramkit.model import Model
from ngramkit.system.arrays import I64

_MOST_REMEMBERED = 200_000


class Suggestion(NamedTuple):
    start: int  # in characters
    end: int
    typed: str
    choices: list[tuple[str, float]]  # with their probabilities, the best first; `typed` may be one


class _Reading(NamedTuple):
    pieces: list[str]  # the tokens are at the odd places
    choices: list[Choices]  # per distinct token
    tokens: I64  # indices into those
    taken: I64


class Corrector:
    """Finds the words that were most likely meant, given the whole sentence.

    A change must be `caution` more likely than what was typed, in log10.
    """

    def __init__(self, model: Model, *, caution: float = 0.0) -> None:
        self._caution = require_between("caution", caution, -10, 10)
        self._judge, self._order = judge_of(model), model.order
        self._candidates = Candidates(model)
        self._remembered: dict[str, Choices] = {}

    def correct(self, text: str) -> str:
        """Return a text with its misspelt words replaced, and all else as it was typed."""
        pieces, choices, tokens, taken = self._read(text)
        for index in np.flatnonzero(taken).tolist():
            word = choices[tokens[index]].words[taken[index]]
            pieces[2 * index + 1] = self._candidates.spelled(word, pieces[2 * index + 1])
        return "".join(pieces)

    def suggest(self, text: str, k: int = 5) -> list[Suggestion]:
        """Return each word that `correct` would change, with its `k` best readings in context."""
        k, reading = require_whole("k", k, 1), self._read(text)
        ends = list(accumulate(map(len, reading.pieces)))
        return [
            Suggestion(
                ends[2 * n],
                ends[2 * n + 1],
                reading.pieces[2 * n + 1],
                self._ranked(reading, n)[:k],
            )
            for n in np.flatnonzero(reading.taken).tolist()
        ]

    def _read(self, text: str) -> _Reading:
        if not isinstance(text, str):
            raise OptionError(f"the text to correct is a {type(text).__name__}. Give a str.")
        pieces = TOKEN.split(text)
        typed = [*pieces[1::2], "\n"]
        distinct = dict.fromkeys(typed)
        numbers = dict(zip(distinct, range(len(distinct)), strict=True))
        tokens = np.fromiter(map(numbers.__getitem__, typed), np.int64)
        choices = self._choices(distinct)
        taken, _ = best_path(self._judge, lattice_of(choices), tokens)
        return _Reading(pieces, choices, tokens, taken)

    def _choices(self, tokens: Iterable[str]) -> list[Choices]:
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered = {}
        remembered = self._remembered  # which another thread may replace
        if new := list(filterfalse(remembered.__contains__, tokens)):
            for token, choices in zip(new, self._candidates.of(new), strict=True):
                choices.scores[1:] -= self._caution
                remembered[token] = choices
        return list(map(remembered.__getitem__, tokens))

    def _ranked(self, reading: _Reading, index: int) -> list[tuple[str, float]]:
        """Score each choice between its neighbours, as they were corrected."""
        first = max(index - 2 * self._order, 0)
        window = slice(first, index + 2 * self._order)
        around = [
            _narrowed(reading.choices[token], taken)
            for token, taken in zip(reading.tokens[window], reading.taken[window], strict=True)
        ]
        own, typed = reading.choices[reading.tokens[index]], reading.pieces[2 * index + 1]
        scores = np.empty(len(own.ids))
        for choice in range(len(scores)):
            around[index - first] = _narrowed(own, choice)
            scores[choice] = best_path(self._judge, lattice_of(around), np.arange(len(around)))[1]
        probs = 10 ** (scores - scores.max())
        words = [typed, *(self._candidates.spelled(word, typed) for word in own.words[1:])]
        return sorted(zip(words, (probs / probs.sum()).tolist(), strict=True), key=lambda x: -x[1])


def _narrowed(choices: Choices, taken: int) -> Choices:
    ids, scores, words, bonus = choices
    only = slice(taken, taken + 1)
    return Choices(ids[only], scores[only], words[only], bonus * (taken == 0))
