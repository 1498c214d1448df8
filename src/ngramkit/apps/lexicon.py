"""Words as a tree of their letters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import F64, I64, U32
from ngramkit.system.jit import helper, kernel, signed

LETTER, CHILD, SIBLING, WORD = range(4)
ROOT, NOWHERE = 0, -1


class Strings(NamedTuple):
    letters: U32
    starts: I64  # then where the last one ends


def as_strings(texts: Sequence[str]) -> Strings:
    letters = np.frombuffer(bytearray("".join(texts), "utf-32-le", "surrogatepass"), np.uint32)
    return Strings(letters, np.cumsum([0, *map(len, texts)]))


class Lexicon(NamedTuple):
    nodes: Any  # int32 rows; WORD is an index into the words, or NOWHERE
    best: F64  # per node, the highest value of a word at or below it


def lexicon_of(words: Sequence[str], values: F64) -> Lexicon:
    """`values` must fall: of equal words the first stays, and siblings come best first."""
    strings = as_strings(words)
    room = len(strings.letters) + 1
    lexicon = Lexicon(np.full((room, 4), NOWHERE, np.int32), np.zeros(room))
    size = _insert(strings, values, lexicon)
    return Lexicon(lexicon.nodes[:size].copy(), lexicon.best[:size].copy())


@helper
def follow(lexicon: Lexicon, node: int, letter: int) -> int:
    child = signed(lexicon.nodes[node, CHILD] if node != NOWHERE else NOWHERE)
    while child != NOWHERE and lexicon.nodes[child, LETTER] != letter:
        child = signed(lexicon.nodes[child, SIBLING])
    return child


@helper
def word_at(lexicon: Lexicon, node: int) -> int:
    return signed(lexicon.nodes[node, WORD] if node != NOWHERE else NOWHERE)


@kernel
def _insert(words: Strings, values: F64, lexicon: Lexicon) -> int:
    nodes, size = lexicon.nodes, 1
    for word in range(len(values)):
        node = ROOT
        for letter in words.letters[words.starts[word] : words.starts[word + 1]]:
            link = CHILD
            while nodes[node, link] != NOWHERE and nodes[nodes[node, link], LETTER] != letter:
                node, link = nodes[node, link], SIBLING
            if nodes[node, link] == NOWHERE:
                nodes[node, link], nodes[size, LETTER] = size, letter
                lexicon.best[size] = values[word]
                size += 1
            node = nodes[node, link]
        if nodes[node, WORD] == NOWHERE:
            nodes[node, WORD] = word
    return size
