"""What a smoothing method is given, and what it returns."""

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ngramkit.counting.columns import LevelCounts
from ngramkit.system.arrays import F32, F64, U32
from ngramkit.system.columns import Column
from ngramkit.system.workshop import Workshop

Alpha = float | Mapping[str, float] | Sequence[float] | F64


class Settings(NamedTuple):
    """What the user chose. A method estimates or fits whatever is None."""

    alpha: Alpha | None
    discount: float | None
    dev: U32 | None  # framed ids of held-out text
    shop: Workshop
    networks: list[F32] | None = None  # of `learned`, fitted before these counts were made
    fallback: Sequence[float] | None = None  # discounts for where they cannot be estimated


class Division(NamedTuple):
    """How weight is divided between seen words and the shorter context."""

    kept: F64  # per n-gram
    passed: F64  # per n-gram
    strength: float = 0.0  # passed by every context besides
    reserve: float = 0.0  # passed by a context that would otherwise pass nothing


class Leftover(enum.Enum):
    """Where the weight that a context passes goes."""

    SHORTER_CONTEXT = enum.auto()  # to all words, as the shorter context has them
    UNSEEN_WORDS = enum.auto()  # the same, but only to words not seen in this context
    FLOOR = enum.auto()  # to all words, in the fixed shares of `Smoothing.floor`
    NOWHERE = enum.auto()  # unseen words get `Smoothing.factor` times their shorter score


class Smoothing(NamedTuple):
    divide: Callable[[LevelCounts], Division]  # workers run it, so it must pickle
    parameters: dict[str, Any]  # stored in the model, as JSON
    leftover: Leftover = Leftover.SHORTER_CONTEXT
    floor: F64 | None = None
    factor: float = 1.0
    base: F64 | None = None  # what unigrams back off to, if not the floor or the uniform
    networks: list[F32] | None = None
    suffixes: Sequence[Column | None] = ()  # per order, if the method has looked them up
