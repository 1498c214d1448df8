"""Saying why a text may not suit a model."""

from collections.abc import Container

import numpy as np

from ngramkit.errors import warn
from ngramkit.text.blocks import PADDING, Block
from ngramkit.text.cutting import WORD_GAP
from ngramkit.text.markers import EOS, NO_WORD, UNK, Framed
from ngramkit.text.tokenizers import Tokenizer

_FEWEST_WORDS = 3
_ENOUGH_WORDS = 100_000
_SAMPLE_BYTES = 4000
_LONGEST_LIKELY_SENTENCE = 1000


def warn_if_mostly_unknown(
    unknown: int, words: int, sample: Block, tokenizer: Tokenizer, model: Container[str]
) -> None:
    if message := _diagnosis(unknown, words, sample, tokenizer, model):
        warn(message)


def _diagnosis(
    unknown: int, words: int, sample: Block, tokenizer: Tokenizer, model: Container[str]
) -> str | None:
    if words < _FEWEST_WORDS or 2 * unknown <= words:
        return None
    text = sample.data[: -len(PADDING)][:_SAMPLE_BYTES].decode(errors="ignore")

    def share_known(tokens: list[str]) -> float:
        return sum(token in model for token in tokens) / max(len(tokens), 1)

    words_rule = Tokenizer("words", tokenizer.lowercase)
    as_subwords = [WORD_GAP + word for word in text.split()]
    causes = {
        "the model's words are in lower case: use --lowercase": tokenizer.split(text.lower()),
        "the model's words are in upper case, and the text's are not": tokenizer.split(
            text.upper()
        ),
        "the model has punctuation split off: use --tokenizer words": words_rule.split(text),
        "the model needs --lowercase --tokenizer words": Tokenizer("words", True).split(text),
        "the model's tokens are subwords: give its file as --tokenizer": as_subwords,
        "the model's tokens are characters: use --tokenizer chars": Tokenizer("chars").split(text),
    }
    shares = {cause: share_known(tokens) for cause, tokens in causes.items()}
    *of_words, of_characters = shares  # most models know most letters, so that cause comes last
    best = max(of_words, key=shares.__getitem__)
    best = best if shares[best] >= 0.5 else of_characters
    cause = best if shares[best] >= (0.9 if best == of_characters else 0.5) else None
    return f"{unknown / words:.0%} of the words are unknown to the model. " + (
        f"It seems that {cause}." if cause else "Check the text's language, case and tokenizer."
    )


def warn_if_one_line(name: str, sentences: int, tokens: int) -> None:
    if sentences == 1 and tokens > _LONGEST_LIKELY_SENTENCE:
        warn(
            f"{name} is one line of {tokens:,} tokens, and a line is taken as a sentence. Put each "
            "sentence on a line of its own, or use --no-boundaries."
        )


class UnknownWords:
    """Watches the first text that a long job scores."""

    def __init__(self) -> None:
        self._first: tuple[int, int, Block] | None = None

    def add(self, block: Block, framed: Framed, sentences: int) -> None:
        if self._first is None or self._first[1] < _ENOUGH_WORDS:
            ids = framed.ids[: framed.starts[sentences]]
            unknown, words, _ = self._first or (0, 0, block)
            words += int(np.count_nonzero((ids == UNK) | ((ids > EOS) & (ids != NO_WORD))))
            self._first = int(unknown + np.count_nonzero(ids == UNK)), int(words), block

    def diagnosis(self, tokenizer: Tokenizer, model: Container[str]) -> str | None:
        return self._first and _diagnosis(*self._first, tokenizer, model)

    def warn_if_most(self, tokenizer: Tokenizer, model: Container[str]) -> None:
        if self._first:
            warn_if_mostly_unknown(*self._first, tokenizer, model)
