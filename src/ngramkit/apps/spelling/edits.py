"""The cost of typing one word for another, in minus log10, and finding the words within a cost."""

from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from ngramkit.apps.lexicon import CHILD, LETTER, NOWHERE, ROOT, SIBLING, WORD, Lexicon, Strings
from ngramkit.system.arrays import F64, I64, U32
from ngramkit.system.jit import helper, kernel, signed

MOST_LETTERS = 32

_VOWELS = "aeiouy"
_ALIKE = ["ck", "cs", "sz", "gj", "fv", "mn", "bd", "bp", "dt", "gk", "kq", "uw"]
_KEYBOARD = ["qwertyuiop", "asdfghjkl", "zxcvbnm"]
_OTHER = 127  # stands for every letter outside ASCII


class Costs(NamedTuple):
    """They were tuned on the odd lines of the Holbrook corpus."""

    replaced: F64  # by the letter meant and the letter typed
    omitted: F64
    added: F64
    swapped: float = 2.2
    omitted_double: float = 1.2
    added_double: float = 2.3
    first_letter: float = 0.6  # more, for any slip there


def usual_costs() -> Costs:
    costs = Costs(np.full((128, 128), 4.2), np.full(128, 2.8), np.full(128, 3.5))
    neighbours = ["".join(pair) for row in _KEYBOARD for pair in pairwise(row)]
    for groups, cost in ((neighbours, 3.9), ([*_ALIKE, _VOWELS], 3.2)):
        for meant, typed in (pair for group in groups for pair in permutations(group, 2)):
            costs.replaced[ord(meant), ord(typed)] = cost
    costs.omitted[list(_VOWELS.encode())], costs.added[list(_VOWELS.encode())] = 1.8, 3.1
    costs.omitted[ord("'")] = 0.6
    return costs


class Table(NamedTuple):
    """Row k has the cost of typing each start of `typed` for the first k letters of `meant`."""

    typed: U32
    meant: I64
    rows: F64
    extras: F64  # the cost of each typed letter, were it one too many


def table_for(typed: U32) -> Table:
    depth = len(typed) + 5
    rows = np.empty((depth + 1, len(typed) + 1))
    return Table(typed, np.empty(depth, np.int64), rows, np.empty(len(typed)))


@helper
def _first_row(costs: Costs, table: Table) -> None:
    typed, table.rows[0, 0] = table.typed, 0.0
    for index in range(len(typed)):
        is_double = index > 0 and typed[index] == typed[index - 1]
        extra = costs.added_double if is_double else costs.added[min(typed[index], _OTHER)]
        table.extras[index] = extra + costs.first_letter * (index == 0)
        table.rows[0, index + 1] = table.rows[0, index] + table.extras[index]


@helper
def _next_row(costs: Costs, table: Table, depth: int, letter: int) -> float:
    """Fill the row for one more letter meant. Return its lowest cost."""
    typed, above, row = table.typed, table.rows[depth], table.rows[depth + 1]
    table.meant[depth], before = letter, table.meant[depth - 1] if depth else -1
    more = costs.first_letter * (depth == 0)
    omitted = more + (
        costs.omitted_double if letter == before else costs.omitted[min(letter, _OTHER)]
    )
    replaced = costs.replaced[min(letter, _OTHER)]
    lowest = row[0] = above[0] + omitted
    for index in range(len(typed)):
        kept = 0.0 if typed[index] == letter else replaced[min(typed[index], _OTHER)] + more
        cost = min(
            above[index] + kept, above[index + 1] + omitted, row[index] + table.extras[index]
        )
        if typed[index] == before and index and typed[index - 1] == letter:
            cost = min(cost, table.rows[depth - 1, index - 1] + costs.swapped)
        row[index + 1] = cost
        lowest = min(lowest, cost)
    return float(lowest)


@kernel
def find_near(
    costs: Costs, lexicon: Lexicon, table: Table, most: float, path: I64, words: I64, found: F64
) -> int:
    """Fill `words` with those that cost at most `most`, and `found` with their costs."""
    _first_row(costs, table)
    depth = count = 0
    path[0] = lexicon.nodes[ROOT, CHILD]
    while depth >= 0 and count < len(words):
        if path[depth] == NOWHERE:
            depth -= 1
            continue
        node = lexicon.nodes[path[depth]]
        path[depth] = node[SIBLING]
        if _next_row(costs, table, depth, signed(node[LETTER])) <= most:
            words[count], found[count] = node[WORD], table.rows[depth + 1, len(table.typed)]
            count += node[WORD] != NOWHERE and found[count] <= most
            if depth + 1 < len(table.meant):
                depth += 1
                path[depth] = node[CHILD]
    return count


@kernel
def measure(costs: Costs, spellings: Strings, table: Table, words: I64, found: F64) -> None:
    _first_row(costs, table)
    for index in range(len(words)):
        meant = spellings.letters[
            spellings.starts[words[index]] : spellings.starts[words[index] + 1]
        ]
        found[index] = np.inf
        if len(meant) <= len(table.meant):
            for depth in range(len(meant)):
                _next_row(costs, table, depth, signed(meant[depth]))
            found[index] = table.rows[len(meant), len(table.typed)]
