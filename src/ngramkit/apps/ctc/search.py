"""CTC prefix beam search, a frame at a time.

A prefix's mass is the probability of all paths that spell it, times e to its `total`. Masses are
plain numbers, divided after each frame by the largest, so paths add with no logarithm.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ngramkit.apps.ctc.prefixes import Rules, Tree, add_child, find_child
from ngramkit.apps.lexicon import NOWHERE
from ngramkit.system.arrays import F64, I64
from ngramkit.system.jit import helper, kernel, signed, unsigned

PROGRESS = np.dtype(
    [("log_scale", np.float64), *((name, np.int64) for name in ("frame", "size", "live"))]
)
MOST_LABELS = 32  # tried in one frame

_LEAST_BLANK = 1e-30  # so that a closed vocabulary always has a way on
_SECOND_BEST = 1e-100  # ranks a prefix behind all that have a future of their own


class Beam(NamedTuple):
    width: int
    margin: float  # masses further below the best, as a ratio, are dropped
    label_margin: float  # the same for the labels of a frame
    progress: Any
    live: I64
    listed: I64  # the prefixes that this frame has reached
    masses: F64
    scratch: F64
    rivals: I64  # a hash table of indices into `listed`, by future
    labels: I64
    probs: F64  # per label


def new_beam(width: int, margin: float, label_margin: float, labels: int) -> Beam:
    room = width * (min(labels, MOST_LABELS) + 1)
    beam = Beam(
        width,
        math.exp(-margin),
        math.exp(-label_margin),
        progress=np.zeros(1, PROGRESS),
        live=np.zeros(width, np.int64),
        listed=np.empty(room, np.int64),
        masses=np.empty(room),
        scratch=np.empty(room + labels),
        rivals=np.empty(4 * room, np.int64),
        labels=np.empty(labels, np.int64),
        probs=np.empty(labels),
    )
    beam.progress["size"] = beam.progress["live"] = 1
    return beam


@kernel
def search(rules: Rules, tree: Tree, beam: Beam, frames: F64) -> int:
    """Take frames while the tree has room for another. Return how many."""
    now = beam.progress[0]
    for done in range(len(frames)):
        if now.size + len(beam.listed) > len(tree.prefixes):
            return done
        blank, labels = _likely_labels(rules, beam, frames[done])
        _prune(tree, beam, _extend(rules, tree, beam, blank, labels))
        now.frame += 1
    return len(frames)


@helper
def _likely_labels(rules: Rules, beam: Beam, scores: F64) -> tuple[float, int]:
    """Return the blank's probability, and how many other labels are worth trying."""
    highest, total, blank = -np.inf, 0.0, _LEAST_BLANK
    for score in scores:
        highest = max(highest, score)
    for label in range(len(scores)):
        beam.probs[label] = beam.scratch[label] = math.exp(scores[label] - highest)
        total += beam.probs[label]
    bar, count = beam.label_margin, 0
    if len(scores) > MOST_LABELS:
        bar = max(bar, _largest(beam.scratch[: len(scores)], signed(MOST_LABELS)))
    for label in range(len(scores)):
        if rules.spelling.is_silent[label]:
            blank += beam.probs[label]
        elif beam.probs[label] >= bar and count < MOST_LABELS:
            beam.labels[count] = label
            count += 1
    beam.progress[0].log_scale -= math.log(total)
    return blank, count


@helper
def _extend(rules: Rules, tree: Tree, beam: Beam, blank: float, labels: int) -> int:
    """Move every live prefix's mass on by one frame. Return how many prefixes are listed."""
    now, best = beam.progress[0], 0.0
    for index in range(now.live):
        prefix = tree.prefixes[beam.live[index]]
        mass = prefix.blank + prefix.label_mass
        prefix.next_blank, prefix.next_label, prefix.listed = mass * blank, 0.0, now.frame
        if prefix.label != NOWHERE:
            prefix.next_label = prefix.label_mass * beam.probs[prefix.label]
        beam.listed[index] = beam.live[index]
        best = max(best, prefix.next_blank + prefix.next_label)

    count, starts = signed(now.live), rules.spelling.letters.starts
    for node in beam.live[: now.live]:
        prefix = tree.prefixes[node]
        for label in beam.labels[:labels]:
            mass = prefix.blank + (prefix.label_mass if label != prefix.label else 0.0)
            mass *= beam.probs[label]
            if starts[label] == starts[label + 1] and not prefix.letters:  # a second space
                prefix.next_label += mass
            elif mass > best * beam.margin:
                child = find_child(tree, node, label)
                if child == NOWHERE:
                    child = signed(now.size)
                    add_child(rules, tree, node, label, child)
                    now.size += 1
                count = _enter(tree.prefixes[child], child, mass, beam, count)
                best = max(best, tree.prefixes[child].next_label)
    return count


@helper
def _enter(prefix: Any, node: int, mass: float, beam: Beam, count: int) -> int:
    frame = beam.progress[0].frame
    if prefix.listed != frame:
        prefix.next_blank, prefix.next_label, prefix.listed = 0.0, 0.0, frame
        beam.listed[count] = node
        count += 1
    prefix.next_label += mass * prefix.gain
    if mass > prefix.peak:
        prefix.peak, prefix.frame = mass, frame
    return count


@helper
def _prune(tree: Tree, beam: Beam, count: int) -> None:
    now, best, kept = beam.progress[0], 0.0, 0
    for index in range(count):
        prefix = tree.prefixes[beam.listed[index]]
        beam.masses[index] = prefix.next_blank + prefix.next_label
        best = max(best, beam.masses[index])
    for index in range(count):
        beam.listed[kept], beam.masses[kept] = beam.listed[index], beam.masses[index] / best
        kept += beam.masses[kept] > beam.margin
    bar = 0.0
    if kept > beam.width:
        _demote_rivals(tree, beam, kept)
        for index in range(kept):
            beam.scratch[index] = beam.masses[index]
        bar = _largest(beam.scratch[:kept], beam.width)

    now.live, ties = 0, beam.width
    for mass in beam.masses[:kept]:
        ties -= mass > bar
    for index in range(kept):
        ties -= beam.masses[index] == bar
        if beam.masses[index] > bar or (beam.masses[index] == bar and ties >= 0):
            prefix, beam.live[now.live] = tree.prefixes[beam.listed[index]], beam.listed[index]
            prefix.blank, prefix.label_mass = prefix.next_blank / best, prefix.next_label / best
            now.live += 1
    now.log_scale += math.log(best)


@helper
def _demote_rivals(tree: Tree, beam: Beam, count: int) -> None:
    """Otherwise long speech would fill the beam with variants of words that are long past."""
    rivals = beam.rivals[: 4 * count]
    for slot in range(len(rivals)):
        rivals[slot] = NOWHERE
    for index in range(count):
        future = tree.prefixes[beam.listed[index]].future
        slot = (future >> unsigned(32)) * unsigned(len(rivals)) >> unsigned(32)
        rival = rivals[slot]
        if rival == NOWHERE or tree.prefixes[beam.listed[rival]].future != future:
            rivals[slot] = index
        elif beam.masses[index] > beam.masses[rival]:
            rivals[slot] = index
            beam.masses[rival] *= _SECOND_BEST
        else:
            beam.masses[index] *= _SECOND_BEST


@helper
def _largest(values: F64, rank: int) -> float:
    """Return the value of a rank, from 1, by Hoare's selection. It reorders them."""
    low, high, target = 0, len(values) - 1, rank - 1
    while low < high:
        pivot, left, right = values[target], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < target else low, right if target < left else high
    return float(values[target])
