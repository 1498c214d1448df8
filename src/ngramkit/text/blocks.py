"""Blocks: runs of whole lines as bytes, the unit of work for everything that reads text."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ngramkit.errors import OptionError
from ngramkit.limits import MAX_LINE_BYTES
from ngramkit.system.arrays import I64, U32
from ngramkit.system.inputs import Input
from ngramkit.system.intrinsics import VECTOR_BYTES
from ngramkit.system.progress import progress

BLOCK_BYTES = 1 << 19

# Kernels read many bytes at a time, so every text they see ends with this. It holds no separator.
PADDING = b"~" * VECTOR_BYTES

# Tokens that the caller has split may hold spaces, so they are joined by these control characters.
TOKEN_END = "\x1f"
TOKEN_LINE_END = "\x1e"

# A long line can come in parts, each with this word in place of the rest. A marker beside a cut
# would be taken as being inside the line, so cuts avoid them.
STUB = b"<unk>"
_CUT = re.compile(rb"(?<=[^\s>]) (?=[^\s<])")

ENCODING_HINT = "Save it as UTF-8, or name its encoding with --encoding."


class Block(NamedTuple):
    data: bytes  # whole lines, each with its line end, then PADDING
    source: str  # the file's name, or "" for sentences passed from Python
    first_line: int
    line_count: int
    presplit: bool = False  # joined by TOKEN_END and TOKEN_LINE_END, not by spaces and newlines
    integers: tuple[I64, U32] | None = None  # in place of data: tokens, and where each line ends
    places: Callable[[int], str] | None = None  # names its lines, if they are not one file's
    cuts: tuple[bool, bool] = (False, False)  # if it starts, and ends, inside a line, with a STUB

    def place(self, line_index: int) -> str:
        """Name one of the block's lines for a message."""
        if self.places:
            return self.places(line_index)
        number = self.first_line + line_index
        return f"{self.source}, line {number}" if self.source else f"sentence {number}"


class Reading(NamedTuple):
    """How to read files."""

    encoding: str | None = None
    field: str | None = None  # of JSON Lines
    cr_ends_lines: bool = True
    cuts_long_lines: bool = False


PLAIN_READING = Reading()


def checked_encoding(encoding: str | None) -> str | None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, TypeError, ValueError):
        raise OptionError(
            f"there is no encoding {encoding!r}. Try latin-1, cp1252 or utf-16."
        ) from None
    return encoding


def count_byte(data: bytes, character: str) -> int:
    """Do what `bytes.count` does, ten times as fast on a block."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def file_blocks(
    source: Input, label: str | None, reading: Reading = PLAIN_READING, *, wait: bool = True
) -> Iterator[Block]:
    """Yield a file's lines in UTF-8, with no byte order mark and every line end a newline."""
    chunks = _chunks(source, label, wait)
    chunks = _as_utf8(chunks, reading.encoding) if reading.encoding else chunks
    line = 1
    try:
        chunks = _with_line_ends(chunks, reading.cr_ends_lines)
        for block in _cut_at_lines(chunks, source, reading.cuts_long_lines):
            line += block.line_count - block.cuts[1]
            yield block
    except UnicodeError as cause:
        message = f"{source.name}, line {line} is not {reading.encoding}. Check --encoding."
        raise source.error(message) from cause


def _cut_at_lines(chunks: Iterator[bytes], source: Input, cuts_long_lines: bool) -> Iterator[Block]:
    line, was_cut = 1, False
    unfinished: list[bytes] = []
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        is_long = cuts_long_lines and not end and sum(map(len, unfinished)) > BLOCK_BYTES // 2
        cut = _CUT.search(chunk) if is_long else None
        end = cut.start() if cut else end
        if end:
            ending = b" %s\n" % STUB if cut else b""
            data = b"".join([*unfinished, memoryview(chunk)[:end], ending, PADDING])
            if line == 1:
                data = data.removeprefix(codecs.BOM_UTF8)
            count = count_byte(data, "\n")
            unfinished = [STUB] if cut else []
            yield Block(data, source.name, line, count, cuts=(was_cut, bool(cut)))
            was_cut = bool(cut)
            line += count - was_cut
        unfinished.append(chunk[end:])
        if sum(map(len, unfinished)) > MAX_LINE_BYTES:
            raise source.error(
                f"{source.name}, line {line} is longer than {MAX_LINE_BYTES:,} bytes. "
                "Put each sentence on a line of its own."
            )


def coalesced(blocks: Iterable[Block]) -> Iterator[Block]:
    """Join the blocks of small files, each of which would cost more to hand out than to do."""
    waiting: list[Block] = []
    size = 0
    for block in blocks:
        waiting.append(block)
        size += len(block.data)
        if size >= BLOCK_BYTES // 4:
            yield _joined(waiting)
            waiting, size = [], 0
    if waiting:
        yield _joined(waiting)


def _joined(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    data = b"".join([*(block.data[: -len(PADDING)] for block in blocks), PADDING])
    origins = [block._replace(data=b"") for block in blocks]
    starts = list(accumulate((block.line_count for block in blocks), initial=0))

    cuts = blocks[0].cuts[0], blocks[-1].cuts[1]

    def place(line_index: int) -> str:
        origin = bisect_right(starts, line_index) - 1
        return origins[origin].place(line_index - starts[origin])

    return Block(data, blocks[0].source, 1, starts[-1], places=place, cuts=cuts)


def _chunks(source: Input, label: str | None, wait: bool) -> Iterator[bytes]:
    with progress(label, source.size, "B") as advance:
        while chunk := source.read(BLOCK_BYTES, wait=wait):
            advance(len(chunk))
            yield chunk


def _as_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeDecodeError as fault:
        yield (
            fault.object[: fault.start]
            .decode(fault.encoding if "-" in fault.encoding else encoding, "ignore")
            .encode()
        )
        raise  # now that the lines before it are counted


def _with_line_ends(chunks: Iterator[bytes], cr_ends_lines: bool) -> Iterator[bytes]:
    last_byte = b"\n"
    for chunk in filter(None, chunks):
        splits_crlf = cr_ends_lines and last_byte == b"\r" and chunk.startswith(b"\n")
        last_byte = chunk[-1:]
        if cr_ends_lines and b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield chunk[1:] if splits_crlf else chunk
    if last_byte not in (b"\r\n" if cr_ends_lines else b"\n"):
        yield b"\n"
