"""The Model that users hold, and loading one from a file."""

import copy
import io
import math
import os
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from ngramkit import formats
from ngramkit.errors import ModelFileError, OptionError, TextError, quoted
from ngramkit.formats import native
from ngramkit.results import (
    Base,
    Evaluation,
    TokenScore,
    base_factor,
    perplexity,
    token_score_type,
)
from ngramkit.scoring import Scorer
from ngramkit.states import State, Stepper
from ngramkit.system.arrays import F64
from ngramkit.system.inputs import Input, PathLike
from ngramkit.system.threads import map_in_order, thread_count
from ngramkit.tables.tables import Tables
from ngramkit.text.blocks import Block
from ngramkit.text.markers import BOS, EOS, RESERVED_WORDS, UNK
from ngramkit.text.sources import Sentence, Text, describe, read_text, warn_if_file_names
from ngramkit.text.vocabulary import Vocabulary


class Model:
    """A back-off n-gram model, from `ngramkit.train` or `ngramkit.load`.

    It never changes, so threads can share it. Scores are log10 unless `base` is 2 or "e". A
    sentence is a `str` or a sequence of tokens; `bos` and `eos` add `<s>` and `</s>`.
    """

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._scorer = Scorer(tables)
        self._stepper = Stepper(tables)

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return len(self._tables.ngrams)

    @property
    def vocabulary(self) -> Vocabulary:
        """The words, as a read-only sequence that starts with `<unk>`, `<s>` and `</s>`."""
        return self._tables.vocabulary

    def info(self) -> dict[str, Any]:
        """Return the model's size and how it was made, as JSON values."""
        return {
            "order": self.order,
            "ngrams": list(self._tables.ngrams),
            "vocabulary": len(self.vocabulary),
            "tokenizer": self._tables.tokenizer.name,
            "training": copy.deepcopy(self._tables.training),
        }

    def __contains__(self, word: object) -> bool:
        """Whether the model knows a word. It does not know `<unk>`."""
        if not isinstance(word, str) or word == RESERVED_WORDS[UNK]:
            return False
        return self._tables.tokenizer.word(word) in self.vocabulary

    def __repr__(self) -> str:
        return f"<ngramkit.Model of order {self.order}, {sum(self._tables.ngrams):,} n-grams>"

    def score(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, base: Base = 10
    ) -> float:
        """Return a sentence's log-probability."""
        total = self._scorer.short_line(sentence, bos, eos)
        if total is None:
            total = float(self._scorer.sentence(sentence, bos, eos).totals[0])
        return total if base == 10 else total * base_factor(base)

    def score_batch(
        self,
        sentences: Text,
        threads: int | None = None,
        *,
        bos: bool = True,
        eos: bool = True,
        base: Base = 10,
    ) -> F64:
        """Return one score per sentence, blank ones too. All cores work on it by default."""
        return np.concatenate([np.empty(0), *self._totals(sentences, threads, bos, eos, base)])

    def score_stream(
        self,
        text: Text,
        threads: int | None = None,
        *,
        bos: bool = True,
        eos: bool = True,
        base: Base = 10,
    ) -> Iterator[float]:
        """Yield what `score_batch` returns, in constant memory. It reads a little ahead."""
        blocks = self._totals(text, threads, bos, eos, base)
        return chain.from_iterable(totals.tolist() for totals in blocks)

    def token_scores(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, base: Base = 10
    ) -> list[TokenScore]:
        """Return a score for each word, and for `</s>`."""
        factor = base_factor(base)
        work = self._scorer.sentence(sentence, bos, eos)
        scored = slice(1, work.framed.starts.item(1))
        ids = work.framed.ids[scored].tolist()
        tokens = self._tables.tokenizer.split(sentence)[work.framed.first_words.item(0) :]
        tokens.append(RESERVED_WORDS[EOS])  # left over if it is not scored, or was typed
        log_probs = work.scores.log_probs[scored]
        rows = zip(
            tokens,
            (log_probs if base == 10 else log_probs * factor).tolist(),
            work.scores.lengths[scored].tolist(),
            map(UNK.__eq__, ids),
            strict=False,
        )
        return list(map(tuple.__new__, repeat(token_score_type(base)), rows))

    def evaluate(self, text: Text, threads: int | None = None) -> Evaluation:
        """Return the perplexity of a text, and the counts behind it. Blank lines are skipped."""

        def sums(block: Block) -> F64:
            scored = self._scorer.block(block, True, True, skip_blank=True)
            log_probs = scored.work.scores.log_probs[: scored.size]
            known = scored.work.framed.ids[: scored.size] != UNK
            counts = (scored.sentences, scored.size, np.count_nonzero(known))
            return np.array([*counts, log_probs.sum(), log_probs.sum(where=known)])

        warn_if_file_names(text)
        blocks = map_in_order(sums, read_text(text, "scoring"), thread_count(threads))
        sentences, ids, known_ids, log_prob, known_log_prob = sum(blocks, np.zeros(5)).tolist()
        if not sentences:
            raise TextError(f"{describe(text)} is empty, so it has no perplexity.")
        tokens, oovs = int(ids - sentences), int(ids - known_ids)
        return Evaluation(
            perplexity=perplexity(log_prob, tokens),
            perplexity_excluding_oovs=perplexity(known_log_prob, tokens - oovs),
            tokens=tokens,
            oovs=oovs,
            sentences=int(sentences),
            log_prob=log_prob,
            log_prob_excluding_oovs=known_log_prob,
        )

    def start(self, bos: bool = True) -> State:
        """Return the state at the start of a sentence, or with no context at all."""
        empty = self._stepper.empty
        return self._stepper.advance(empty, RESERVED_WORDS[BOS])[1] if bos else empty

    def advance(self, state: State, word: str, *, base: Base = 10) -> tuple[float, State]:
        """Return a word's log-probability and the state after it. End a sentence with `</s>`."""
        result = self._stepper.advance(state, word)
        return result if base == 10 else (result[0] * base_factor(base), result[1])

    def prob(self, word: str, context: Sentence = ()) -> float:
        """Return P(word | context). Start the context with `<s>` for the start of a sentence."""
        state = self.start(bos=False)
        for earlier in self._tables.tokenizer.split(context)[-self.order :]:
            state = self.advance(state, earlier)[1]
        return math.pow(10, self.advance(state, word)[0])

    def save(self, path: PathLike, threads: int | None = None) -> None:
        """Write ARPA if the name ends in `.arpa` (or `.arpa.gz` and so on), else our own format.

        An existing file is replaced only once the new one is whole.
        """
        formats.write(self._tables, Path(path), thread_count(threads))

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[object, ...]]:
        if self._tables.mapped_file:
            return _from_mapped_file, self._tables.mapped_file
        return _from_bytes, (b"".join(native.pieces(self._tables)),)

    def _totals(
        self, text: Text, threads: int | None, bos: bool, eos: bool, base: Base
    ) -> Iterator[F64]:
        factor = base_factor(base)
        return map_in_order(
            lambda block: self._scorer.block(block, bos, eos).work.totals * factor,
            read_text(text, None),
            thread_count(threads),
        )


def load(path: PathLike, *, verify: bool = True, threads: int | None = None) -> Model:
    """Open a model in our format or in ARPA, compressed or not. The content decides which.

    Our format is memory-mapped. `verify=False` skips its checksum, for an instant start.
    """
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"a model is loaded from a path, not from {type(path).__name__}.")
    return Model(formats.read(path, verify, thread_count(threads)))


def _from_mapped_file(path: str, checksum: int) -> Model:
    model = load(path, verify=False)  # the checksum below says it is the file that was pickled
    if model._tables.mapped_file != (path, checksum):
        raise ModelFileError(f"{quoted(path)} has changed since this model was loaded from it.")
    return model


def _from_bytes(data: bytes) -> Model:
    return Model(native.read(Input(io.BytesIO(data), "the pickled model", ModelFileError), True))
