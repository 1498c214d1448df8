"""Models as plain arrays, in which every n-gram links to its context and to its suffix."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ngramkit.errors import OptionError
from ngramkit.formats.arpa_meaning import in_plain_form, require_plain_form
from ngramkit.smoothing.backing_off import back_off
from ngramkit.smoothing.windows import Finished, Found, load_window
from ngramkit.system.arrays import F32, F64, I64, U32
from ngramkit.system.columns import Column
from ngramkit.system.jit import kernel
from ngramkit.system.threads import run_all, slices
from ngramkit.system.workshop import Workshop
from ngramkit.tables import layout
from ngramkit.tables.assembly import assemble
from ngramkit.tables.listing import Listing
from ngramkit.tables.lists import Lists, Ngrams, lists_in_parts, ngram_keys, word_list
from ngramkit.tables.tables import Tables
from ngramkit.tables.unfolding import Unfolded, unfold

_SEARCHED_AT_ONCE = 1 << 16
_LN_10 = np.float32(np.log(10))


class Links(NamedTuple):
    """One order, in trie order. Indices are into the order below, which for unigrams is [()]."""

    parents: U32
    words: U32
    suffixes: U32
    context_count: int

    def sums(self, values: Any) -> F64:
        """Add up a number per n-gram over each context."""
        return self._sums(self.parents, values)

    def sums_by_suffix(self, values: Any) -> F64:
        return self._sums(self.suffixes, values)

    def _sums(self, indices: U32, values: F64) -> F64:
        found = np.zeros(self.context_count)
        _add_at(indices, values, found)
        return found


class Numbers(NamedTuple):
    """A model on some `Links`: per order, plain probabilities, and its contexts' back-offs."""

    probs: list[F64]
    backoffs: list[F64]


def linked(
    models: Sequence[Tables], ids: Sequence[U32], word_count: int, threads: int
) -> tuple[list[Links], list[Numbers]]:
    """Return all the models' n-grams with all their parts, and each model's numbers for them.

    `ids` gives each model's words their new ids, in the same order as the old.
    """
    unfolded = list(map(_plain_orders, models))
    keys, places = [np.arange(word_count)], [[own] for own in ids]
    for depth in range(1, max(map(len, unfolded))):
        own = {
            index: ngram_keys(
                places[index][-1][orders[depth].parents], ids[index][orders[depth].words]
            )
            for index, orders in enumerate(unfolded)
            if depth < len(orders)
        }
        keys.append(_union(*own.values()))
        for index, found in own.items():
            places[index].append(_places(found, keys[-1]))
    graph = _with_suffixes(keys, places, threads)
    return graph, run_all(
        lambda n: _numbers(graph, unfolded[n], places[n]), range(len(ids)), threads
    )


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


def _union(*keys: I64) -> I64:
    if len(keys) == 1:
        return keys[0]
    merged = np.sort(np.concatenate(keys), kind="stable")  # which merges sorted runs
    return merged[np.diff(merged, prepend=-1) > 0]


def _places(keys: I64, among: I64) -> U32:
    found = np.arange(len(keys)) if len(keys) == len(among) else np.searchsorted(among, keys)
    return found.astype(np.uint32)


def _with_suffixes(keys: list[I64], places: list[list[U32]], threads: int) -> list[Links]:
    """Some toolkits prune an n-gram and keep longer ones that end in it. Those are put back."""
    words = keys[0].astype(np.uint32)
    graph = [Links(np.zeros_like(words), words, np.zeros_like(words), 1)]
    while (depth := len(graph)) < len(keys):
        parents, words = (keys[depth] >> 32).astype(np.uint32), keys[depth].astype(np.uint32)
        contexts = graph[-1].suffixes[parents]
        suffixes = _search(graph, contexts, words, threads) if depth > 1 else words
        wanted = ngram_keys(contexts, words)
        missing = wanted[np.append(keys[depth - 1], -1)[suffixes] != wanted]
        if not len(missing):
            graph.append(Links(parents, words, suffixes, len(keys[depth - 1])))
            continue
        merged = _union(keys[depth - 1], missing)
        moved = _places(keys[depth - 1], merged)
        keys[depth - 1 : depth + 1] = merged, ngram_keys(moved[parents], words)
        for own in (own for own in places if depth <= len(own)):
            own[depth - 1] = moved[own[depth - 1]]
        graph.pop()
    return graph


def _lists(links: Links) -> Lists:
    sizes = np.bincount(links.parents, minlength=links.context_count)
    return lists_in_parts([sizes.astype(np.uint32)], [links.words])


def _search(graph: list[Links], contexts: U32, words: U32, threads: int) -> U32:
    order = Finished(_lists(graph[-1]), Column([np.zeros(len(graph[-1].words), np.float32)]))
    window = load_window(order, range(1), len(graph[0].words), 1)
    parts = slices(len(words), _SEARCHED_AT_ONCE)
    found = run_all(lambda part: window.find(contexts[part], words[part]).indices, parts, threads)
    return np.concatenate([words[:0], *found])


def _numbers(graph: list[Links], orders: list[Unfolded], places: list[U32]) -> Numbers:
    """What a model does not list gets what it would back off to; a word that it lacks gets 0."""
    numbers, lower = Numbers([], [np.ones(1)]), np.zeros(1)
    for depth, links in enumerate(graph):
        probs, backoffs = np.full(len(links.words), np.nan), np.ones(len(links.words))
        if depth < len(orders):
            probs[places[depth]] = np.exp(orders[depth].probs * _LN_10, dtype=np.float64)
            backoffs[places[depth]] = np.exp(orders[depth].backoffs * _LN_10, dtype=np.float64)
        unlisted = np.flatnonzero(np.isnan(probs))
        probs[unlisted] = (
            numbers.backoffs[-1][links.parents[unlisted]] * lower[links.suffixes[unlisted]]
        )
        numbers.probs.append(lower := probs)
        numbers.backoffs.append(backoffs)
    return Numbers(numbers.probs, numbers.backoffs[:-1])


def as_tables(
    graph: list[Links], probs: list[F64], leftovers: list[F64], like: Tables, threads: int
) -> Tables:
    """Return a model whose contexts give their leftovers to unlisted words, and so sum to 1."""
    lower: F32 = (probs[0] / probs[0].sum()).astype(np.float32)
    masses = np.array([lower.sum(dtype=np.float64)])
    orders = [Ngrams(word_list(len(lower)), Column([lower]))]
    for depth, links in enumerate(graph[1:], 1):
        own, backoffs = probs[depth].astype(np.float32), leftovers[depth].astype(np.float32)
        shorter = masses[graph[depth - 1].suffixes]
        found = Found(links.suffixes, lower[links.suffixes], shorter[links.parents])
        masses = back_off(own, backoffs, links.parents, found)
        masses, lower = np.where(masses > 0, masses, shorter), own
        orders[-1] = orders[-1]._replace(backoffs=Column([backoffs]))
        orders.append(Ngrams(_lists(links), Column([own])))
    trie = assemble(orders, Workshop(threads), take_logarithms=True)[0]
    return replace(
        like,
        trie=layout.finished(trie.cells, trie.levels, trie.floor, 0.0),
        ngrams=tuple(len(links.words) for links in graph),
        counts=None,
        mapped_file=None,
    )


@kernel
def _add_at(indices: U32, values: F64, sums: F64) -> None:
    for index in range(len(indices)):
        sums[indices[index]] += values[index]
