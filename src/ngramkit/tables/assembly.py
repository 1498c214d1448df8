"""Laying a model's columns out as one trie. Each part of each order is a task."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.limits import MAX_SLOTS_PER_ORDER
from ngramkit.system.arrays import F32, I64, U32
from ngramkit.system.columns import Column
from ngramkit.system.intrinsics import choose
from ngramkit.system.jit import helper, kernel, signed, unsigned
from ngramkit.system.jobs import Keep
from ngramkit.system.logarithms import logarithms
from ngramkit.system.sheets import Sheet
from ngramkit.system.workshop import Workshop
from ngramkit.tables import layout
from ngramkit.tables.layout import BACKOFF, CHILD, PROB, WIDE, WORD, Level, Trie, cell
from ngramkit.tables.lists import Lists, Ngrams, list_starts, parents_of


class _Task(NamedTuple):
    depth: int
    part: int
    first_slot: int
    first_child: int  # the slot on the next level


def require_few_enough(order: int, count: int, certainty: str = "needs") -> None:
    if count > MAX_SLOTS_PER_ORDER:
        raise ModelFileError(
            f"order {order} {certainty} {count:,} records, and a model holds at most "
            f"{MAX_SLOTS_PER_ORDER:,} per order. Use --min-counts, a lower order or less text."
        )


def assemble(
    orders: Sequence[Ngrams], shop: Workshop, *, take_logarithms: bool = False
) -> tuple[Trie, Any]:
    """Return the trie; and if the n-grams have counts, one for each of its records."""
    lists = [order.lists for order in orders]
    parts = [(depth, part) for depth, level in enumerate(lists) for part in level.parts]
    sizes = iter(shop.map("planning", partial(_slots_of_part, lists), parts))
    tasks, totals = [], []
    for depth, level in enumerate(lists):
        own, below = map(list_starts, np.array([next(sizes) for _ in level.parts]).T)
        require_few_enough(depth + 1, int(own[-1]))
        tasks += [_Task(depth, part, int(own[part]), int(below[part])) for part in level.parts]
        totals.append(int(own[-1]))

    levels, cell_count = layout.plan_levels(totals)
    cells, counts = shop.sheet(cell_count, np.uint32), None
    if orders[0].counts is not None:  # none is larger than its first word's, or than that of </s>
        is_wide = orders[0].counts[:].max() >= 1 << 32
        counts = shop.sheet(sum(totals), np.uint64 if is_wide else np.uint32)
    place = partial(_place_part, orders, levels, cells, counts, take_logarithms)
    shop.map("building", place, tasks, reuse=False)
    for depth, total in enumerate(totals[1:]):
        with cells.filling(int(levels[depth, 0]) + totals[depth] * WIDE + CHILD, 1) as spare:
            spare[0] = total
    return layout.trie_over(cells.finished(), levels), counts.finished() if counts else None


def _list_sizes(lists: Sequence[Lists], depth: int, part: int) -> tuple[U32, U32]:
    """Return the sizes of a part's lists, and of its n-grams' lists on the next level."""
    span = lists[depth].span(part)
    own = lists[depth].sizes[span.contexts].astype(np.uint32)
    if depth == 0:  # each is a list of its own, so that it sits at the slot of its id
        own = np.ones(own[0], np.uint32)
    below = lists[depth + 1].sizes[span.ngrams] if depth + 1 < len(lists) else own[:0]
    return own, below.astype(np.uint32)


def _slots_of_part(lists: Sequence[Lists], task: tuple[int, int], _: Keep) -> list[int]:
    return list(map(_slots, _list_sizes(lists, *task)))


class _Places(NamedTuple):
    """Where some lists lie."""

    ends: U32  # per list, the number of n-grams up to its end
    first_slots: U32  # per list, then the slot after the last


def _places(sizes: U32, first_slot: int) -> _Places:
    places = _Places(np.empty_like(sizes), np.empty(len(sizes) + 1, np.uint32))
    _fill_places(sizes, first_slot, places)
    return places


class _Records(NamedTuple):
    """Per n-gram. The top level has no `backoffs` and no `first_children`."""

    parents: U32
    words: U32
    probs: F32
    backoffs: F32
    first_children: U32
    slots: U32  # once it is placed


def _place_part(
    orders: Sequence[Ngrams],
    levels: I64,
    cells: Sheet,
    counts: Sheet | None,
    take_logarithms: bool,
    task: _Task,
    _: Keep,
) -> None:
    order = orders[task.depth]
    ngrams = order.lists.span(task.part).ngrams

    def numbers(column: Column | None, most: float) -> F32:
        values = np.empty(0, np.float32) if column is None else column[ngrams]
        return logarithms(values, most) if take_logarithms else values

    own, below = _list_sizes([order.lists for order in orders], task.depth, task.part)
    places, words = _places(own, 0), order.lists.words[ngrams]
    records = _Records(
        parents_of(own),
        words,
        numbers(order.probs, 0.0),  # a sum of rounded parts can pass 1
        numbers(order.backoffs, np.inf),
        _places(below, task.first_child).first_slots,
        np.empty_like(words),
    )
    level, slots = Level(*levels[task.depth].tolist()), int(places.first_slots[-1])
    with cells.filling(level.start + task.first_slot * level.width, slots * level.width) as part:
        _place(layout.trie_over(part, levels), level._replace(start=0), places, records)
    if counts and order.counts is not None:
        start = layout.record_starts(levels)[task.depth] + task.first_slot
        with counts.filling(int(start), slots) as part:
            part[records.slots] = order.counts[ngrams]


@kernel
def _slots(list_sizes: U32) -> int:
    total = 0
    for index in range(len(list_sizes)):
        total += layout.list_slots(signed(list_sizes[index]))
    return total


@kernel
def _fill_places(list_sizes: U32, first_slot: int, places: _Places) -> None:
    slot, count = first_slot, 0
    for parent in range(len(list_sizes)):
        places.first_slots[parent] = slot
        slot += layout.list_slots(signed(list_sizes[parent]))
        count += list_sizes[parent]
        places.ends[parent] = count
    places.first_slots[len(list_sizes)] = slot


@helper
def _write(
    trie: Trie, level: Level, slot: int, word: int, prob: Any, backoff: Any, child: int
) -> None:
    trie.cells[cell(level, slot, WORD)] = word
    trie.values[cell(level, slot, PROB)] = prob
    if level.width == WIDE:
        trie.values[cell(level, slot, BACKOFF)] = backoff
        trie.cells[cell(level, slot, CHILD)] = child


@kernel
def _place(trie: Trie, level: Level, places: _Places, records: _Records) -> None:
    """Write each word just after its home, or as near as the words before and after it allow."""
    gap_prob, gap_backoff = np.float32(np.nan), np.float32(0)
    slot, backoff, child = 0, gap_backoff, 0
    repeated = 0  # what a gap holds: the word before it in its list
    for index in range(len(records.words)):
        parent = unsigned(records.parents[index])
        first = signed(places.first_slots[parent])
        end = signed(places.first_slots[parent + unsigned(1)])
        left = places.ends[parent] - index
        word = signed(records.words[index])
        if level.width == WIDE:
            backoff, child = records.backoffs[index], signed(records.first_children[index])
        home = layout.home(level, first, end, word)
        while slot < min(home + (home > first), end - left):
            _write(trie, level, slot, repeated, gap_prob, gap_backoff, child)
            slot += 1
        _write(trie, level, slot, word, records.probs[index], backoff, child)
        records.slots[index] = slot
        slot += 1
        repeated = choose(left == 1, 0, word)
        while slot < choose(left == 1, end, 0):
            next_child = signed(records.first_children[index + 1]) if level.width == WIDE else 0
            _write(trie, level, slot, word, gap_prob, gap_backoff, next_child)
            slot += 1
