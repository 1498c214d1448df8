"""Turning counts and a smoothing rule into probabilities, an order at a time from the lowest.

1. Divide each context's weights by their sum. That gives each n-gram's share, and each context's
   leftover, which becomes its back-off weight.
2. Spend the leftovers as the rule says. For most, p(w|h) = share(h w) + leftover(h) p(w|h').
   Unigrams back off to the uniform distribution.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ngramkit.counting.columns import LevelCounts, OrderCounts, ShardedCounts
from ngramkit.counting.thresholds import Mask, Pruned, Pruning
from ngramkit.smoothing.backing_off import back_off
from ngramkit.smoothing.rules import Division, Leftover, Smoothing
from ngramkit.smoothing.suffixes import ANSWERING, Suffixes, Upper, find_suffixes
from ngramkit.smoothing.windows import Finished
from ngramkit.system.arrays import F32, F64, U32
from ngramkit.system.columns import Column, Piece, columns
from ngramkit.system.jit import kernel
from ngramkit.system.jobs import Keep
from ngramkit.system.workshop import Workshop
from ngramkit.tables.lists import Ngrams, parents_of, word_list


class _Step(NamedTuple):
    """What the tasks of one order need."""

    rule: Smoothing
    counts: OrderCounts
    pruned: Pruned | None
    suffixes: Suffixes | None
    is_top: bool
    keeps_lower: bool


def estimate(
    counts: ShardedCounts,
    rule: Smoothing,
    pruning: Pruning | None,
    shop: Workshop,
    keep_lower: bool = False,
) -> list[Ngrams]:
    """Return each order's plain probabilities; and its counts, if scores are ratios of counts."""
    probs = _unigram_probs(counts, rule, pruning.words if pruning else None)
    probs = probs[pruning.words] if pruning else probs
    is_katz = rule.leftover is Leftover.UNSEEN_WORDS
    looks_back = is_katz or rule.leftover is Leftover.SHORTER_CONTEXT
    masses = Column([np.array([probs.sum(dtype=np.float64)])]) if is_katz else None
    lower = Finished(word_list(len(probs)), Column([probs]), masses)
    context_suffixes = Column([np.zeros(len(probs), np.uint32)])

    orders = [Ngrams(lower.lists, lower.probs)]
    for level in counts.orders[1:]:
        pruned = pruning.orders[level.order - 2] if pruning else None
        lists = pruned.lists if pruned else level.lists
        known = rule.suffixes[level.order - 1] if rule.suffixes and not pruning else None
        upper = Upper(lists, context_suffixes, known)
        suffixes = find_suffixes(upper, lower, len(probs), shop) if looks_back else None
        step = _Step(rule, level, pruned, suffixes, level.order == counts.order, keep_lower)
        found = shop.map(f"smoothing order {level.order}", partial(_smooth, step), lists.parts)
        shop.discard(ANSWERING)
        del step, suffixes  # before the next window is loaded
        own_probs, backoffs, context_suffixes, masses, lower_probs = columns(found)
        orders[-1] = orders[-1]._replace(backoffs=backoffs)
        orders.append(Ngrams(lists, own_probs))
        if keep_lower:
            orders[-1] = orders[-1]._replace(lower=lower_probs, suffixes=context_suffixes)
        lower = Finished(lists, own_probs, masses if is_katz else None)
    if looks_back or pruning:
        return orders
    return [o._replace(counts=level.raw) for o, level in zip(orders, counts.orders, strict=True)]


def _smooth(step: _Step, part: int, keep: Keep) -> list[Piece]:
    rule, level = step.rule, step.counts.part(part)
    contexts = parents_of(level.list_sizes)
    staying = step.pruned.ngrams[level.span.ngrams] if step.pruned else None
    probs, leftovers = _normalised(_divided(rule, level, staying), level, contexts)
    if rule.floor is not None:
        _add_floor(probs, leftovers, contexts, level.words, rule.floor)
    if rule.leftover is Leftover.NOWHERE:
        leftovers[:] = rule.factor
    if step.pruned:
        probs, leftovers = probs[staying], leftovers[step.pruned.contexts[level.span.contexts]]
        contexts = step.pruned.lists.read(part)[0]

    suffixes, masses, lower_probs = np.empty(0, np.uint32), np.empty(0), probs[:0]
    if step.suffixes:
        lower = step.suffixes.of(part, contexts)
        suffixes, lower_probs = lower.indices, lower.probs
        if rule.leftover is Leftover.UNSEEN_WORDS:
            masses = back_off(probs, leftovers, contexts, lower)
        else:
            _interpolate(probs, leftovers, contexts, lower.probs)
    needed = slice(0 if step.is_top else None)
    if step.keeps_lower:  # features need no more
        return keep(probs[needed], leftovers[:0], suffixes, masses, lower_probs)
    return keep(probs, leftovers, suffixes[needed], masses[needed], probs[:0])


def _divided(rule: Smoothing, level: LevelCounts, staying: Mask | None) -> Division:
    """An n-gram that is left out passes all it has; unless nothing could take it, as in MLE."""
    division = rule.divide(level)
    if staying is None:
        return division
    can_pass = rule.floor is None or division.strength > 0
    passed = division.passed + division.kept * ~staying * can_pass
    return division._replace(kept=division.kept * staying, passed=passed)


def _unigram_probs(counts: ShardedCounts, rule: Smoothing, staying: Mask | None) -> F32:
    level = counts.unigrams
    contexts = np.zeros(len(level.raw), np.uint32)
    probs, leftover = _normalised(_divided(rule, level, staying), level, contexts)
    takers = counts.predictable & (True if staying is None else staying)
    if rule.leftover is Leftover.UNSEEN_WORDS and (takers & (level.raw == 0)).any():
        takers &= level.raw == 0
    base = rule.floor if rule.base is None else rule.base
    base = takers / np.count_nonzero(takers) if base is None else base
    _add_floor(probs, leftover, contexts, level.words, base)
    return probs


def _normalised(division: Division, level: LevelCounts, contexts: U32) -> tuple[F32, F32]:
    shares = np.empty(len(contexts), np.float32)
    leftovers = np.empty(len(level.list_sizes), np.float32)
    totals, passed = np.zeros((2, len(leftovers)))
    _normalise(division, contexts, totals, passed, shares, leftovers)
    return shares, leftovers


@kernel
def _normalise(
    division: Division, contexts: U32, totals: F64, passed: F64, shares: F32, leftovers: F32
) -> None:
    for index in range(len(contexts)):
        totals[contexts[index]] += division.kept[index]
        passed[contexts[index]] += division.passed[index]
    for context in range(len(totals)):
        given = passed[context] + division.strength
        given = given if given else division.reserve
        total = totals[context] + given
        leftovers[context] = given / total if total else 1.0
        totals[context] = total if total else 1.0
    for index in range(len(contexts)):
        shares[index] = division.kept[index] / totals[contexts[index]]


@kernel
def _add_floor(shares: F32, leftovers: F32, contexts: U32, words: U32, floor: F64) -> None:
    for index in range(len(shares)):
        shares[index] += leftovers[contexts[index]] * floor[words[index]]


@kernel
def _interpolate(shares: F32, leftovers: F32, contexts: U32, lower: F32) -> None:
    for index in range(len(shares)):
        shares[index] += leftovers[contexts[index]] * np.float64(lower[index])
