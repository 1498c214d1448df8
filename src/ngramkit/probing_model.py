"""A model that scores from a KenLM probing file, where it lies."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.formats.kenlm.probing_file import ProbingFile
from ngramkit.generation.prediction import Best
from ngramkit.generation.sampler import Sampling
from ngramkit.language_model import LanguageModel
from ngramkit.model import Model
from ngramkit.states import State, contexts_of
from ngramkit.system.arrays import F64, U32
from ngramkit.system.jit import kernel, signed
from ngramkit.tables import probing
from ngramkit.tables.engine import Engine
from ngramkit.tables.tables import Tables
from ngramkit.text.collecting import WordCollector
from ngramkit.text.tokenizers import Tokenizer
from ngramkit.text.vocabulary import Vocabulary

_AHEAD = 16
Reopening = tuple[Callable[..., Model], tuple[object, ...]]


class ProbingModel(Model):
    """It has all of a Model's calls but those that must list n-grams."""

    def __init__(
        self, file: ProbingFile, tokenizer: Tokenizer, name: str, reopening: Reopening
    ) -> None:
        engine = Engine(file.model, file.model, tokenizer, file.traits.boundaries)
        self._start_engine(len(file.counts), engine, file.traits.is_probability)
        self._file, self._name, self._reopening = file, name, reopening

    @cached_property
    def _tables(self) -> Tables:  # type: ignore[override]
        raise ModelFileError(
            f"{self._name} is a KenLM probing file, which holds only hashes of its n-grams. It can "
            "score, predict and generate, but not be converted, pruned, mixed or explained: "
            "use its ARPA for that."
        )

    @cached_property
    def _words(self) -> Vocabulary:  # type: ignore[override]
        if self._file.words is None:
            raise ModelFileError(f"{self._name} was built without its words, so it can only score.")
        collector = WordCollector()
        collector.add(*self._file.words)
        return collector.finish()[0]

    def info(self) -> dict[str, Any]:
        """Return the model's size, as JSON values."""
        words, *longer = self._file.counts
        return self._info([words - 2 * (not self.boundaries), *longer], {})

    def __reduce__(self) -> Reopening:
        return self._reopening

    def _log_probs(self, state: State) -> F64:
        log_probs, contexts = np.empty(len(self._words)), contexts_of(state)
        _score_each(self._file.model, contexts, self._scoring_ids, contexts.copy(), log_probs)
        return log_probs

    def _best(self, state: State, k: int, prefix: str, allow_unk: bool) -> Best:
        return LanguageModel._best(self, state, k, prefix, allow_unk)

    def _endings(self, opening: State, count: int, how: Sampling) -> list[str]:
        return LanguageModel._endings(self, opening, count, how)


@kernel
def _score_each(
    model: probing.Probing, contexts: U32, ids: U32, moved: U32, log_probs: F64
) -> None:
    for index in range(len(ids)):
        ahead = signed(ids[min(index + _AHEAD, len(ids) - 1)])
        probing.prefetch_step(model, contexts[:2], ahead)  # few words get past the bigram
        for cell in range(len(contexts)):
            moved[cell] = contexts[cell]
        log_probs[index] = probing.step(model, moved, signed(ids[index]))[0]
