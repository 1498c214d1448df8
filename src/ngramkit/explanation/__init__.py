"""Showing the work behind a sentence's score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ngramkit.counting.from_text import Counting
from ngramkit.counting.index import CountIndex
from ngramkit.errors import OptionError
from ngramkit.explanation import rendering
from ngramkit.explanation.factors import Factor, factors_of
from ngramkit.results import TokenScore
from ngramkit.system.threads import thread_count
from ngramkit.system.workshop import Workshop
from ngramkit.tables.tables import Tables
from ngramkit.text.sources import Text


@dataclass(frozen=True, repr=False)
class Explanation:
    """A sentence's chain rule. `str` gives it as a table, and a notebook shows it in colour."""

    factors: list[Factor]
    order: int
    is_probability: bool
    unattested: list[str] | None  # the n-grams that the corpus lacks, if one was given

    @property
    def log_prob(self) -> float:
        return math.fsum(factor.log_prob for factor in self.factors)

    @property
    def is_strictly_local(self) -> bool | None:
        """Whether the corpus has every n-gram of the sentence; None if no corpus was given."""
        return None if self.unattested is None else not self.unattested

    def __repr__(self) -> str:
        return rendering.as_text(self.factors, self._summary())

    def _repr_html_(self) -> str:
        return rendering.as_html(self.factors, self._summary())

    def _summary(self) -> list[str]:
        name = "product" if self.is_probability else "product (a score, not a probability)"
        return [
            f"{name} = {rendering.number(self.log_prob)} = 10^{self.log_prob:.4f}, "
            f"or {sum(factor.surprisal for factor in self.factors):.2f} bits",
            *self._verdict(),
        ]

    def _verdict(self) -> list[str]:
        language = f"the corpus's strictly {self.order}-local language"
        if self.unattested is None:
            return []
        if not self.unattested:
            return [f"In {language}: every n-gram is attested."]
        return [f"Not in {language}. Unattested:", *(f"  {ngram}" for ngram in self.unattested)]


def explain(
    tables: Tables, scores: Sequence[TokenScore], corpus: Text | CountIndex | None
) -> Explanation:
    factors = factors_of(tables, scores)
    order = len(tables.ngrams)
    unattested = None
    if corpus is not None:
        counts = corpus if isinstance(corpus, CountIndex) else count_like(tables, corpus)
        if counts.order < order or counts._counts.boundaries != tables.boundaries:
            raise OptionError(
                f"the counts must be of order {order} or more, with the model's boundaries."
            )
        ngrams = dict.fromkeys((*factor.context, factor.token) for factor in factors)
        unattested = [" ".join(ngram) for ngram in ngrams if ngram not in counts]
    return Explanation(factors, order, tables.is_probability, unattested)


def count_like(tables: Tables, text: Text) -> CountIndex:
    """Count a text with a model's order, tokenizer and boundaries."""
    counting = Counting(len(tables.ngrams), tables.tokenizer, tables.boundaries)
    return CountIndex(counting.count(text, Workshop(thread_count(None))), tables.tokenizer)
