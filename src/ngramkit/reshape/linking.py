"""Laying one or more models out on one graph of n-grams."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramkit.errors import OptionError
from ngramkit.formats.arpa_meaning import in_plain_form, require_plain_form
from ngramkit.reshape.graph import Links, Numbers, lists_of
from ngramkit.smoothing.windows import Finished, load_window
from ngramkit.system.arrays import F32, I64, U32, mapped_zeros
from ngramkit.system.columns import Column
from ngramkit.system.jit import helper, kernel, signed, unsigned
from ngramkit.system.threads import run_all, slices
from ngramkit.tables.listing import Listing
from ngramkit.tables.lists import ngram_keys
from ngramkit.tables.tables import Tables
from ngramkit.tables.unfolding import Unfolded, unfold
from ngramkit.text.corpus import translate

_AT_ONCE = 1 << 16
_AFTER_ALL = (1 << 63) - 1
_ROUNDING, _MOST_LEFT_OVER = 1e-6, 2.0
_LARGEST_LOGARITHM = np.float32(30)
_LN_10 = np.float32(np.log(10))


def linked(
    models: Sequence[Tables], ids: Sequence[U32], word_count: int, threads: int
) -> tuple[list[Links], list[Numbers]]:
    """Return all the models' n-grams with all their parts, and each model's numbers for them.

    `ids` gives each model's words their new ids, in the same order as the old.
    """
    unfolded = list(map(_plain_orders, models))
    words = np.arange(word_count, dtype=np.uint32)
    ngrams, places = [_Ngrams(np.zeros_like(words), words)], [[own] for own in ids]
    for depth in range(1, max(map(len, unfolded))):
        present = [index for index, orders in enumerate(unfolded) if depth < len(orders)]
        own = [unfolded[index][depth] for index in present]
        for index, order in zip(present, own, strict=True):
            translate(order.parents, places[index][-1], order.parents)
            translate(order.words, ids[index], order.words)
        merged, found = _union([_Ngrams(order.parents, order.words) for order in own])
        ngrams.append(merged)
        for index, order, place in zip(present, own, found, strict=True):
            places[index].append(place)
            unfolded[index][depth] = order._replace(parents=words[:0], words=words[:0])
    graph = _with_suffixes(ngrams, places, threads)
    numbers = [Numbers([], [np.ones(1, np.float32)]) for _ in models]
    for links in graph:
        add_order = partial(_add_order, links, links is graph[-1])
        run_all(add_order, list(zip(numbers, unfolded, places, strict=True)), threads)
    return graph, numbers


def _plain_orders(tables: Tables) -> list[Unfolded]:
    if not tables.is_probability:
        raise OptionError(
            "stupid back-off scores are not probabilities: none can be pruned or mixed."
        )
    require_plain_form(tables)
    orders = unfold(tables.trie)
    if len(tables.trie.floor):
        firsts = orders[0].words
        for depth, order in enumerate(orders):
            firsts = firsts[order.parents] if depth else firsts
            ends = np.column_stack([firsts, order.words])
            in_plain_form(tables.trie, depth, Listing(ends, order.probs, order.backoffs))
    return orders


class _Ngrams(NamedTuple):
    """One order, in trie order."""

    parents: U32
    words: U32


def _union(lists: Sequence[_Ngrams]) -> tuple[_Ngrams, list[U32]]:
    """Return each n-gram once, and where those of each list stand among them."""
    merged, places = lists[0], [np.arange(len(lists[0].words), dtype=np.uint32)]
    for more in lists[1:]:
        room = len(merged.words) + len(more.words)
        both = _Ngrams(mapped_zeros(room, np.uint32), mapped_zeros(room, np.uint32))
        moved, own = np.empty_like(merged.words), np.empty_like(more.words)
        size = _merge(merged, more, both, moved, own)
        for earlier in places:
            translate(earlier, moved, earlier)
        merged, places = _Ngrams(both.parents[:size], both.words[:size]), [*places, own]
    return merged, places


def _with_suffixes(ngrams: list[_Ngrams], places: list[list[U32]], threads: int) -> list[Links]:
    """Some toolkits prune an n-gram and keep longer ones that end in it. Those are put back."""
    graph = [Links(*ngrams[0], np.zeros_like(ngrams[0].words), 1)]
    while (depth := len(graph)) < len(ngrams):
        parents, words = ngrams[depth]
        suffixes, missing = _suffixes(graph, parents, words, threads)
        if not len(missing):
            graph.append(Links(parents, words, suffixes, len(graph[-1].words)))
            continue
        added = _Ngrams((missing >> 32).astype(np.uint32), missing.astype(np.uint32))
        ngrams[depth - 1], (moved, _) = _union([ngrams[depth - 1], added])
        ngrams[depth] = _Ngrams(moved[parents], words)
        for own in (own for own in places if depth <= len(own)):
            own[depth - 1] = moved[own[depth - 1]]
        graph.pop()
    return graph


def _suffixes(graph: list[Links], parents: U32, words: U32, threads: int) -> tuple[U32, I64]:
    """Return each suffix's index in the graph's top order, and the keys of those that it lacks."""
    if len(graph) == 1:  # a word is its own index
        return words, np.empty(0, np.int64)
    lower, suffixes = graph[-1], np.empty_like(words)
    lists = lists_of(lower)
    # In place of a probability, each has its context, which shows whether it was the one wanted.
    order = Finished(lists, Column([lower.parents.view(np.float32)]))
    window = load_window(order, lists.parts, len(graph[0].words), threads)

    def search(part: slice) -> I64:
        contexts = lower.suffixes[parents[part]]
        if not len(lower.words):
            return ngram_keys(contexts, words[part])
        suffixes[part], found, _ = window.find(contexts, words[part])
        is_missing = (found.view(np.uint32) != contexts) | (
            lower.words[suffixes[part]] != words[part]
        )
        return ngram_keys(contexts[is_missing], words[part][is_missing])

    missing = run_all(search, slices(len(words), _AT_ONCE), threads)
    return suffixes, np.unique(np.concatenate([np.empty(0, np.int64), *missing]))


def _add_order(
    links: Links, is_top: bool, model: tuple[Numbers, list[Unfolded], list[U32]]
) -> None:
    """Move a model's next order, if it has one, from its lists into its numbers.

    What it does not list gets what it would back off to; a word that it lacks gets 0.
    """
    numbers, orders, places = model
    probs = np.full(len(links.words), np.nan, np.float32)
    backoffs = np.ones(0 if is_top else len(links.words), np.float32)
    if orders:
        order, own = orders.pop(0), places.pop(0)
        _spread(order.probs, own, probs)
        _spread(order.backoffs[: len(backoffs)], own, backoffs)
    lower = numbers.probs[-1] if numbers.probs else np.zeros(1, np.float32)
    if numbers.backoffs[-1].max(initial=0) > 1:
        _cap_backoffs(links, numbers.backoffs[-1], lower, probs)
    _back_off_unlisted(links, numbers.backoffs[-1], lower, probs)
    numbers.probs.append(probs)
    if not is_top:
        numbers.backoffs.append(backoffs)


def _cap_backoffs(links: Links, backoffs: F32, lower: F32, probs: F32) -> None:
    """No context can leave over more than all. Sphinx writes 10^100 where no word is left."""
    is_listed = probs == probs
    left = np.maximum(1 - links.sums(np.where(is_listed, probs, 0)), 0)
    unlisted = np.maximum(1 - links.sums(lower[links.suffixes] * is_listed), _ROUNDING)
    is_absurd = backoffs * unlisted > _MOST_LEFT_OVER
    backoffs[is_absurd] = (left / unlisted)[is_absurd]


@helper
def _key(ngrams: _Ngrams, index: int) -> int:
    if index == len(ngrams.words):
        return _AFTER_ALL
    return signed(ngrams.parents[unsigned(index)]) << 31 | signed(ngrams.words[unsigned(index)])


@kernel
def _merge(first: _Ngrams, second: _Ngrams, both: _Ngrams, of_first: U32, of_second: U32) -> int:
    """Fill `both`, and each list's places in it. Return its size."""
    left = right = size = signed(0)
    while left < len(of_first) or right < len(of_second):
        left_key, right_key = _key(first, left), _key(second, right)
        key = min(left_key, right_key)
        both.parents[size], both.words[size] = key >> 31, key & (1 << 31) - 1
        if left < len(of_first):
            of_first[left] = size  # again and again, until its turn comes
        if right < len(of_second):
            of_second[right] = size
        left, right, size = left + (left_key == key), right + (right_key == key), size + 1
    return size


@kernel
def _spread(logarithms: F32, places: U32, values: F32) -> None:
    for index in range(len(logarithms)):
        logarithm = (
            _LARGEST_LOGARITHM if logarithms[index] > _LARGEST_LOGARITHM else logarithms[index]
        )
        values[places[index]] = math.exp(logarithm * _LN_10)


@kernel
def _back_off_unlisted(links: Links, backoffs: F32, lower: F32, probs: F32) -> None:
    for index in range(len(probs)):
        if probs[index] != probs[index]:
            probs[index] = backoffs[links.parents[index]] * lower[links.suffixes[index]]
