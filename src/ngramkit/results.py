"""What scoring returns, and the logarithm bases it can be given in."""

import math
import sys
from dataclasses import dataclass
from typing import NamedTuple

from ngramkit.errors import OptionError

Base = float | str

BITS_PER_LOG10 = math.log2(10)
_BASES: dict[Base, float] = {10: 10, "10": 10, 2: 2, "2": 2, math.e: math.e, "e": math.e}
_FACTORS = {10: 1.0, 2: BITS_PER_LOG10, math.e: math.log(10)}


def base_factor(base: Base) -> float:
    """Return what to multiply a log10 score by to have it in `base`."""
    if base not in _BASES:
        raise OptionError(f"the base is {base!r}. Give 2, 'e' or 10.")
    return _FACTORS[_BASES[base]]


def power_of_ten(exponent: float) -> float:
    """Python raises past the largest float, which a file's absurd back-off can ask for."""
    return math.inf if exponent > sys.float_info.max_10_exp else math.pow(10, exponent)


class _TokenFields(NamedTuple):
    token: str
    log_prob: float
    ngram_length: int
    oov: bool


class TokenScore(_TokenFields):
    """A token's score, the length of the longest n-gram that matched, and if it is unknown."""

    __slots__ = ()
    _bits_per_unit = BITS_PER_LOG10

    @property
    def surprisal(self) -> float:
        """Minus the log-probability in bits, whatever the base of `log_prob`."""
        return 0.0 - self.log_prob * self._bits_per_unit


class _TokenScoreBase2(TokenScore):
    __slots__ = ()
    _bits_per_unit = 1.0


class _TokenScoreBaseE(TokenScore):
    __slots__ = ()
    _bits_per_unit = math.log2(math.e)


_TOKEN_SCORE_TYPES = {10: TokenScore, 2: _TokenScoreBase2, math.e: _TokenScoreBaseE}


def token_score_type(base: Base) -> type[TokenScore]:
    """The base is kept in the type, so that a score still unpacks into its four fields."""
    return _TOKEN_SCORE_TYPES[_BASES[base]]


@dataclass(frozen=True)
class Evaluation:
    """How well a model predicts a text."""

    perplexity: float
    perplexity_excluding_oovs: float
    tokens: int  # words, and one </s> per sentence
    oovs: int  # tokens that were scored as <unk>
    sentences: int
    zero_probability_tokens: int  # any makes the perplexity infinite
    log_prob: float  # the sum of all tokens' log10 scores
    log_prob_excluding_oovs: float


def perplexity(log_prob: float, tokens: float) -> float:
    return power_of_ten(-log_prob / tokens) if tokens else math.inf
