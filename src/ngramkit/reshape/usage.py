"""How often text uses each n-gram of a model, and the probabilities that best fit such counts.

A Kneser-Ney model's lower orders are not frequencies, so the chain rule gives its histories the
wrong weights. Here they get the share of time that the model's own text spends in each.
"""

from typing import NamedTuple

import numpy as np

from ngramkit.reshape.graph import Links, Numbers
from ngramkit.system.arrays import F32, F64
from ngramkit.system.intrinsics import prefetch
from ngramkit.system.jit import kernel, unsigned
from ngramkit.text.markers import BOS, EOS

_EXTRA_STEPS = 3  # past the order, which is how many it takes for the longest contexts to fill
_TINY, _NOTHING = 1e-30, 1e-200
_AHEAD = 32


class Usage(NamedTuple):
    """Of one order, per token of text."""

    ngrams: F64  # how often each is the longest that matches
    backoffs: F64  # how often each context is met, and lacks the next word


def usage(graph: list[Links], model: Numbers, boundaries: bool) -> list[Usage]:
    visits = _visits(graph, model, boundaries)
    orders, arriving = [], np.zeros(1)
    for depth, used_here in reversed(list(enumerate(_used(graph, model, visits)))):
        links = graph[depth]
        met = visits[depth] + arriving
        backoffs = np.maximum(met - links.sums(used_here), 0) * (depth > 0)
        arriving = graph[depth - 1].sums_by_suffix(backoffs) if depth else arriving
        # A trace of the model itself decides wherever text never comes.
        rest = np.maximum(1 - links.sums(model.probs[depth]), 0) * (depth > 0)
        orders.append(
            Usage(used_here + np.float64(_TINY) * model.probs[depth], backoffs + _TINY * rest)
        )
    return orders[::-1]


def _visits(graph: list[Links], model: Numbers, boundaries: bool) -> list[F64]:
    """Return how often each context is the longest one, by running the model as a Markov chain."""
    ends = [np.flatnonzero(links.words == EOS) for links in graph]
    visits = [np.ones(1), *(np.zeros(links.context_count) for links in graph[1:])]
    for _ in range(len(graph) + _EXTRA_STEPS):
        used = _used(graph, model, visits)
        restarts = sum(found[end].sum() for found, end in zip(used, ends, strict=True))
        for found, end in zip(used, ends, strict=True):
            found[end] = 0
        used[0][BOS] = restarts * boundaries
        used[-2] += graph[-1].sums_by_suffix(used[-1])
        visits = [np.zeros(1), *used[:-1]]
    total = sum(found.sum() for found in visits) + _TINY
    return [found / total for found in visits]


def _used(graph: list[Links], model: Numbers, visits: list[F64]) -> list[F64]:
    """Pass all weight down by the back-offs, and take away what longer n-grams would overrule."""
    used, weights = [np.zeros(len(graph[-1].words))], visits[-1]
    for depth, links in reversed(list(enumerate(graph))):
        overruled = np.zeros(links.context_count)
        _use(links, weights, model.probs[depth], model.backoffs[depth], used[-1], overruled)
        if depth:
            used.append(overruled)
            passed = graph[depth - 1].sums_by_suffix(weights * model.backoffs[depth])
            weights = visits[depth - 1] + passed
    return used[::-1]


@kernel
def _use(links: Links, weights: F64, probs: F32, backoffs: F32, used: F64, overruled: F64) -> None:
    """`used` comes in as what is overruled on this order."""
    for index in range(len(used)):
        prefetch(overruled, links.suffixes[unsigned(min(index + _AHEAD, len(used) - 1))])
        parent = links.parents[index]
        used[index] = max(weights[parent] - used[index], 0.0) * probs[index]
        overruled[links.suffixes[index]] += weights[parent] * backoffs[parent]


def unlisted_mass(upper: Links, probs: F32 | F64) -> F64:
    """Return, per context of `upper`, what the shorter context gives to the words that it lacks."""
    masses = np.ones(upper.context_count)
    _subtract_listed(upper, probs, masses)
    return masses


@kernel
def _subtract_listed(upper: Links, probs: F32 | F64, masses: F64) -> None:
    for index in range(len(upper.words)):
        prefetch(probs, upper.suffixes[unsigned(min(index + _AHEAD, len(upper.words) - 1))])
        parent = upper.parents[index]
        masses[parent] = max(masses[parent] - probs[upper.suffixes[index]], 1e-12)


def refitted(graph: list[Links], used: list[Usage], depth: int, probs: F64) -> tuple[F64, F64]:
    """Take an order's probabilities a step toward the most likely. Also return its leftovers.

    A longer context that backs off is like a draw from this one that is repeated until it gives a
    word which the longer one lacks. So each word has had its own number of chances.
    """
    links, (ngrams, backoffs) = graph[depth], used[depth]
    totals, missed = links.sums(ngrams) + backoffs + _NOTHING, np.zeros(1)
    if depth + 1 < len(graph):
        upper, arrivals = graph[depth + 1], used[depth + 1].backoffs
        draws = arrivals / unlisted_mass(upper, probs)
        totals += links.sums_by_suffix(draws - arrivals)
        missed = upper.sums_by_suffix(draws.take(upper.parents))
    probs = ngrams / np.maximum(totals.take(links.parents) - missed, ngrams + _NOTHING)
    leftovers = (backoffs + _NOTHING) / totals
    scales = 1 / (links.sums(probs) + leftovers)
    return probs * scales.take(links.parents), leftovers * scales
