"""From a block to the ids of its words, outside the scoring kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ngramkit.errors import TextError
from ngramkit.system.arrays import I64, U8, U32
from ngramkit.system.decimals import write_whole
from ngramkit.system.jit import kernel, signed
from ngramkit.text.blocks import PADDING, Block
from ngramkit.text.markers import Framed, Framing, empty_framed, frame_lines
from ngramkit.text.sources import KeptText
from ngramkit.text.splitting import split
from ngramkit.text.tokenizers import Tokenizer

Numberer = Callable[[bytes, U32, U32], U32]  # takes a padded text and the places of its words

_MOST_FOR_A_TABLE = 1 << 20
_DIGITS = 20


def frame_block(
    block: Block, tokenizer: Tokenizer, number: Numberer, framing: Framing
) -> tuple[Framed, int]:
    """Return a block's sentences as ids, and the first line with a marker inside it, or -1."""
    if block.integers:
        values, line_ends = block.integers
        words = _number_integers(values, number)
    else:
        data, rule = tokenizer.prepare(block)
        starts, ends, line_ends = split(data, rule, block.line_count)
        words = number(data, starts, ends)
    ids, starts, first_words = framed = empty_framed(len(words), block.line_count)
    count, stray_line = frame_lines(words, line_ends, framing, framed)
    return Framed(ids[: starts[count]], starts[: count + 1], first_words[:count]), stray_line


def _number_integers(values: I64, number: Numberer) -> U32:
    """The word for an integer is its decimal spelling. Only the distinct ones are spelled."""
    if len(values) > _DIGITS and values.max() < min(_MOST_FOR_A_TABLE, 64 * len(values)):
        ids = np.zeros(values.max() + 1, np.uint32)
        ids[values] = 1
        distinct = np.flatnonzero(ids)
        ids[distinct] = _spell_and_number(distinct, number)
        return ids[values]
    distinct, places = np.unique(values, return_inverse=True)
    return _spell_and_number(distinct, number)[places]


def _spell_and_number(values: I64, number: Numberer) -> U32:
    out = np.empty(len(values) * _DIGITS + _DIGITS, np.uint8)
    bounds = np.zeros(len(values) + 1, np.uint32)
    _spell(values, out, bounds)
    return number(out[: bounds[-1]].tobytes() + PADDING, bounds[:-1], bounds[1:])


@kernel
def _spell(values: I64, out: U8, bounds: U32) -> None:
    for index in range(len(values)):
        bounds[index + 1] = write_whole(out, signed(bounds[index]), values[index])


def framed_ids(dev: KeptText, tokenizer: Tokenizer, find: Any, boundaries: bool) -> U32:
    """Return all the sentences of a text that something is to be fitted to."""
    framing = Framing(skip_blank=True, boundaries=boundaries)
    parts = [frame_block(block, tokenizer, find, framing)[0].ids for block in dev.blocks]
    if not sum(map(len, parts)):
        raise TextError(f"{dev.name} is empty, so nothing can be fitted to it.")
    return np.concatenate(parts)
