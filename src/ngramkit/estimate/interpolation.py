"""Turning counts and a smoothing rule into a finished trie.

1. Per shard: divide each context's weights by their sum. Store an n-gram's share as its PROB and a
   context's leftover as its BACKOFF.
2. Spend the leftovers as the rule says. For most, that is an order at a time from the lowest:
   p(w|h) = share(h w) + leftover(h) p(w|h'). Unigrams back off to the uniform distribution.
3. Take logarithms.
"""

import numpy as np

from ngramkit.estimate.backing_off import back_off
from ngramkit.estimate.counting import LevelCounts, ShardedCounts
from ngramkit.estimate.logarithms import logarithms, take_logarithms
from ngramkit.estimate.rules import Division, Leftover, Smoothing
from ngramkit.estimate.suffixes import Run, visit_with_suffixes
from ngramkit.estimate.thresholds import Mask, Pruning
from ngramkit.system.arrays import F32, F64, U32, frozen, mapped_zeros
from ngramkit.system.intrinsics import choose
from ngramkit.system.jit import kernel
from ngramkit.tables import layout
from ngramkit.tables.assembly import Numbers, assemble, parents_of, slot_counts
from ngramkit.tables.layout import BACKOFF, PROB, Trie, cell, level_at


def estimate(
    counts: ShardedCounts, rule: Smoothing, pruning: Pruning | None, threads: int
) -> tuple[Trie, U32 | None]:
    """Return the read-only trie; and each record's count, if scores are ratios of counts."""
    unigram_probs = _unigram_probs(counts, rule, pruning.words if pruning else None)

    def numbers_of(shard: int, contexts: list[U32]) -> list[Numbers]:
        levels = counts.shards[shard]
        masks = pruning.masks[shard] if pruning else [None] * len(levels)
        if pruning:
            contexts = [parents_of(level.shape.list_sizes.astype(np.uint32)) for level in levels]
        shares = [unigram_probs[levels[0].shape.words]]
        leftovers = []
        for depth, level in enumerate(levels[1:], 1):
            division = _divided(rule, depth + 1, level, masks[depth])
            share, leftover = _normalised(division, level, contexts[depth])
            if rule.floor is not None:
                _add_floor(share, leftover, contexts[depth], level.shape.words, rule.floor)
            if rule.leftover is Leftover.NOWHERE:
                leftover[:] = rule.factor
            shares.append(share)
            leftovers.append(leftover)
        if pruning:
            shares = [share[mask] for share, mask in zip(shares, masks, strict=True)]
            leftovers = [leftover[mask] for leftover, mask in zip(leftovers, masks, strict=False)]
        return list(map(Numbers, shares, [*leftovers, np.empty(0, np.float32)]))

    shapes = pruning.shapes if pruning else [[level.shape for level in s] for s in counts.shards]
    level_ends = np.cumsum(slot_counts(shapes).sum(axis=0))
    has_ratios = rule.leftover in (Leftover.FLOOR, Leftover.NOWHERE) and not pruning
    record_counts = mapped_zeros(level_ends[-1] if has_ratios else 0, np.uint32)

    def keep_counts(shard: int, depth: int, slots: U32) -> None:
        record_counts[level_ends[depth - 1] if depth else 0 :][slots] = counts.shards[shard][
            depth
        ].raw

    placed = keep_counts if has_ratios else None
    trie = assemble(shapes, numbers_of, threads, logarithms=False, placed=placed)
    if rule.leftover is Leftover.SHORTER_CONTEXT:
        visit_with_suffixes(trie, lambda run: _interpolate(trie, run), threads)
    elif rule.leftover is Leftover.UNSEEN_WORDS:
        back_off(trie, threads)
    take_logarithms(trie, threads)

    floor = logarithms(np.empty(0) if rule.floor is None else rule.floor)
    unseen_backoff = logarithms(np.array([rule.factor])).item()
    trie = layout.read_only(trie._replace(floor=floor, unseen_backoff=unseen_backoff))
    return trie, frozen(record_counts) if has_ratios else None


def _divided(rule: Smoothing, order: int, level: LevelCounts, staying: Mask | None) -> Division:
    """An n-gram that is left out passes all it has; unless nothing could take it, as in MLE."""
    division = rule.divide(order, level)
    if staying is None:
        return division
    can_pass = rule.floor is None or division.strength > 0
    passed = division.passed + division.kept * ~staying * can_pass
    return division._replace(kept=division.kept * staying, passed=passed)


def _unigram_probs(counts: ShardedCounts, rule: Smoothing, staying: Mask | None) -> F32:
    (level,) = counts.of_order(1)
    contexts = np.zeros(len(level.raw), np.uint32)
    probs, leftover = _normalised(_divided(rule, 1, level, staying), level, contexts)
    takers = counts.predictable & (True if staying is None else staying)
    if rule.leftover is Leftover.UNSEEN_WORDS and (takers & (level.raw == 0)).any():
        takers &= level.raw == 0
    base = rule.floor if rule.base is None else rule.base
    base = takers / np.count_nonzero(takers) if base is None else base
    _add_floor(probs, leftover, contexts, level.shape.words, base)
    return probs


def _normalised(division: Division, level: LevelCounts, contexts: U32) -> tuple[F32, F32]:
    shares = np.empty(len(contexts), np.float32)
    leftovers = np.empty(len(level.shape.list_sizes), np.float32)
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
def _interpolate(trie: Trie, run: Run) -> None:
    level, above = level_at(trie, run.depth), level_at(trie, run.depth - 1)
    for index in range(len(run.parents)):
        leftover = trie.values[cell(above, run.first_context + run.parents[index], BACKOFF)]
        at = cell(level, run.first_slot + index, PROB)
        share = trie.values[at]
        prob = np.float32(share + leftover * np.float64(run.lower[index]))
        trie.values[at] = choose(share == share, prob, share)  # a gap keeps its NaN
