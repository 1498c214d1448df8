"""Where the tables of a probing file lie, and opening one."""

from typing import NamedTuple

import numpy as np

from ngramkit.formats.arpa_meaning import Mark, Traits, traits_of
from ngramkit.formats.kenlm.header import REST_PROBING, Header, damaged, read_words
from ngramkit.system.arrays import I64, U8, U32, frozen
from ngramkit.system.jit import brief_kernel
from ngramkit.tables.probing import ID_SHIFT, KEY_CELLS, HashTable, Probing, find_word
from ngramkit.text.blocks import PADDING
from ngramkit.text.markers import UNK


class ProbingFile(NamedTuple):
    model: Probing
    counts: tuple[int, ...]
    words: tuple[bytes, U32, U32] | None  # by their numbers; None if the file was built without
    traits: Traits


def plan_tables(header: Header) -> tuple[I64, int]:
    """Return `Probing.levels`, and the number of bytes up to the words."""

    def slots(entries: int) -> int:
        return max(entries + 1, int(np.float32(header.multiplier) * np.float32(entries)))

    weights = 3 if header.kind == REST_PROBING else 2  # probability, back-off, perhaps a rest cost
    unigrams, *middle, top = header.counts
    shapes = [
        (slots(unigrams), KEY_CELLS + 1),
        (unigrams + 1, weights),  # with room for an <unk> that the ARPA lacked
        *((slots(count), KEY_CELLS + weights) for count in middle),
        (slots(top), KEY_CELLS + 1),
    ]
    start = header.size // 4 + 2  # past the vocabulary's version and its number of words
    levels = []
    for size, width in shapes:
        levels.append(HashTable(start, size, width))
        start += size * width
    return np.array(levels, np.int64), 4 * start


def open_probing(data: U8, header: Header, name: str) -> ProbingFile:
    levels, end = plan_tables(header)
    if end > len(data):
        raise damaged(name)
    version, word_count = data[header.size : header.size + 8].view("<u4").tolist()
    if version or word_count > levels[1, 1]:
        raise damaged(name)
    model = Probing(data, data[:end].view(np.float32), frozen(levels), UNK, UNK)
    bos, eos = (
        max(_find(model, word + PADDING, len(word)) - ID_SHIFT, UNK) for word in (b"<s>", b"</s>")
    )
    words = read_words(data[end:], word_count, name) if header.has_words else None
    opening, end = (-abs(model.values[unigram_cell(model, number)]) for number in (bos, eos))
    traits = traits_of(next((mark for mark in Mark if mark.number == opening), Mark.NONE), end)
    counts = (word_count, *header.counts[1:])
    return ProbingFile(model._replace(bos=bos, eos=eos), counts, words, traits)


def unigram_cell(model: Probing, number: int) -> int:
    start, _, width = model.levels[1].tolist()
    return int(start + number * width)


@brief_kernel
def _find(model: Probing, data: bytes, length: int) -> int:
    return find_word(model, data, length)
