"""A model drawn from a Dirichlet, with persistent randomness.

Nothing is stored. A context's distribution comes from a generator seeded by a hash of the model's
seed and the context, so it is the same whenever and wherever it is needed.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ngramkit.counting.index import CountIndex
from ngramkit.language_model import LanguageModel
from ngramkit.results import Base, base_factor
from ngramkit.scoring import Scored
from ngramkit.states import State, foreign_state
from ngramkit.system.arrays import F64, U64
from ngramkit.system.jit import brief_kernel
from ngramkit.system.randomness import chosen_seed, log_gamma_variate, seeded
from ngramkit.tables.lookup import Scores
from ngramkit.text.blocks import Block
from ngramkit.text.markers import BOS, NO_WORD, UNK, Framing
from ngramkit.text.numbering import frame_block
from ngramkit.text.tokenizers import WHITESPACE
from ngramkit.text.vocabulary import Vocabulary

Context = tuple[int, ...]

_CACHE_BYTES = 32 << 20
_BYTES_PER_ENTRY = 400  # besides the numbers


class Concentrations(NamedTuple):
    words: Vocabulary
    alphas: F64  # per id; 0 for what cannot be drawn
    counts: CountIndex | None

    def of(self, context: Context) -> F64:
        """Return the parameters of one context's Dirichlet."""
        if self.counts is None:
            return self.alphas
        following, counts = self.counts._following(context)
        alphas = self.alphas.copy()
        alphas[following] += counts
        return alphas


def context_after(context: Context, word: int, order: int) -> Context:
    """A context starts at `<s>`, grows to `order - 1` words, and then rolls."""
    longer = (word,) if word == BOS else (*context, word)
    return longer[max(len(longer) + 1 - order, 0) :]


class DrawnModel(LanguageModel):
    """One model from `DirichletPrior.draw` or `Posterior.draw`. `seed` draws it again."""

    def __init__(self, concentrations: Concentrations, order: int, seed: int | None) -> None:
        super().__init__(order, WHITESPACE, boundaries=True)
        self._words = concentrations.words
        self.seed = chosen_seed(seed)
        self._concentrations = concentrations
        size = max(_CACHE_BYTES // (concentrations.alphas.nbytes + _BYTES_PER_ENTRY), 1)
        self._scores_after = functools.lru_cache(size)(
            functools.partial(_draw_context, concentrations, self.seed)
        )

    def __repr__(self) -> str:
        return f"<ngramkit.DrawnModel of order {self.order}, seed {self.seed}>"

    def __reduce__(self) -> tuple[Callable[..., "DrawnModel"], tuple[object, ...]]:
        return DrawnModel, (self._concentrations, self.order, self.seed)

    def start(self, bos: bool = True) -> State:
        """Return the state at the start of a sentence, or with no context at all."""
        return _as_state(context_after((), BOS, self.order) if bos else ())

    def advance(self, state: State, word: str | int, *, base: Base = 10) -> tuple[float, State]:
        """Return a word's log-probability and the state after it. End a sentence with `</s>`."""
        context = self._context_of(state)
        (found,) = self._words.ids_of(self._tokenizer.split([str(word)]), UNK).tolist()
        log_prob = self._scores_after(context).item(found)
        return log_prob * base_factor(base), _as_state(context_after(context, found, self.order))

    def _context_of(self, state: State) -> Context:
        if type(state) is State and len(state) % 4 == 0:
            context = tuple(memoryview(state).cast("I"))
            if len(context) < self.order and max(context, default=0) < len(self._words):
                return context
        raise foreign_state(state)

    def _log_probs(self, state: State) -> F64:
        return self._scores_after(self._context_of(state)).copy()

    def _score_block(self, block: Block, framing: Framing) -> Scored:
        framed, _ = frame_block(block, self._tokenizer, self._words.find, framing)
        scores = Scores(np.zeros(len(framed.ids)), np.zeros(len(framed.ids), np.uint8))
        context: Context = ()
        for index, word in enumerate(framed.ids.tolist()):
            if word not in (BOS, NO_WORD):
                scores.log_probs[index] = self._scores_after(context)[word]
                scores.lengths[index] = len(context) + 1
            context = () if word == NO_WORD else context_after(context, word, self.order)
        return Scored(framed, scores, np.add.reduceat(scores.log_probs, framed.starts[:-1]))


def _as_state(context: Context) -> State:
    return State(np.array(context, np.uint32).tobytes())


def _draw_context(concentrations: Concentrations, seed: int, context: Context) -> F64:
    log_probs = np.empty(len(concentrations.alphas))
    _draw_dirichlet(seeded((seed, context)), concentrations.of(context), log_probs)
    return log_probs


@brief_kernel
def _draw_dirichlet(random: U64, alphas: F64, log_probs: F64) -> None:
    """Normalise Gamma draws, in logarithms: with a small alpha most would be zero as floats."""
    largest = -np.inf
    for word in range(len(alphas)):
        log_probs[word] = log_gamma_variate(random, alphas[word]) if alphas[word] else -np.inf
        largest = max(largest, log_probs[word])
    total = 0.0
    for word in range(len(alphas)):
        log_probs[word] -= largest
        total += math.exp(log_probs[word])
    log_total = math.log(total)
    for word in range(len(alphas)):
        log_probs[word] = (log_probs[word] - log_total) / math.log(10)
