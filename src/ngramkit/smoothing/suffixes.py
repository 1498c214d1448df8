"""Finding each n-gram h w's suffix h' w in the order below.

This is the only step after counting that looks across parts. If the order below is in memory, each
task searches it. If not, it is cut into windows: parts write their questions grouped by window,
each window answers its own, and parts read the answers back.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngramkit.counting.splitters import regrouped
from ngramkit.smoothing import windows
from ngramkit.smoothing.windows import Finished, Found, Window, load_window
from ngramkit.system.arrays import F32, I64, U32
from ngramkit.system.columns import Column, Piece, columns
from ngramkit.system.jobs import Keep
from ngramkit.system.threads import slices
from ngramkit.system.workshop import Workshop
from ngramkit.tables.lists import Lists, list_starts, spaced

ANSWERING = "finding suffixes"

_ASKING = "sorting suffixes"
_ANSWERED_AT_ONCE = 1 << 17
_USUAL_WINDOW_ENTRIES = 1 << 22
_MOST_USUAL_WINDOWS = 64


class Upper(NamedTuple):
    """The order whose suffixes are wanted."""

    lists: Lists
    context_suffixes: Column  # per context h, the index of h'
    known: Column | None = None  # the answers, if an earlier pass found them

    def suffixes_of_contexts(self, part: int) -> U32:
        return self.context_suffixes[self.lists.span(part).contexts]


class _Searching(NamedTuple):
    upper: Upper
    window: Window

    def of(self, part: int, parents: U32) -> Found:
        words = self.upper.lists.words[self.upper.lists.span(part).ngrams]
        return self.window.find(np.take(self.upper.suffixes_of_contexts(part), parents), words)


class _Known(NamedTuple):
    lists: Lists
    indices: Column
    probs: F32

    def of(self, part: int, parents: U32) -> Found:
        indices = self.indices[self.lists.span(part).ngrams]
        return Found(indices, np.take(self.probs, indices), np.empty(0))


class _Answered(NamedTuple):
    upper: Upper
    first_contexts: U32  # of each window but the first
    answers: list[list[Column]]  # per window, the fields of `Found`
    starts: I64  # per window and part

    def of(self, part: int, parents: U32) -> Found:
        places, _ = _by_window(self.upper.suffixes_of_contexts(part), parents, self.first_contexts)
        shares = [slice(*bounds) for bounds in self.starts[:, part : part + 2].tolist()]
        fields = (
            np.concatenate([column[share] for column, share in zip(field, shares, strict=True)])
            for field in zip(*self.answers, strict=True)
        )
        return Found(*(np.take(field, places) if len(field) else field for field in fields))


Suffixes = _Searching | _Known | _Answered


def find_suffixes(upper: Upper, lower: Finished, word_count: int, shop: Workshop) -> Suffixes:
    """Return what tasks can ask for their part's suffixes. Every suffix must be in `lower`."""
    if upper.known is not None and not shop.is_on_disk:
        return _Known(upper.lists, upper.known, lower.probs[:])
    entries = lower.lists.cuts.sum(axis=1)
    most = shop.task_room // (4 * windows.BYTES_PER_ENTRY)
    size = min(max(_USUAL_WINDOW_ENTRIES, entries[-1] // _MOST_USUAL_WINDOWS), most)
    cuts = spaced(entries, size)
    if not shop.is_on_disk or len(lower.lists.parts) == 1:
        return _Searching(upper, load_window(lower, lower.lists.parts, word_count, shop.threads))

    first_contexts = lower.lists.cuts[cuts[1:-1], 0].astype(np.uint32)
    asked = shop.map(_ASKING, partial(_ask, upper, first_contexts), upper.lists.parts)
    contexts, words, bounds = zip(*asked, strict=True)
    questions = _Questions(contexts, words, np.array(bounds))
    tasks = list(enumerate(range(*parts) for parts in pairwise(cuts.tolist())))
    answers = shop.map(ANSWERING, partial(_answer, questions, lower, word_count), tasks)
    shop.discard(_ASKING)
    starts = np.array([list_starts(sizes) for sizes in np.diff(questions.starts).T])
    return _Answered(upper, first_contexts, answers, starts)


class _Questions(NamedTuple):
    """Per part of the upper order."""

    contexts: tuple[Piece, ...]
    words: tuple[Piece, ...]
    starts: I64  # of each window's


def _by_window(suffixes: U32, parents: U32, first_contexts: U32) -> tuple[U32, I64]:
    """Return each n-gram's place among its part's questions, and where each window's start."""
    places = np.take(np.searchsorted(first_contexts, suffixes, "right").astype(np.uint32), parents)
    return places, regrouped(places, len(first_contexts) + 1)


def _ask(upper: Upper, first_contexts: U32, part: int, keep: Keep) -> tuple[Piece, Piece, I64]:
    suffixes, (parents, words) = upper.suffixes_of_contexts(part), upper.lists.read(part)
    places, starts = _by_window(suffixes, parents, first_contexts)
    questions = np.empty((2, len(words)), np.uint32)
    indices = places.astype(np.intp)
    questions[0][indices], questions[1][indices] = np.take(suffixes, parents), words
    kept = keep(*questions)
    return kept[0], kept[1], starts


def _answer(
    questions: _Questions, lower: Finished, word_count: int, task: tuple[int, range], keep: Keep
) -> list[Column]:
    index, parts = task
    window = load_window(lower, parts, word_count, 1)
    shares = [slice(*bounds) for bounds in questions.starts[:, index : index + 2].tolist()]
    contexts, words = (
        Column(piece[share] for piece, share in zip(pieces, shares, strict=True))
        for pieces in (questions.contexts, questions.words)
    )
    batches = slices(len(words), _ANSWERED_AT_ONCE) or [slice(0, 0)]
    return columns(keep(*window.find(contexts[batch], words[batch])) for batch in batches)
