"""What an acoustic model's labels spell, and matching that to a language model's words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramkit.apps.judge import ranked_words
from ngramkit.apps.lexicon import Lexicon, Strings, as_strings, lexicon_of
from ngramkit.errors import OptionError, quoted, require_whole
from ngramkit.model import Model
from ngramkit.system.arrays import U32
from ngramkit.text.cleaning import nfc
from ngramkit.text.cutting import WORD_GAP
from ngramkit.text.markers import NO_WORD, UNK

_SILENT = re.compile(r"<[^<>]+>|\[[A-Z]+\]|")  # such as <pad> and [UNK]
_OPENER = re.compile(rf"^(?:\|$|[ {WORD_GAP}Ġ](?=.|$))")
_LEAST_COVERAGE = 0.2


class Spelling(NamedTuple):
    """Per label, for kernels."""

    is_silent: Any  # the blank, and what is taken for it
    opens_word: Any
    letters: Strings
    tokens: Strings  # the ids that a model of characters or subwords scores for it


class Known(NamedTuple):
    """The model's words that the labels can spell. A model of smaller units has none."""

    lexicon: Lexicon
    ids: U32
    has_words: bool
    gap: int  # what a model of characters scores between words


class Labels:
    def __init__(self, labels: Sequence[str] | Mapping[str, int], blank: int, model: Model) -> None:
        names = _in_order(labels)
        blank = require_whole("blank", blank, -1, len(names))
        names += [""] * (blank == len(names))
        names[blank] = ""
        is_silent = [bool(_SILENT.fullmatch(name)) for name in names]
        names = list(map(nfc, names))
        opens, texts = _parsed(
            ["" if silent else name for name, silent in zip(names, is_silent, strict=True)]
        )
        if not any(texts):
            raise OptionError("the labels have no letters.")
        self.texts = [" " * is_first + text for is_first, text in zip(opens, texts, strict=True)]

        self._folds = not (_has_both_cases("".join(texts)) and _model_has_both_cases(model))
        letters = list(map(self.folded, texts))
        self.letters = frozenset("".join(letters))
        self.known, tokens = self._matched(model, names, letters)
        self.spelling = Spelling(np.array(is_silent), np.array(opens), as_strings(letters), tokens)

    def folded(self, text: str) -> str:
        return text.lower() if self._folds else text

    def _matched(self, model: Model, names: list[str], letters: list[str]) -> tuple[Known, Strings]:
        rule = model._tokenizer
        if rule.name != "chars" and not rule.file:
            words = ranked_words(model, self.letters.issuperset, self._folds)
            every = ranked_words(model, bool, False) if len(words.ids) < 1000 else None
            mass = (10**words.log_probs).sum()
            self._require(1 if every is None else mass / (10**every.log_probs).sum(), "words")
            lexicon = lexicon_of(words.spellings, words.log_probs)
            return Known(lexicon, words.ids, True, NO_WORD), as_strings([""] * len(names))

        units = ranked_words(model, bool, self._folds)
        ids = dict(zip(units.spellings[::-1], units.ids[::-1].tolist(), strict=True))
        pieces = [[self.folded(name)] for name in names] if rule.file else list(map(list, letters))
        tokens = np.array([ids.get(piece, UNK) for own in pieces for piece in own], np.uint32)
        self._require(float(np.mean(tokens != UNK)) / 2, "tokens")
        gap = NO_WORD if rule.file else ids.get(WORD_GAP, NO_WORD)
        known = Known(lexicon_of([], np.empty(0)), tokens[:0], False, gap)
        return known, Strings(tokens, np.cumsum([0, *map(len, pieces)]))

    def _require(self, coverage: float, what: str) -> None:
        if coverage < _LEAST_COVERAGE:
            raise OptionError(
                f"the labels ({quoted(''.join(sorted(self.letters)), 40)}) match few of the "
                f"model's {what}. Check that both are for the same language and units."
            )


def _in_order(labels: Any) -> list[str]:
    if isinstance(labels, Mapping):
        if set(map(repr, labels.values())) != set(map(repr, range(len(labels)))):
            raise OptionError("the labels' numbers must run from 0, with none left out.")
        labels = sorted(labels, key=labels.__getitem__)
    if not isinstance(labels, Sequence | np.ndarray) or not all(isinstance(x, str) for x in labels):
        raise OptionError("the labels must be a list of str, or a mapping from str to number.")
    if not len(labels):
        raise OptionError("there are no labels.")
    return list(labels)


def _parsed(names: list[str]) -> tuple[list[bool], list[str]]:
    """Return whether each label opens a word, and its letters. With no such mark, all do."""
    texts = [_OPENER.sub("", name) for name in names]
    if texts == names:
        texts = [name.removeprefix("##") for name in names]
        return [text == name != "" for text, name in zip(texts, names, strict=True)], texts
    return [text != name for text, name in zip(texts, names, strict=True)], texts


def _has_both_cases(text: str) -> bool:
    return text.lower() != text != text.upper()


def _model_has_both_cases(model: Model) -> bool:
    return _has_both_cases("".join(model._words[3:2000]))
