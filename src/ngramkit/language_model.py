"""The calls that every kind of model has, written once over the few that each kind provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice
from numbers import Integral

import numpy as np

from ngramkit.errors import OptionError, TextError, require_whole, warn
from ngramkit.generation.prediction import Best, best_among, empty_best
from ngramkit.generation.sampler import Sampling, sampling
from ngramkit.limits import MAX_GENERATED
from ngramkit.results import (
    Base,
    Evaluation,
    TokenScore,
    base_factor,
    perplexity,
    power_of_ten,
    token_score_type,
)
from ngramkit.scoring import Scored, ScoredSentence
from ngramkit.states import State
from ngramkit.system.arrays import F64
from ngramkit.system.threads import map_in_order, thread_count
from ngramkit.text.blocks import Block
from ngramkit.text.diagnosis import warn_if_mostly_unknown
from ngramkit.text.markers import BOS, EOS, RESERVED_WORDS, UNK, Framing
from ngramkit.text.sentences import Sentence, sentence_block
from ngramkit.text.sources import Text, describe, read_text, warn_if_file_names, with_options
from ngramkit.text.tokenizers import Tokenizer
from ngramkit.text.vocabulary import Vocabulary, visible_words

MOST_WORDS = 10_000  # that `generate` gives a sentence by default
MOST_WORDS_WITH_NO_END = 50


class LanguageModel(ABC):
    """It never changes, so threads can share it. Scores are log10 unless `base` is 2 or "e".

    A sentence or a context is a `str` or a sequence of tokens. `bos` and `eos` put `<s>` and `</s>`
    around a sentence, in a model that has boundaries.
    """

    _words: Vocabulary

    def __init__(self, order: int, tokenizer: Tokenizer, boundaries: bool) -> None:
        self._order = order
        self._tokenizer = tokenizer
        self._boundaries = boundaries

    @abstractmethod
    def start(self, bos: bool = True) -> State:
        """Return the state at the start of a sentence, or with no context at all."""

    @abstractmethod
    def advance(self, state: State, word: str | int, *, base: Base = 10) -> tuple[float, State]:
        """Return a word's log-probability and the state after it. End a sentence with `</s>`."""

    @abstractmethod
    def _score_block(self, block: Block, framing: Framing) -> Scored: ...

    @abstractmethod
    def _log_probs(self, state: State) -> F64:
        """Return a new array with the score of each id."""

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return self._order

    @property
    def boundaries(self) -> bool:
        """Whether sentences have `<s>` and `</s>`."""
        return self._boundaries

    @property
    def vocabulary(self) -> Sequence[str]:
        """The words, read-only: `<unk>`, the markers if there are boundaries, then the rest."""
        return visible_words(self._words, self._boundaries)

    def __contains__(self, word: object) -> bool:
        """Whether the model knows a word. It does not know `<unk>`."""
        word = str(word) if isinstance(word, Integral) else word
        if not isinstance(word, str) or word == RESERVED_WORDS[UNK]:
            return False
        return self._tokenizer.word(word) in self.vocabulary

    def score(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, base: Base = 10
    ) -> float:
        """Return a sentence's log-probability."""
        return float(self._score_sentence(sentence, bos, eos).scored.totals[0]) * base_factor(base)

    def score_batch(
        self,
        sentences: Text,
        threads: int | None = None,
        *,
        bos: bool = True,
        eos: bool = True,
        base: Base = 10,
        encoding: str | None = None,
    ) -> F64:
        """Return one score per sentence, blank ones too. All cores work on it by default."""
        return np.concatenate(
            [np.empty(0), *self._totals(with_options(sentences, encoding), threads, bos, eos, base)]
        )

    def score_stream(
        self,
        text: Text,
        threads: int | None = None,
        *,
        bos: bool = True,
        eos: bool = True,
        base: Base = 10,
        encoding: str | None = None,
    ) -> Iterator[float]:
        """Yield what `score_batch` returns, in constant memory. It reads a little ahead."""
        blocks = self._totals(with_options(text, encoding), threads, bos, eos, base)
        return chain.from_iterable(totals.tolist() for totals in blocks)

    def token_scores(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, base: Base = 10
    ) -> list[TokenScore]:
        """Return a score for each word, and for `</s>`."""
        factor, kind = (
            (1.0, TokenScore) if base == 10 else (base_factor(base), token_score_type(base))
        )
        tokens = self._tokenizer.split(sentence)
        tokens.append(RESERVED_WORDS[EOS])  # left over if it is not scored, or was typed
        return self._score_sentence(sentence, bos, eos).named_rows(tokens, kind, factor)

    def evaluate(
        self,
        text: Text,
        threads: int | None = None,
        *,
        encoding: str | None = None,
        field: str | None = None,
    ) -> Evaluation:
        """Return the perplexity of a text, and the counts behind it. Blank lines are skipped."""
        framing = Framing(skip_blank=True, boundaries=self._boundaries)

        warn_if_file_names(text)
        blocks = read_text(with_options(text, encoding, field), "scoring")
        first = list(islice(blocks, 1))
        parts = map_in_order(
            lambda block: self._score_block(block, framing).sums(),
            chain(first, blocks),
            thread_count(threads),
        )
        *counts, log_prob, known_log_prob = sum(parts, np.zeros(6)).tolist()
        sentences, tokens, oovs, zeros = map(int, counts)
        if not sentences:
            raise TextError(f"{describe(text)} is empty, so it has no perplexity.")
        warn_if_mostly_unknown(
            oovs, tokens - sentences * self._boundaries, first[0], self._tokenizer, self
        )
        return Evaluation(
            perplexity=perplexity(log_prob, tokens),
            perplexity_excluding_oovs=perplexity(known_log_prob, tokens - oovs),
            tokens=tokens,
            oovs=oovs,
            sentences=sentences,
            zero_probability_tokens=zeros,
            log_prob=log_prob,
            log_prob_excluding_oovs=known_log_prob,
        )

    def prob(self, word: str | int, context: Sentence = ()) -> float:
        """Return P(word | context). Start the context with `<s>` for the start of a sentence."""
        return power_of_ten(self.advance(self._state_after(context), word)[0])

    def distribution(self, context: Sentence = ()) -> F64:
        """Return P(word | context) for each word of `vocabulary`."""
        probs = np.exp(self._log_probs(self._state_after(context)) * math.log(10))
        return probs if self._boundaries else np.delete(probs, [BOS, EOS])

    def predict(
        self, context: Sentence = (), k: int = 10, prefix: str = "", *, allow_unk: bool = True
    ) -> list[tuple[str, float]]:
        """Return the `k` most likely words that start with `prefix`, with their probabilities.

        Ties go by the order of `vocabulary`. Words with no probability are left out.
        """
        k = min(require_whole("k", k, 1), len(self._words))
        if not isinstance(prefix, str):
            raise OptionError(f"prefix is {prefix!r}. Give the start of a word.")
        state, spell = self._state_after(context), self._tokenizer.word
        ranked: list[tuple[float, int]] = []
        starts = {spell(prefix), spell(prefix + "a")[:-1]}  # a last capital sigma lowers two ways
        for start in starts:
            ids, log_probs = self._best(state, k, start, bool(allow_unk))
            ranked += zip((-log_probs).tolist(), ids.tolist(), strict=True)
        best = sorted(ranked)[:k]
        return [(self._words[word], power_of_ten(-cost)) for cost, word in best if cost < math.inf]

    def generate(
        self,
        count: int = 1,
        prompt: Sentence = "",
        seed: int | None = None,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        *,
        max_words: int | None = None,
        allow_unk: bool = False,
    ) -> list[str]:
        """Return random sentences that start with `prompt`, and have up to `max_words` more.

        The temperature applies first, then `top_k`, then `top_p`.
        """
        should_end = max_words is None and self._boundaries
        if max_words is None:
            max_words = MOST_WORDS if self._boundaries else MOST_WORDS_WITH_NO_END
        how = sampling(seed, temperature, top_k, top_p, max_words, allow_unk)
        opening = list(dropwhile(RESERVED_WORDS[BOS].__eq__, self._tokenizer.split_start(prompt)))
        if marker := {*opening} & {*RESERVED_WORDS[BOS:]}:
            raise OptionError(
                f"the prompt has {marker.pop()} in it. Give the start of one sentence."
            )
        state = self._state_after([RESERVED_WORDS[BOS], *opening]) if opening else self.start()
        endings = self._endings(state, require_whole("count", count, 0, MAX_GENERATED), how)
        if should_end and any(
            len(e) > max_words and e.count(" ") + 1 >= max_words for e in endings
        ):
            warn(
                f"a sentence was cut off at {max_words:,} words, as happens when it loops. "
                "Set max_words."
            )
        if opening:
            endings = [" ".join([*opening, ending] if ending else opening) for ending in endings]
        return endings if self._tokenizer.is_plain else list(map(self._tokenizer.joined, endings))

    def _score_sentence(self, sentence: Sentence, bos: bool, eos: bool) -> ScoredSentence:
        return ScoredSentence(
            self._score_block(sentence_block([sentence]), self._framing(bos, eos))
        )

    def _framing(self, bos: bool, eos: bool) -> Framing:
        return Framing(bool(bos), bool(eos), boundaries=self._boundaries)

    def _totals(
        self, text: Text, threads: int | None, bos: bool, eos: bool, base: Base
    ) -> Iterator[F64]:
        factor, framing = base_factor(base), self._framing(bos, eos)
        return map_in_order(
            lambda block: self._score_block(block, framing).totals * factor,
            read_text(text, None),
            thread_count(threads),
        )

    def _state_after(self, context: Sentence) -> State:
        state = self.start(bos=False)
        for word in self._tokenizer.split_start(context)[-self._order :]:
            state = self.start() if word == RESERVED_WORDS[BOS] else self.advance(state, word)[1]
        return state

    def _allowed_log_probs(self, state: State, allow_unk: bool) -> F64:
        log_probs = self._log_probs(state)
        log_probs[UNK] = log_probs[UNK] if allow_unk else -np.inf
        return log_probs

    def _best(self, state: State, k: int, prefix: str, allow_unk: bool) -> Best:
        """Return the words of `predict`, in no order, perhaps with scores of minus infinity."""
        best, log_probs = empty_best(k), self._allowed_log_probs(state, allow_unk)
        best_among(log_probs, self._words.table, prefix.encode(errors="surrogatepass"), best)
        return best

    def _pick(self, state: State, how: Sampling) -> int:
        if how.top_k is not None:
            return how.pick(*self._best(state, min(how.top_k, len(self._words)), "", how.allow_unk))
        ids = np.arange(len(self._words), dtype=np.uint32)
        return how.pick(ids, self._allowed_log_probs(state, how.allow_unk))

    def _endings(self, opening: State, count: int, how: Sampling) -> list[str]:
        """Return what follows the prompt in each sentence."""
        endings = []
        for _ in range(count):
            state = opening
            words: list[str] = []
            while len(words) < how.max_words and (word := self._pick(state, how)) != EOS:
                words.append(self._words[word])
                state = self.advance(state, words[-1])[1]
            endings.append(" ".join(words))
        return endings
