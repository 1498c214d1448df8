"""What each typed token may have been meant as, and how likely the slip is."""

import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ngramkit.apps.judge import ranked_words
from ngramkit.apps.lexicon import as_strings, lexicon_of
from ngramkit.apps.spelling import edits
from ngramkit.apps.spelling.sounds import sound_keys
from ngramkit.errors import OptionError
from ngramkit.model import Model
from ngramkit.system.arrays import F64, I64
from ngramkit.text.cleaning import nfc
from ngramkit.text.markers import EOS, UNK
from ngramkit.text.vocabulary import spans_of
from ngramkit.training import train

SKIP = -1  # as an id: a mark that the model does not know, and so does not see

_MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
_LETTERS = rf"[^\W\d_](?:[^\W\d_]|[{_MARKS}])*"
_WORD = re.compile(rf"{_LETTERS}(?:['\u2019]{_LETTERS})*")
_NOT_PROSE = r"(?<!\S)\S*?(?:[\d@#/\\_=<>{}$%]|\w[.:]\w)(?:\S*[^\s.,;:!?])?"
TOKEN = re.compile(rf"({_NOT_PROSE}|{_WORD.pattern}|\n|\S)")

_MOST_FOUND, _MOST_KEPT, _MOST_BY_SOUND = 2000, 12, 300
_SPELLING_SAMPLE = 50_000

# In log10. They were tuned on the odd lines of the Holbrook corpus.
_REACH_OF_UNKNOWN, _REACH_OF_KNOWN = 7.0, 4.3  # the dearest slips that are looked for
_SAME_CONSONANTS = 0.8  # times a slip's cost
_HOMOPHONE, _HOMOPHONE_SLOPE = 1.0, 0.2
_KNOWN_STAYS, _NAME_STAYS = 0.5, 3.0
_UNKNOWN_STAYS, _SPELLING_WEIGHT = -2.5, 0.8


class Choices(NamedTuple):
    """The first is the token as typed."""

    ids: I64
    scores: F64  # log10 of being typed so
    words: I64  # indices into the spellings
    name_bonus: float = 0.0  # for staying as typed, inside a sentence


class Candidates:
    def __init__(self, model: Model) -> None:
        if model._tokenizer.name == "chars" or model._tokenizer.file:
            raise OptionError("correcting needs a model of words, not of characters or subwords.")
        self._model, self._words = model, ranked_words(model, _WORD.fullmatch, fold=True)
        spellings = self._words.spellings
        if not spellings:
            raise OptionError("the model has no words made of letters to correct to.")
        self._indices = dict(zip(spellings[::-1], range(len(spellings))[::-1], strict=True))
        self._lexicon = lexicon_of(spellings, self._words.log_probs)
        self._strings, self._costs = as_strings(spellings), edits.usual_costs()
        self._by_sound = defaultdict(list)
        sounds, keys = sound_keys(spellings)
        self._sounds = np.array(sounds, object)
        for spelling, key in zip(spellings, keys, strict=True):
            self._by_sound[key].append(self._indices[spelling])
        # Rare words look most like those that the model has not met.
        self._letters = train(spellings[-_SPELLING_SAMPLE:], 4, "witten-bell", tokenizer="chars")

    def of(self, tokens: list[str]) -> list[Choices]:
        words = [nfc(t).replace("\u2019", "'").lower() for t in tokens]
        exact = self._model._scorer.find(*spans_of(list(map(self._model._tokenizer.word, tokens))))
        keys = zip(*sound_keys([word.strip() for word in words]), strict=True)
        rows = zip(tokens, words, keys, exact.tolist(), strict=True)
        return [self._choices(*row) for row in rows]

    def spelled(self, index: int, typed: str) -> str:
        """Return a word in the case, and with the apostrophe, of what was typed."""
        word = self._words.spellings[index]
        word = word.replace("'", "\u2019") if "\u2019" in typed else word
        if typed.isupper() and len(typed) > 1:
            return word.upper()
        return word.capitalize() if typed[0].isupper() else word

    def _choices(self, token: str, word: str, keys: tuple[str, str], exact: int) -> Choices:
        index = self._indices.get(word, -1)
        own = exact if exact > EOS else UNK if index < 0 else int(self._words.ids[index])
        if not _WORD.fullmatch(token):
            is_mark = own == UNK and len(token) == 1 and not token.isalnum()
            return _only(EOS if is_mark and token in "\n.?!" else SKIP if is_mark else own)
        is_plain = token.isupper() or token[1:] == token[1:].lower()
        if not (is_plain and 1 < len(word) <= edits.MOST_LETTERS):
            return _only(own)

        words, costs = self._near(word, *keys, _REACH_OF_UNKNOWN if own == UNK else _REACH_OF_KNOWN)
        others = np.flatnonzero(words != index)
        ranking = np.argsort((costs - self._words.log_probs[words])[others], kind="stable")
        kept = others[ranking[:_MOST_KEPT]]
        staying = _KNOWN_STAYS
        if own == UNK:
            staying = _UNKNOWN_STAYS + _SPELLING_WEIGHT * self._letters.score(word)
        return Choices(
            np.concatenate([[own], self._words.ids[words[kept]]]),
            np.concatenate([[staying], -costs[kept]]),
            np.concatenate([[index], words[kept]]),
            _NAME_STAYS * token[0].isupper(),
        )

    def _near(self, word: str, sound: str, key: str, most: float) -> tuple[I64, F64]:
        """Return the words within a cost. Those that sound the same cost less."""
        table = edits.table_for(as_strings([word]).letters)
        alike = np.array(self._by_sound.get(key, [])[:_MOST_BY_SOUND], np.int64)
        words, costs = (
            np.empty(len(alike) + _MOST_FOUND, np.int64),
            np.empty(len(alike) + _MOST_FOUND),
        )
        words[: len(alike)] = alike
        edits.measure(self._costs, self._strings, table, alike, costs)
        costs[: len(alike)] *= _SAME_CONSONANTS
        homophones = np.flatnonzero(self._sounds[alike] == sound)
        costs[homophones] = np.minimum(
            costs[homophones], _HOMOPHONE + _HOMOPHONE_SLOPE * costs[homophones]
        )
        rest = np.empty_like(table.meant), words[len(alike) :], costs[len(alike) :]
        count = len(alike) + edits.find_near(self._costs, self._lexicon, table, most, *rest)
        words, firsts = np.unique(words[:count], return_index=True)
        is_near = costs[firsts] <= most + 1
        return words[is_near], costs[firsts][is_near]


def _only(word: int) -> Choices:
    return Choices(np.array([word]), np.zeros(1), np.array([-1]))
