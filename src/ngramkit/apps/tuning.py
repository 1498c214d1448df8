"""Choosing two weights by how well the readings that they pick match references."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import I64
from ngramkit.system.jit import kernel
from ngramkit.system.progress import progress
from ngramkit.text.tokenizers import Tokenizer

_BLEU_ORDER = 4
_words = Tokenizer("whitespace", lowercase=True).split


class Tuned(NamedTuple):
    alpha: float
    beta: float
    before: float  # the word error rate or BLEU, with the weights that were set before
    after: float


def tuned(
    cost: Callable[[float, float], float],
    start: tuple[float, float],
    alphas: Sequence[float],
    betas: Sequence[float],
) -> Tuned:
    """Search a grid. A few references give a bumpy surface, so a point's neighbours count too."""
    before = cost(*start)
    costs = np.empty((len(alphas), len(betas)))
    with progress("tuning", costs.size) as advance:
        for (row, alpha), (column, beta) in product(enumerate(alphas), enumerate(betas)):
            costs[row, column] = cost(alpha, beta)
            advance(1)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(costs, 1, "edge"), (3, 3))
    row, column = divmod(int(np.argmin(costs + around.mean(axis=(2, 3)))), len(betas))
    if costs[row, column] > before:
        return Tuned(*start, before, before)
    return Tuned(float(alphas[row]), float(betas[column]), before, float(costs[row, column]))


def word_errors(text: str, reference: str) -> list[int]:
    """Return the edits between two texts, whatever their case, and the reference's length."""
    first, second = (np.array(list(map(hash, _words(t))), np.int64) for t in (text, reference))
    return [_distance(first, second, np.arange(len(second) + 1)), len(second)]


def error_rate(totals: I64) -> float:
    return float(totals[0] / max(totals[1], 1))


def bleu_counts(text: str, reference: str) -> list[int]:
    """Return both lengths, then the matched and the proposed n-grams of each order."""
    words, wanted = _words(text), _words(reference)
    counts = [len(words), len(wanted)]
    for order in range(1, _BLEU_ORDER + 1):
        own, other = (
            Counter(zip(*(side[n:] for n in range(order)), strict=False))
            for side in (words, wanted)
        )
        counts += [(own & other).total(), own.total()]
    return counts


def bleu(totals: I64) -> float:
    """From 0 to 100. An order with no match counts half of one."""
    precisions = np.maximum(totals[2::2], 0.5) / np.maximum(totals[3::2], 1)
    return 100 * math.exp(np.log(precisions).mean() + min(1 - totals[1] / max(totals[0], 1), 0))


@kernel
def _distance(first: I64, second: I64, row: I64) -> int:
    for word in first:
        diagonal = row[0]
        row[0] += 1
        for index in range(len(second)):
            best = min(diagonal + (word != second[index]), row[index] + 1, row[index + 1] + 1)
            diagonal, row[index + 1] = row[index + 1], best
    return int(row[len(second)])
