"""Turning sentences passed from Python into blocks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import groupby
from numbers import Integral
from operator import length_hint
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ngramkit.errors import TextError
from ngramkit.limits import MAX_LINE_BYTES, MAX_TOKEN_NUMBER
from ngramkit.system.arrays import I64, U32
from ngramkit.text.blocks import BLOCK_BYTES, PADDING, TOKEN_END, TOKEN_LINE_END, Block, count_byte

Sentence = str | Sequence[str] | Sequence[int] | NDArray[np.integer[Any]]

_BYTES_PER_TOKEN = 6  # roughly, to size blocks by


def sentence_blocks(sentences: Iterable[Any], source: str = "") -> Iterator[Block]:
    line = 1
    for batch in _batches(sentences):
        for run in _runs_of_one_kind(batch):
            yield sentence_block(run, source, line)
            line += len(run)


def sentence_block(sentences: Sequence[Any], source: str = "", first_line: int = 1) -> Block:
    """Join sentences that are all `str`, or all sequences of one kind of token, into one block."""
    presplit = not isinstance(sentences[0], str)
    block = Block(b"", source, first_line, len(sentences), presplit)
    try:
        if presplit and _holds_integers(sentences):
            return block._replace(data=PADDING, integers=_join_integers(sentences))
        data = _join_tokens(sentences) if presplit else _join_lines(sentences)
    except (TypeError, ValueError, LookupError) as cause:
        if len(sentences) > 1:  # find the one at fault
            for index, sentence in enumerate(sentences):
                sentence_block([sentence], source, first_line + index)
        raise TextError(
            f"{block.place(0)}, {repr(sentences[0])[:80]}, is not a str or a sequence of "
            f"tokens that can be read ({cause})."
        ) from cause
    if len(data) > MAX_LINE_BYTES + BLOCK_BYTES:
        raise TextError(
            f"{block.place(len(sentences) - 1)} is longer than {MAX_LINE_BYTES:,} bytes."
        )
    return block._replace(data=data + PADDING)


def as_line(sentence: Any) -> Any:
    """Return tokens as a `str`, if that splits into the same tokens under a plain tokenizer."""
    try:
        line = " ".join(sentence) if type(sentence) in (list, tuple) else ""
    except TypeError:
        return sentence
    # The space is the only separator that is printable, and a byte order mark is not.
    is_same = line and line.isprintable() and line.count(" ") == len(sentence) - 1
    return line if is_same and all(sentence) else sentence


def _batches(sentences: Iterable[Any]) -> Iterator[list[Any]]:
    """Batches start small, so that a modest text is shared among threads too, and then grow."""
    may_be_reused = not isinstance(sentences, list | tuple)
    batch: list[Any] = []
    size, limit = 0, BLOCK_BYTES // 16
    for sentence in sentences:
        if type(sentence) is str:
            size += len(sentence) + 1
        else:
            size += _BYTES_PER_TOKEN * length_hint(sentence) + 1
            if may_be_reused and type(sentence) in (list, np.ndarray):
                sentence = sentence.copy()
        batch.append(sentence)
        if size > limit:
            yield batch
            batch = []
            limit = size + min(max(size // 8, BLOCK_BYTES // 8), BLOCK_BYTES)
    if batch:
        yield batch


def _runs_of_one_kind(batch: list[Any]) -> list[list[Any]]:
    if len(set(map(type, batch))) == 1:
        return [batch]
    return [list(run) for _, run in groupby(batch, lambda sentence: isinstance(sentence, str))]


def _holds_integers(sentences: Sequence[Any]) -> bool:
    first = next(filter(length_hint, sentences), None)
    is_listed = isinstance(first, list | tuple | range | np.ndarray)
    return is_listed and isinstance(cast(Any, first)[0], Integral)


def _join_integers(sentences: Sequence[Any]) -> tuple[I64, U32]:
    values = np.concatenate([sentence for sentence in sentences if len(sentence)])
    if values.dtype.kind not in "iu" or values.ndim != 1:
        raise TypeError("its tokens are not all whole numbers")
    if not 0 <= values.min() <= values.max() <= MAX_TOKEN_NUMBER:
        raise ValueError("a token is negative, or is 10^16 or more")
    return values.astype(np.int64), np.cumsum(list(map(len, sentences)), dtype=np.uint32)


def _join_lines(sentences: Sequence[str]) -> bytes:
    data = b"\n".join([*map(str.encode, sentences), b""])
    if count_byte(data, "\n") == len(sentences):
        return data
    return "".join([sentence.replace("\n", " ") + "\n" for sentence in sentences]).encode()


def _join_tokens(sentences: Sequence[Sequence[str]]) -> bytes:
    if any(issubclass(kind, Mapping | Set) for kind in set(map(type, sentences))):
        raise TypeError("if it is a record, pass its text field")
    lengths = list(map(len, sentences))
    data = TOKEN_LINE_END.join([*map(TOKEN_END.join, sentences), ""]).encode()
    separators = count_byte(data, TOKEN_END) + count_byte(data, TOKEN_LINE_END)
    if separators != sum(lengths) + lengths.count(0):
        raise ValueError("a token holds the control character U+001E or U+001F")
    if not all(map(all, sentences)):
        raise ValueError("a token is empty")
    return data
