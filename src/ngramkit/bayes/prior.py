"""The Dirichlet prior over n-gram models, and its posterior given a text."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ngramkit.bayes.drawn import Concentrations, DrawnModel, context_after
from ngramkit.counting.columns import ShardedCounts
from ngramkit.counting.index import CountIndex
from ngramkit.counting.shards import count_ngrams
from ngramkit.errors import OptionError, TextError, quoted, require_positive, require_whole
from ngramkit.limits import MAX_ORDER
from ngramkit.model import Model
from ngramkit.smoothing.concentrations import alpha_per_word, log_evidence
from ngramkit.smoothing.methods import dirichlet_with
from ngramkit.smoothing.recipe import smoothed
from ngramkit.smoothing.rules import Alpha
from ngramkit.system.threads import thread_count
from ngramkit.system.workshop import Workshop
from ngramkit.text.collecting import WordCollector
from ngramkit.text.corpus import read_corpus
from ngramkit.text.markers import BOS, EOS, RESERVED_WORDS, UNK
from ngramkit.text.sentences import Sentence
from ngramkit.text.sources import Text
from ngramkit.text.tokenizers import WHITESPACE


class DirichletPrior:
    """Each context has its own distribution over the words and `</s>`, from one shared Dirichlet.

    `alpha` is a number, a mapping from each word and `</s>` to one, or a list in that order.
    """

    def __init__(self, vocabulary: Iterable[str], order: int = 3, alpha: Alpha = 1.0) -> None:
        if isinstance(vocabulary, str):
            raise OptionError("the vocabulary is one str. Give a list of words: text.split().")
        given = list(dict.fromkeys(WHITESPACE.split(list(vocabulary))))
        if not set(given) - set(RESERVED_WORDS[BOS:]):
            raise OptionError("the vocabulary is empty. Give a list of words.")
        collector = WordCollector()
        collector.add_words(given)
        words = collector.finish()[0]
        outcomes = list(dict.fromkeys([*given, RESERVED_WORDS[EOS]]))
        if isinstance(alpha, Sequence | np.ndarray) and not isinstance(alpha, str):
            if len(alpha) != len(outcomes):
                raise OptionError(
                    f"alpha has {len(alpha)} numbers. Give {len(outcomes)}: one for each word, "
                    "then one for </s>."
                )
            alpha = dict(zip(outcomes, alpha, strict=True))
        possible = np.ones(len(words), np.bool_)
        possible[[UNK, BOS]] = RESERVED_WORDS[UNK] in given, False
        self.order = require_whole("order", order, 1, MAX_ORDER)
        self._concentrations = Concentrations(words, alpha_per_word(alpha, words, possible), None)

    @property
    def vocabulary(self) -> Sequence[str]:
        """The words, in the order that every draw and the posterior mean have them."""
        return self._concentrations.words

    def draw(self, seed: int | None = None) -> DrawnModel:
        """Return one model. It is the same for the same seed, in any process."""
        return DrawnModel(self._concentrations, self.order, seed)

    def posterior(
        self, text: Text, *, blank_lines: bool = False, threads: int | None = None
    ) -> "Posterior":
        """Return what to believe after seeing a text, all of whose words are in the vocabulary.

        A draw can generate the empty sentence, so `""` among sentences counts as one. A file's
        blank lines do only with `blank_lines`.
        """
        words, alphas, _ = self._concentrations
        shop = Workshop(thread_count(threads))
        corpus = read_corpus(
            text, WHITESPACE, shop, words=list(words), keep_empty=True, keep_blank=blank_lines
        )
        if len(corpus.vocabulary) > len(words) or (not alphas[UNK] and corpus.word_counts()[UNK]):
            stranger = next((w for w in corpus.vocabulary if w not in words), RESERVED_WORDS[UNK])
            raise TextError(
                f"the text has the word {quoted(stranger)}, which the prior cannot produce. "
                "Add it to the vocabulary."
            )
        return Posterior(self._concentrations, count_ngrams(corpus, self.order, shop), shop.threads)


class Posterior:
    """A Dirichlet for each context: the prior's alphas plus the counts seen after it."""

    def __init__(self, prior: Concentrations, counts: ShardedCounts, threads: int) -> None:
        self._concentrations = prior._replace(counts=CountIndex(counts, WHITESPACE))
        self._counts = counts
        self._threads = threads

    def draw(self, seed: int | None = None) -> DrawnModel:
        """Return one model. It is the same for the same seed, in any process."""
        return DrawnModel(self._concentrations, self._counts.order, seed)

    def mean(self) -> Model:
        """Return the predictive distribution: (c(h w) + alpha_w) / (c(h) + the sum of alpha)."""
        rule = dirichlet_with(self._concentrations.alphas)
        shop = Workshop(self._threads)
        return Model(smoothed(self._counts, "dirichlet", rule, shop).tables(WHITESPACE, shop))

    @cached_property
    def log_evidence(self) -> float:
        """log10 P(text) under the prior. Of two priors, the higher is better supported."""
        shop = Workshop(self._threads)
        return log_evidence(self._counts, self._concentrations.alphas, shop) / math.log(10)

    def interval(
        self, word: str, context: Sentence = (), level: float = 0.95
    ) -> tuple[float, float]:
        """Return the central range that holds P(word | context) with probability `level`."""
        from scipy.special import betaincinv  # here, as it is slow to import

        tail = (1 - require_positive("level", level, most=1)) / 2
        *earlier, last = self._concentrations.words.ids_of(
            [*WHITESPACE.split(context), *WHITESPACE.split([word])], UNK
        ).tolist()
        history: tuple[int, ...] = ()
        for seen in earlier:
            history = context_after(history, seen, self._counts.order)
        alphas = self._concentrations.of(history)
        if not alphas[last]:
            return 0.0, 0.0
        low, high = betaincinv(
            alphas[last], np.delete(alphas, last).sum(), np.array([tail, 1 - tail])
        )
        return float(low), float(high)
