"""The tree of label sequences that a search has tried, each with what the language model says.

A prefix's `total` is in nats: alpha times its words' scores, beta for each word, and hotwords'
bonuses. An unfinished word counts as the best that it could become.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ngramkit.apps.ctc.labels import Known, Spelling
from ngramkit.apps.judge import Judge, copy_row, weigh
from ngramkit.apps.lexicon import NOWHERE, ROOT, Lexicon, follow, word_at
from ngramkit.system.arrays import U32
from ngramkit.system.jit import brief_kernel, helper, kernel, signed, unsigned
from ngramkit.text.hashing import hashed
from ngramkit.text.markers import EOS, NO_WORD, UNK

LN_10 = math.log(10)

PREFIX = np.dtype(
    [
        # How the search stands. Masses are of the paths that end in a blank, and in the label.
        *((name, np.float64) for name in ("blank", "label_mass", "next_blank", "next_label")),
        ("gain", np.float64),  # e to the power of its total less its parent's
        ("peak", np.float64),  # the most mass that has entered it at once, at `frame`
        ("total", np.float64),
        ("settled", np.float64),  # the total less the unfinished word's guess
        ("log_prob", np.float64),  # the language model's own, in log10
        ("text", np.uint64),  # a hash, as several prefixes can spell one text
        ("future", np.uint64),  # equal for prefixes that all later labels will treat alike
        *((name, np.int32) for name in ("parent", "child", "sibling", "label", "frame", "listed")),
        *((name, np.int32) for name in ("letters", "place", "hot_place", "words")),
    ],
    align=True,
)


class Tree(NamedTuple):
    prefixes: Any
    contexts: U32  # the model's state after each prefix's finished words


class Rules(NamedTuple):
    judge: Judge
    spelling: Spelling
    known: Known
    hotwords: Lexicon
    alpha: float
    beta: float
    hotword_weight: float
    unknown_word: float  # in log10: the cost of being one, and of each of its letters
    unknown_letter: float


def new_tree(room: int, judge: Judge) -> Tree:
    tree = Tree(np.empty(room, PREFIX), np.empty((room, len(judge.opening)), np.uint32))
    tree.prefixes[ROOT], tree.contexts[ROOT] = 0, judge.opening
    for link in ("parent", "child", "sibling", "label", "listed"):
        tree.prefixes[link][ROOT] = NOWHERE
    tree.prefixes["blank"][ROOT] = 1
    return tree


@helper
def _score(rules: Rules, prefix: Any, contexts: U32, word: int) -> None:
    log_prob, usable = weigh(rules.judge, contexts, word)
    prefix.log_prob += log_prob
    is_stray = word == UNK and not rules.known.has_words
    prefix.settled += rules.alpha * LN_10 * (usable + (rules.unknown_letter if is_stray else 0))


@helper
def _unknown_cost(rules: Rules, prefix: Any) -> float:
    """Minus infinity in a closed vocabulary, even if alpha is 0."""
    cost = rules.unknown_word + prefix.letters * rules.unknown_letter
    return float(rules.alpha * LN_10 * cost if cost > -np.inf else cost)


@helper
def _end_word(rules: Rules, prefix: Any, contexts: U32) -> None:
    if not prefix.letters:
        return
    is_hot = word_at(rules.hotwords, signed(prefix.hot_place)) != NOWHERE
    prefix.settled += rules.hotword_weight * is_hot
    if rules.known.has_words:
        word = word_at(rules.known.lexicon, signed(prefix.place))
        _score(rules, prefix, contexts, signed(UNK if word == NOWHERE else rules.known.ids[word]))
        if word == NOWHERE and not is_hot:
            prefix.settled += _unknown_cost(rules, prefix)
    prefix.letters, prefix.place, prefix.hot_place = 0, ROOT, ROOT


@helper
def _spell(rules: Rules, prefix: Any, contexts: U32, label: int) -> None:
    letters, tokens = rules.spelling.letters, rules.spelling.tokens
    for letter in letters.letters[letters.starts[label] : letters.starts[label + 1]]:
        if not prefix.letters:
            if prefix.words and rules.known.gap != NO_WORD:
                _score(rules, prefix, contexts, rules.known.gap)
            prefix.words += 1
            prefix.text = hashed(prefix.text, unsigned(NO_WORD))
            prefix.settled += rules.beta
        prefix.letters += 1
        prefix.text = hashed(prefix.text, unsigned(letter))
        prefix.place = follow(rules.known.lexicon, signed(prefix.place), signed(letter))
        prefix.hot_place = follow(rules.hotwords, signed(prefix.hot_place), signed(letter))
    for token in tokens.letters[tokens.starts[label] : tokens.starts[label + 1]]:
        _score(rules, prefix, contexts, signed(token))


@helper
def _guess(rules: Rules, prefix: Any) -> float:
    """A hotword's `best` is 1 over its length, so its bonus is paid letter by letter."""
    guess = 0.0
    if prefix.letters and rules.known.has_words:
        guess = _unknown_cost(rules, prefix)
        if prefix.place != NOWHERE:
            guess = max(guess, rules.alpha * LN_10 * rules.known.lexicon.best[prefix.place])
    if prefix.letters and prefix.hot_place != NOWHERE:
        if guess == -np.inf or (prefix.place == NOWHERE and rules.known.has_words):
            guess = rules.alpha * LN_10 * rules.unknown_letter * min(prefix.letters, 4)
        guess += rules.hotword_weight * prefix.letters * rules.hotwords.best[prefix.hot_place]
    return guess


@helper
def find_child(tree: Tree, parent: int, label: int) -> int:
    child = signed(tree.prefixes[parent].child)
    while child != NOWHERE and tree.prefixes[child].label != label:
        child = signed(tree.prefixes[child].sibling)
    return child


@helper
def add_child(rules: Rules, tree: Tree, parent: int, label: int, child: int) -> None:
    tree.prefixes[child] = tree.prefixes[parent]
    above, prefix, contexts = tree.prefixes[parent], tree.prefixes[child], tree.contexts[child]
    copy_row(tree.contexts[parent], contexts)
    prefix.parent, prefix.child, prefix.sibling, above.child = parent, NOWHERE, above.child, child
    prefix.label, prefix.listed, prefix.peak = label, NOWHERE, 0
    if rules.spelling.opens_word[label]:
        _end_word(rules, prefix, contexts)
    _spell(rules, prefix, contexts, label)
    prefix.total = prefix.settled + _guess(rules, prefix)
    prefix.gain = math.exp(min(prefix.total - above.total, 200))
    future = unsigned(prefix.place) << unsigned(32) ^ unsigned(prefix.hot_place << 16 ^ label)
    for cell in contexts:
        future = hashed(future, unsigned(cell))
    prefix.future = hashed(future, unsigned(0))


@brief_kernel
def finish(rules: Rules, tree: Tree, live: Any, ended: Tree) -> None:
    """Copy the live prefixes, each with its sentence ended."""
    for index in range(len(live)):
        ended.prefixes[index] = tree.prefixes[live[index]]
        copy_row(tree.contexts[live[index]], ended.contexts[index])
        _end_word(rules, ended.prefixes[index], ended.contexts[index])
        _score(rules, ended.prefixes[index], ended.contexts[index], signed(EOS))


@brief_kernel
def trace(tree: Tree, node: int, path: Any) -> int:
    """Fill the end of `path` with a prefix's labels and their frames. Return where they start."""
    start = len(path)
    while node != ROOT:
        start -= 1
        path[start, 0], path[start, 1] = tree.prefixes[node].label, tree.prefixes[node].frame
        node = signed(tree.prefixes[node].parent)
    return start


@kernel
def compact(tree: Tree, size: int, live: Any, moved: Any) -> int:
    """Drop the prefixes that lead to no live one. `moved` is zeros. Return the new size."""
    for node in live:
        moved[node] = 1
    for node in range(size - 1, ROOT, -1):
        moved[tree.prefixes[node].parent] |= moved[node]
    moved[ROOT], tree.prefixes[ROOT].child, kept = ROOT, NOWHERE, 1
    for node in range(1, size):
        if moved[node]:
            tree.prefixes[kept] = tree.prefixes[node]
            copy_row(tree.contexts[node], tree.contexts[kept])
            prefix, moved[node] = tree.prefixes[kept], kept
            prefix.parent = moved[prefix.parent]
            above = tree.prefixes[prefix.parent]
            prefix.child, prefix.sibling, above.child = NOWHERE, above.child, kept
            kept += 1
    for index in range(len(live)):
        live[index] = moved[live[index]]
    return kept
