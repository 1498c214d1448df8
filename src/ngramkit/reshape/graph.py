"""Models as plain arrays, in which every n-gram links to its context and to its suffix."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ngramkit.smoothing.backing_off import back_off
from ngramkit.smoothing.windows import Found
from ngramkit.system.arrays import F32, F64, U32
from ngramkit.system.columns import Column
from ngramkit.system.jit import kernel
from ngramkit.system.threads import run_all
from ngramkit.system.workshop import Workshop
from ngramkit.tables import layout
from ngramkit.tables.assembly import assemble
from ngramkit.tables.lists import Lists, Ngrams, word_list
from ngramkit.tables.tables import Tables

_AT_ONCE = 1 << 16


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

    probs: list[F32]
    backoffs: list[F32]


def lists_of(links: Links) -> Lists:
    sizes = np.zeros(links.context_count, np.uint32)
    _count(links.parents, sizes)
    contexts = np.array([*range(0, len(sizes) or 1, _AT_ONCE), len(sizes)], np.uint32)
    cuts = np.column_stack([contexts, np.searchsorted(links.parents, contexts)])
    return Lists(Column([sizes]), Column([links.words]), cuts)


def as_tables(
    graph: list[Links], probs: list[F32], leftovers: list[F32], like: Tables, threads: int
) -> Tables:
    """Return a model whose contexts give their leftovers to unlisted words, and so sum to 1.

    The numbers are changed in place.
    """
    probs[0] /= probs[0].sum(dtype=np.float64)
    masses = np.array([probs[0].sum(dtype=np.float64)])
    orders = [Ngrams(word_list(len(probs[0])), Column(probs[:1]))]

    def weigh(depth: int, lists: Lists, own_masses: F64, part: int) -> None:
        (contexts, ngrams), parents = lists.span(part), lists.read(part)[0]
        suffixes, shorter = (
            graph[depth].suffixes[ngrams],
            masses[graph[depth - 1].suffixes[contexts]],
        )
        lower = Found(suffixes, probs[depth - 1][suffixes], shorter[parents])
        found = back_off(probs[depth][ngrams], leftovers[depth][contexts], parents, lower)
        own_masses[contexts] = np.where(found > 0, found, shorter)

    for depth, links in enumerate(graph[1:], 1):
        lists, own_masses = lists_of(links), np.empty(links.context_count)
        run_all(partial(weigh, depth, lists, own_masses), lists.parts, threads)
        masses = own_masses
        orders[-1] = orders[-1]._replace(backoffs=Column([leftovers[depth]]))
        orders.append(Ngrams(lists, Column([probs[depth]])))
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


@kernel
def _count(parents: U32, sizes: U32) -> None:
    for parent in parents:
        sizes[parent] += 1
