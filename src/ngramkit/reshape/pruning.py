"""Pruning by relative entropy, in rounds.

Each round drops the n-grams whose loss would cost least, hands their usage down to their suffixes,
and refits what stays. So lower orders come to stand for the higher ones that are gone.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngramkit.errors import OptionError, require_positive, require_whole
from ngramkit.reshape.graph import Links, as_tables
from ngramkit.reshape.linking import linked
from ngramkit.reshape.usage import Usage, refitted, unlisted_mass, usage
from ngramkit.system.arrays import F64
from ngramkit.system.jit import kernel
from ngramkit.system.progress import progress
from ngramkit.system.threads import run_all
from ngramkit.tables.tables import Tables

BYTES_PER_NGRAM = 150

_FIRST_CUT = 2  # times the final size: so far from it, one round does as well as many
_KEPT_PER_ROUND = 0.75
_SETTLED = 0.98  # the share that stays in the last round for a threshold


def checked_goal(size: object, threshold: object) -> tuple[int | None, float | None]:
    if (size is None) == (threshold is None):
        raise OptionError("give either a size or a threshold.")
    if size is None:
        return None, require_positive("threshold", threshold, most=1)
    return require_whole("size", size, 1), None


def require_room_for_words(size: int, word_count: int) -> None:
    if size < word_count:
        raise OptionError(
            f"the size is {size:,}, but the 1-grams alone are {word_count:,}, and are never "
            "pruned. Give a larger size, or train with --max-vocabulary."
        )


def prune(tables: Tables, size: int | None, threshold: float | None, threads: int) -> Tables:
    word_count = len(tables.vocabulary)
    require_room_for_words(size or word_count, word_count)
    if len(tables.ngrams) == 1 or sum(tables.ngrams) <= (size or 0):
        return tables
    model = _Shrinking(tables, threads)
    with progress("pruning", model.size - (size or word_count), " n-grams") as advance:
        while (before := model.size) > (size or word_count):
            costs = model.costs()
            ranked = np.concatenate(costs)
            goal = size or word_count + int(np.count_nonzero(ranked >= (threshold or 0)))
            if goal < before:
                kept = max(goal, min(int(before * _KEPT_PER_ROUND), goal * _FIRST_CUT))
                model.keep(_highest(costs, ranked, kept - word_count))
            advance(before - model.size)
            if not size and goal > before * _SETTLED:
                break
    model.refit()
    probs, leftovers = (
        [x.astype(np.float32) for x in own] for own in (model.probs, model.leftovers)
    )
    pruned = as_tables(model.graph, probs, leftovers, tables, threads)
    goal_given = {"size": size} if size else {"threshold": threshold}
    return replace(pruned, training=tables.training | {"pruned": goal_given})


def _highest(costs: list[F64], ranked: F64, count: int) -> list[NDArray[np.bool_]]:
    """Of equal costs the shorter n-grams stay, so that none outlives its parts."""
    ranked.partition(len(ranked) - count - 1)
    bar = ranked[len(ranked) - count - 1]
    masks, spare = [own > bar for own in costs], count - np.count_nonzero(ranked > bar)
    for mask, own in zip(masks, costs, strict=True):
        tied = np.flatnonzero(own == bar)[:spare]
        mask[tied], spare = True, spare - len(tied)
    return masks


class _Shrinking:
    def __init__(self, tables: Tables, threads: int) -> None:
        words = np.arange(len(tables.vocabulary), dtype=np.uint32)
        self.graph, (numbers,) = linked([tables], [words], len(words), threads)
        self._used, self._threads = usage(self.graph, numbers, tables.boundaries), threads
        self.probs = [probs.astype(np.float64) for probs in numbers.probs]
        self.leftovers = [np.zeros(1)] + [
            numbers.backoffs[depth] * unlisted_mass(links, self.probs[depth - 1])
            for depth, links in enumerate(self.graph[1:], 1)
        ]

    @property
    def size(self) -> int:
        return sum(map(len, self.probs))

    def costs(self) -> list[F64]:
        """From the bigrams up. An n-gram is worth as much as any that needs it."""
        costs = self._each_order(self._own_costs, 1)
        for depth in reversed(range(2, len(self.graph))):
            _protect(self.graph[depth], costs[depth - 1], costs[depth - 2])
        return costs

    def keep(self, masks: list[NDArray[np.bool_]]) -> None:
        graph, used, masks = self.graph, self._used, [np.ones(len(self.probs[0]), bool), *masks]
        for depth in reversed(range(1, len(graph))):
            handed = used[depth].ngrams * ~masks[depth]
            used[depth].backoffs[:] += graph[depth].sums(handed)
            used[depth - 1].ngrams[:] += graph[depth].sums_by_suffix(handed)

        def compact(depth: int) -> None:
            links, own, contexts = graph[depth], np.flatnonzero(masks[depth]), masks[depth - 1]
            moved = np.cumsum(contexts, dtype=np.uint32) - np.uint32(1)
            parents, suffixes = moved[links.parents[own]], moved[links.suffixes[own]]
            graph[depth] = Links(parents, links.words[own], suffixes, int(contexts.sum()))
            used[depth] = Usage(used[depth].ngrams[own], used[depth].backoffs[contexts])
            self.probs[depth] = self.probs[depth][own]

        self._each_order(compact, 1)
        self.refit()

    def refit(self) -> None:
        found = self._each_order(lambda n: refitted(self.graph, self._used, n, self.probs[n]), 0)
        self.probs, self.leftovers = map(list, zip(*found, strict=True))

    def _each_order(self, function: Any, first: int) -> list[Any]:
        return run_all(function, range(first, len(self.graph)), self._threads)

    def _own_costs(self, depth: int) -> F64:
        links, lower = self.graph[depth], self.probs[depth - 1]
        own = self.probs[depth], self.leftovers[depth]
        costs = np.empty(len(links.words))
        _fill_costs(links, self._used[depth], *own, lower, unlisted_mass(links, lower), costs)
        return costs


@kernel
def _fill_costs(
    links: Links, used: Usage, probs: F64, leftovers: F64, lower: F64, unlisted: F64, costs: F64
) -> None:
    """Stolcke's relative entropy: of the n-gram itself, and of its context's back-off."""
    for index in range(len(costs)):
        costs[index] = lower[links.suffixes[index]]  # in a loop of their own, these reads overlap
    for index in range(len(costs)):
        parent, shorter = links.parents[index], costs[index]
        before = leftovers[parent] / unlisted[parent]
        after = (leftovers[parent] + probs[index]) / (unlisted[parent] + shorter)
        cost = used.ngrams[index] * math.log(probs[index] / (after * shorter))
        if before:
            cost += used.backoffs[parent] * math.log(before / after)
        costs[index] = cost if cost > 0 else 0.0


@kernel
def _protect(links: Links, costs: F64, shorter: F64) -> None:
    for index in range(len(costs)):
        parent, suffix = links.parents[index], links.suffixes[index]
        shorter[parent] = max(shorter[parent], costs[index])
        shorter[suffix] = max(shorter[suffix], costs[index])
