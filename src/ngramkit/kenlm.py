"""The interface of KenLM's Python module: `from ngramkit import kenlm`.

docs/coming-from-kenlm.md lists the differences.
"""

import enum
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ngramkit import states
from ngramkit.errors import NgramkitError
from ngramkit.loading import load_as_kenlm
from ngramkit.results import perplexity
from ngramkit.scoring import ScoredSentence
from ngramkit.text.blocks import PADDING, Block
from ngramkit.text.markers import EOS, RESERVED_WORDS

__all__ = [
    "ARPALoadComplain",
    "Config",
    "FullScoreReturn",
    "LanguageModel",
    "LoadMethod",
    "Model",
    "State",
    "install",
]


_UNSET = states.State()


def install() -> None:
    """Make `import kenlm` give this module from now on. Call it before importing its users."""
    sys.modules["kenlm"] = sys.modules[__name__]


class LoadMethod(enum.IntEnum):
    LAZY = 0
    POPULATE_OR_LAZY = 1
    POPULATE_OR_READ = 2
    READ = 3
    PARALLEL_READ = 4


class ARPALoadComplain(enum.IntEnum):
    ALL = 0
    EXPENSIVE = 1
    NONE = 2


@dataclass
class Config:
    """These only tune loading, so they change nothing here."""

    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


@dataclass(order=True, unsafe_hash=True, slots=True)
class State:
    """A box for a state, which the calls of a Model fill in. A new one has no context."""

    _content: states.State = _UNSET


class Model:
    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        self.path = os.path.abspath(os.fsencode(path))
        try:
            self._model = load_as_kenlm(os.fsdecode(self.path))
        except NgramkitError as error:
            raise OSError(f"Cannot read model: {error}") from error
        self._short_line = self._model._scorer.short_line
        self._stepper = self._model._stepper
        self._no_context = self._model.start(bos=False)

    @property
    def order(self) -> int:
        return self._model.order

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        """Return a sentence's log10 probability."""
        if type(sentence) is str and "s>" not in sentence:
            total = self._short_line(sentence, bos, eos)
            if total is not None:
                return total
        return sum((score[0] for score in self.full_scores(sentence, bos, eos)), 0.0)

    def perplexity(self, sentence: str | bytes) -> float:
        log_probs = [score[0] for score in self.full_scores(sentence)]
        return perplexity(sum(log_probs), len(log_probs))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """Yield (log10 probability, matched length, whether it is unknown) for each token."""
        data = sentence if isinstance(sentence, bytes) else str.encode(sentence)
        if b"s>" in data and not {b"<s>", b"</s>"}.isdisjoint(data.split()):
            return self._word_by_word(data.decode(errors="replace"), bos, eos)
        try:
            line = sentence if isinstance(sentence, str) else data.decode()
        except UnicodeDecodeError:
            block = Block(data.replace(b"\n", b" ") + b"\n" + PADDING, "", 1, 1)
            scored = self._model._score_block(block, self._model._framing(bos, eos))
            return iter(ScoredSentence(scored).plain_rows())
        return iter(self._model._score_sentence(line, bos, eos).plain_rows())

    def BeginSentenceWrite(self, state: State) -> None:
        state._content = self._model.start()

    def NullContextWrite(self, state: State) -> None:
        state._content = self._no_context

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        """Return a word's score after `in_state`, and put the state after it in `out_state`."""
        state, advance = in_state._content or self._no_context, self._stepper.advance
        log_prob: float
        log_prob, out_state._content = advance.typed(state, word) or advance(state, word)
        return 0.0 if word == "<s>" else log_prob

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        state, advance = in_state._content or self._no_context, self._stepper.advance_fully
        log_prob, out_state._content, length, oov = advance.typed(state, word) or advance(
            state, word
        )
        return tuple.__new__(FullScoreReturn, (0.0 if word == "<s>" else log_prob, length, oov))

    def __contains__(self, word: str | bytes) -> bool:
        is_known: bool | None = self._stepper.knows.typed(word)
        if is_known is not None:
            return is_known
        return (word.decode(errors="replace") if isinstance(word, bytes) else word) in self._model

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def _word_by_word(
        self, sentence: str, bos: bool, eos: bool
    ) -> Iterator[tuple[float, int, bool]]:
        """KenLM scores a typed marker as a word, wherever it stands."""
        state = State(self._model.start(bos))
        for word in self._model._tokenizer.split(sentence) + [RESERVED_WORDS[EOS]] * bool(eos):
            yield self.BaseFullScore(state, word, state)


class LanguageModel(Model):
    """The old name of `Model`."""
