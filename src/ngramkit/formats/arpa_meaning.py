"""What ARPA has no words for, and how our models get through it all the same.

ARPA knows only plain back-off. It has no tokenizer, no minus infinity, and no way to say that there
are no sentence markers. Other toolkits' files are read as KenLM reads them. Ours are known by their
first lines, and get back what can be told from their numbers.
"""

import enum
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError, warn
from ngramkit.system.arrays import U32
from ngramkit.system.threads import slices
from ngramkit.tables import layout
from ngramkit.tables.access import AnyTrie
from ngramkit.tables.layout import BACKOFF, PROB, Trie
from ngramkit.tables.listing import Listing, list_ngrams
from ngramkit.tables.tables import Tables
from ngramkit.text.blocks import PADDING, Block
from ngramkit.text.markers import BOS, EOS, RESERVED_WORDS
from ngramkit.text.tokenizers import EXACT, WHITESPACE, Tokenizer

LOG_ZERO = np.float32(-99)

_TASK_WORDS = 1 << 16
_UNLISTED_LOG_PROB = -100  # for <unk> or </s> in a file without it; KenLM gives <unk> the same
_OUR_FIRST_LINES = re.compile(rb"\S+\t<unk>(?:\t\S+)?\n(-99\.00?)\t<s>(?:\t\S+)?\n\S+\t</s>\s")


class Mark(enum.Enum):
    """How a file spells the -99 of `<s>`, which to every other reader is the same number."""

    NONE = b"-99"
    OURS = b"-99.0"
    OURS_WITH_NO_PROBABILITIES = b"-99.00"

    @property
    def number(self) -> np.float32:
        """What a binary file has in place of that spelling."""
        return np.float32({b"-99": -99, b"-99.0": -99.00001, b"-99.00": -99.00002}[self.value])


def find_mark(unigram_blocks: list[Block], ids: U32) -> Mark:
    """A mark counts only if the words are in the order of their hashes, as we list them."""
    start = b"".join(block.data[: -len(PADDING)][:200] for block in unigram_blocks[:3])
    match = _OUR_FIRST_LINES.match(start)
    is_ours = np.array_equal(ids, np.arange(len(ids))) and all(
        WHITESPACE.prepare(block)[0] is block.data for block in unigram_blocks
    )
    return Mark(match[1]) if match and is_ours else Mark.NONE


def mark_of(tables: Tables) -> Mark:
    """A model that splits text as KenLM does may be another toolkit's, so it gets no mark."""
    if tables.tokenizer.name == EXACT.name:
        return Mark.NONE
    return Mark.OURS if tables.is_probability else Mark.OURS_WITH_NO_PROBABILITIES


def marked_start(first_lines: bytes, tables: Tables) -> bytes:
    return first_lines.replace(b"\n-99\t<s>", b"\n%s\t<s>" % mark_of(tables).value, 1)


class Traits(NamedTuple):
    tokenizer: Tokenizer
    boundaries: bool
    is_probability: bool


FOREIGN = Traits(EXACT, boundaries=True, is_probability=True)  # as KenLM reads any file


def traits_of(mark: Mark, end_log_prob: float) -> Traits:
    if mark is Mark.NONE:
        return FOREIGN
    return Traits(WHITESPACE, bool(end_log_prob > LOG_ZERO), mark is Mark.OURS)


def interpreted(tables: Tables, mark: Mark) -> Tables:
    """Finish tables that hold a file's numbers as they were written."""
    trie, is_ours = tables.trie, mark is not Mark.NONE
    assert isinstance(trie, Trie)
    reserved = layout.column(trie, 0, PROB)[: len(RESERVED_WORDS)]
    reserved[np.isnan(reserved)] = _UNLISTED_LOG_PROB
    reserved[BOS] = -np.inf
    if is_ours:
        _restore_zeros(trie)
        backoffs = layout.column(trie, 0, BACKOFF)[:-1] if len(trie.levels) > 1 else np.zeros(1)
        if backoffs.any() and np.isneginf(backoffs[backoffs != 0]).all():  # maximum likelihood
            trie = trie._replace(floor=np.full(len(backoffs), -np.inf, np.float32))
    trie = layout.finished(trie.cells, trie.levels, trie.floor, trie.unseen_backoff)
    return replace(tables, trie=trie, **traits_of(mark, reserved[EOS])._asdict())


def _restore_zeros(trie: Trie) -> None:
    for depth in range(len(trie.levels)):
        for field in (PROB, BACKOFF) if depth + 1 < len(trie.levels) else (PROB,):
            numbers = layout.column(trie, depth, field)
            numbers[numbers == LOG_ZERO] = -np.inf


def _needs_rewriting(trie: AnyTrie) -> bool:
    """A floor of zeros does not: by the time that it matters, the sentence scores zero anyway."""
    if len(trie.floor):
        return len(trie.levels) > 1 and bool(trie.floor[EOS:].max() > -np.inf)
    return len(trie.levels) > 2 and trie.unseen_backoff != 0


def require_plain_form(tables: Tables) -> None:
    if not tables.boundaries and _needs_rewriting(tables.trie):
        raise ModelFileError(
            f"ARPA and KenLM cannot hold {tables.training.get('smoothing')} smoothing of this "
            "order without sentence boundaries: the first words of a line would score wrongly. "
            "Save as .ngk."
        )
    if _needs_rewriting(tables.trie):
        warn(
            "in this format the model scores whole sentences only: contexts shorter than its own "
            "get other numbers. Save as .ngk to keep them."
        )


def plain_listings(trie: AnyTrie, order: int) -> Iterator[Callable[[], Listing]]:
    """Yield tasks that each list some n-grams of one order, as plain back-off needs them."""
    for part in slices(int(trie.levels[order - 1, 1]), _TASK_WORDS // order):
        yield partial(_plain_listing, trie, order - 1, part)


def _plain_listing(trie: AnyTrie, depth: int, slots: slice) -> Listing:
    return in_plain_form(trie, depth, list_ngrams(trie, depth, slots))


def in_plain_form(trie: AnyTrie, depth: int, listing: Listing) -> Listing:
    """Rewrite n-grams so that plain back-off gives sentences the scores that the model does.

    Within a sentence, an n-gram below the top order that does not start with <s> is only ever
    backed off to. So it can hold what backing off should give. Only first and last words are read.
    """
    below_top = len(trie.levels) - depth - 1
    if not below_top or not _needs_rewriting(trie):
        return listing
    words, probs, backoffs = listing
    inner = words[:, 0] != BOS
    if len(trie.floor):
        probs[inner] = trie.floor[words[inner, -1]]
        backoffs[inner & (below_top > 1)] = 0
    else:
        probs[inner] += below_top * trie.unseen_backoff
        backoffs[inner] = 0
        # That is too much near the start of a sentence. The excess for all its first words is
        # returned at once, since the contexts of the later ones may not be stored.
        backoffs[~inner] = -trie.unseen_backoff * below_top * (below_top - 1) / 2
    return listing
