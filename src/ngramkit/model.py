"""The Model that users hold."""

import copy
import io
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ngramkit import formats
from ngramkit.errors import ModelFileError, OptionError, TextError, quoted
from ngramkit.formats import native
from ngramkit.generation.prediction import Best, best_finder, empty_best, fill_distribution
from ngramkit.generation.sampler import QuickSampler, Sampling
from ngramkit.language_model import LanguageModel
from ngramkit.results import Base, Evaluation, base_factor
from ngramkit.scoring import Scored, ScoredSentence, Scorer
from ngramkit.states import State, Stepper, contexts_of, with_contexts
from ngramkit.system.arrays import F64, U32
from ngramkit.system.inputs import Input, PathLike
from ngramkit.system.threads import thread_count
from ngramkit.tables.engine import Engine
from ngramkit.tables.tables import Tables
from ngramkit.text.blocks import Block
from ngramkit.text.markers import BOS, RESERVED_WORDS, Framing
from ngramkit.text.sentences import Sentence
from ngramkit.text.sources import Text
from ngramkit.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from ngramkit.counting.index import CountIndex
    from ngramkit.explanation import Explanation


class Model(LanguageModel):
    """A back-off n-gram model, from `ngramkit.train` or `ngramkit.load`."""

    def __init__(self, tables: Tables) -> None:
        engine = Engine(tables.vocabulary.table, tables.trie, tables.tokenizer, tables.boundaries)
        self._start_engine(len(tables.ngrams), engine, tables.is_probability)
        self._tables = tables
        self._words = tables.vocabulary
        self._sampler = QuickSampler(tables)

    def _start_engine(self, order: int, engine: Engine, is_probability: bool) -> None:
        super().__init__(order, engine.tokenizer, engine.boundaries)
        self._is_probability = is_probability
        self._engine = engine
        self._scorer = Scorer(engine)
        self._stepper = Stepper(engine)

    def info(self) -> dict[str, Any]:
        """Return the model's size and how it was made, as JSON values."""
        return self._info([len(self.vocabulary), *self._tables.ngrams[1:]], self._tables.training)

    def _info(self, ngrams: list[int], training: dict[str, Any]) -> dict[str, Any]:
        return {
            "order": self.order,
            "ngrams": ngrams,
            "tokenizer": self._tokenizer.name,
            "lowercase": self._tokenizer.lowercase,
            "boundaries": self.boundaries,
            "is_probability": self._is_probability,
            "training": copy.deepcopy(training),
        }

    def __repr__(self) -> str:
        return f"<ngramkit.Model of order {self.order}, {sum(self.info()['ngrams']):,} n-grams>"

    def score(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, base: Base = 10
    ) -> float:
        """Return a sentence's log-probability."""
        total = self._scorer.short_line(sentence, bos, eos)
        if total is None:
            total = float(super()._score_sentence(sentence, bos, eos).scored.totals[0])
        return total if base == 10 else total * base_factor(base)

    def evaluate(
        self,
        text: Text,
        threads: int | None = None,
        *,
        encoding: str | None = None,
        field: str | None = None,
    ) -> Evaluation:
        """Return the perplexity of a text, and the counts behind it. Blank lines are skipped."""
        self._require_probabilities()
        return super().evaluate(text, threads, encoding=encoding, field=field)

    def start(self, bos: bool = True) -> State:
        """Return the state at the start of a sentence, or with no context at all."""
        return self._opening if bos and self._boundaries else self._stepper.empty

    def advance(self, state: State, word: str | int, *, base: Base = 10) -> tuple[float, State]:
        """Return a word's log-probability and the state after it. End a sentence with `</s>`."""
        moved: tuple[float, State] = self._advance(state, word) or self._stepper.advance(
            state, word
        )
        return moved if base == 10 else (moved[0] * base_factor(base), moved[1])

    def __contains__(self, word: object) -> bool:
        """Whether the model knows a word. It does not know `<unk>`."""
        is_known: bool | None = self._knows(word)
        try:
            return self._stepper.knows(word) if is_known is None else is_known
        except TextError:
            return False

    def explain(
        self, sentence: Sentence, corpus: "Text | CountIndex | None" = None
    ) -> "Explanation":
        """Return a sentence's chain rule, to print or to show in a notebook.

        Given a corpus, or its counts, it also lists the sentence's n-grams that are not in that.
        """
        from ngramkit.explanation import explain  # here, as scoring needs none of what it imports

        return explain(self._tables, self.token_scores(sentence), corpus)

    def prune(
        self, size: int | None = None, *, threshold: float | None = None, threads: int | None = None
    ) -> "Model":
        """Return a model of at most `size` n-grams, 1-grams included.

        Or drop the n-grams that each add less than `threshold` to the relative entropy, in nats.
        """
        from ngramkit.reshape import pruning  # here, as scoring needs none of what it imports

        goal = pruning.checked_goal(size, threshold)
        return Model(pruning.prune(self._tables, *goal, thread_count(threads)))

    def save(self, path: PathLike, threads: int | None = None, *, bits: int | None = None) -> None:
        """Write ARPA for `.arpa` (or `.arpa.gz` and so on), KenLM's format for `.bin`, else ours.

        With `bits`, ours is quantised and compact. An existing file is replaced only once the new
        one is whole.
        """
        formats.write(self._tables, Path(path), thread_count(threads), bits)

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[object, ...]]:
        if self._tables.mapped_file:
            return _from_mapped_file, (*self._tables.mapped_file, self._tokenizer)
        return _from_bytes, (b"".join(native.pieces(self._tables)),)

    def _require_probabilities(self) -> None:
        if not self._is_probability:
            raise OptionError(
                "stupid back-off scores are not probabilities, so they have no perplexity. "
                "Compare its sentence scores, or train with another smoothing."
            )

    @cached_property
    def _advance(self) -> Any:
        return self._stepper.advance.typed

    @cached_property
    def _knows(self) -> Any:
        return self._stepper.knows.typed

    @cached_property
    def _opening(self) -> State:
        return self.advance(self._stepper.empty, RESERVED_WORDS[BOS])[1]

    @cached_property
    def _scoring_ids(self) -> U32:
        """The id that the engine has for each word of the vocabulary."""
        return self._scorer.find(*self._words.spans())

    @cached_property
    def _find_best(self) -> Any:
        return best_finder(self._sampler.ranking)

    def _score_block(self, block: Block, framing: Framing) -> Scored:
        return self._scorer.block(block, framing)

    def _score_sentence(self, sentence: Sentence, bos: bool, eos: bool) -> ScoredSentence:
        if self._scorer.short_line(sentence, bos, eos) is None:
            return super()._score_sentence(sentence, bos, eos)
        return self._scorer.thread.last

    def _log_probs(self, state: State) -> F64:
        log_probs = np.empty(len(self._words))
        fill_distribution(self._tables.trie, contexts_of(state), log_probs)
        return log_probs

    def _best(self, state: State, k: int, prefix: str, allow_unk: bool) -> Best:
        best = empty_best(k)
        self._find_best(contexts_of(state), prefix.encode(errors="surrogatepass"), allow_unk, best)
        return best

    def _endings(self, opening: State, count: int, how: Sampling) -> list[str]:
        return self._sampler.sentences(
            contexts_of(opening),
            count,
            how,
            lambda now: self._pick(with_contexts(opening, now), how),
        )


def _from_mapped_file(path: str, checksum: int, tokenizer: Tokenizer) -> Model:
    tables = formats.read(path, False, 1)  # the checksum says it is the file that was pickled
    if not isinstance(tables, Tables) or tables.mapped_file != (path, checksum):
        raise ModelFileError(f"{quoted(path)} has changed since this model was loaded from it.")
    return Model(replace(tables, tokenizer=tokenizer))


def _from_bytes(data: bytes) -> Model:
    return Model(native.read(Input(io.BytesIO(data), "the pickled model", ModelFileError), True))
