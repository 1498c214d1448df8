"""The best path through each token's choices: Viterbi's search over the model's states."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramkit.apps.judge import Judge, copy_row, weigh
from ngramkit.apps.spelling.candidates import SKIP, Choices
from ngramkit.system.arrays import F64, I64, U32
from ngramkit.system.jit import helper, kernel, signed
from ngramkit.text.markers import EOS

_WIDTH = 16
_MARGIN = 5.0  # in log10


class Lattice(NamedTuple):
    """The choices of each distinct token, end to end."""

    starts: I64
    ids: I64
    scores: F64
    name_bonuses: F64


def lattice_of(choices: Sequence[Choices]) -> Lattice:
    ids, scores, _, bonuses = zip(*choices, strict=True)
    starts = np.cumsum([0, *map(len, ids)])
    return Lattice(starts, np.concatenate(ids), np.concatenate(scores), np.array(bonuses))


class _Paths(NamedTuple):
    """The paths before a token, and after it, in turns."""

    contexts: U32
    scores: F64
    steps: Any  # per token and path: the path before, and the choice
    trial: U32


def best_path(judge: Judge, lattice: Lattice, tokens: I64) -> tuple[I64, float]:
    """Return which of its choices each token takes, and the score of that."""
    size = len(judge.opening)
    paths = _Paths(
        np.empty((2, _WIDTH, size), np.uint32),
        np.zeros((2, _WIDTH)),
        np.empty((len(tokens), _WIDTH, 2), np.uint8),
        np.empty(size, np.uint32),
    )
    taken = np.empty(len(tokens), np.int64)
    return taken, _search(judge, lattice, tokens, paths, taken)


@helper
def _place(contexts: U32, scores: F64, count: int, trial: U32) -> int:
    """Return the path with the same state; or else a free place, or the worst path."""
    worst = 0
    for path in range(count):
        same = 0
        while same < len(trial) and contexts[path, same] == trial[same]:
            same += 1
        if same == len(trial):
            return path
        worst = path if scores[path] < scores[worst] else worst
    return count if count < _WIDTH else worst


@kernel
def _search(judge: Judge, lattice: Lattice, tokens: I64, paths: _Paths, taken: I64) -> float:
    copy_row(judge.opening, paths.contexts[0, 0])
    count, best, is_inside = 1, 0.0, False
    for index in range(len(tokens)):
        first, end = lattice.starts[tokens[index]], lattice.starts[tokens[index] + 1]
        earlier, scores = paths.scores[index & 1], paths.scores[~index & 1]
        contexts, bar = paths.contexts[~index & 1], best - _MARGIN
        before, count, best = count, 0, -np.inf
        for choice in range(end - first):
            word, typing = lattice.ids[first + choice], lattice.scores[first + choice]
            typing += lattice.name_bonuses[tokens[index]] * (is_inside and choice == 0)
            for path in range(before):
                score = earlier[path] + typing
                if earlier[path] < bar or score < best - _MARGIN:
                    continue
                copy_row(paths.contexts[index & 1, path], paths.trial)
                if word != SKIP and (word != EOS or is_inside):
                    score += weigh(judge, paths.trial, word)[1]
                if word == EOS:
                    copy_row(judge.opening, paths.trial)
                place = _place(contexts, scores, count, paths.trial)
                if place == count or score > scores[place]:
                    copy_row(paths.trial, contexts[place])
                    scores[place], count, best = score, max(count, place + 1), max(best, score)
                    paths.steps[index, place, 0], paths.steps[index, place, 1] = path, choice
        is_inside = is_inside if lattice.ids[first] == SKIP else lattice.ids[first] != EOS

    path = 0
    while paths.scores[len(tokens) & 1, path] < best:
        path += 1
    for index in range(len(tokens) - 1, -1, -1):
        path, taken[index] = signed(paths.steps[index, path, 0]), paths.steps[index, path, 1]
    return best
