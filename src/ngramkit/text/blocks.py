"""Blocks: runs of whole lines as bytes, the unit of work for everything that reads text."""

import codecs
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ngramkit.limits import MAX_LINE_BYTES
from ngramkit.system.inputs import Input
from ngramkit.system.intrinsics import VECTOR_BYTES
from ngramkit.system.progress import progress

BLOCK_BYTES = 1 << 19

# Kernels read many bytes at a time, so every text they see ends with this. It holds no separator.
PADDING = b"~" * VECTOR_BYTES

# Tokens that the caller has split may hold spaces, so they are joined by these control characters.
TOKEN_END = "\x1f"
TOKEN_LINE_END = "\x1e"


class Block(NamedTuple):
    data: bytes  # whole lines, each with its line end, then PADDING
    source: str  # the file's name, or "" for sentences passed from Python
    first_line: int
    line_count: int
    presplit: bool = False  # joined by TOKEN_END and TOKEN_LINE_END, not by spaces and newlines
    origins: tuple["Block", ...] = ()  # the blocks, less their data, that this one was joined from

    def place(self, line_index: int) -> str:
        """Name one of the block's lines for a message."""
        for origin in self.origins:
            if line_index < origin.line_count:
                return origin.place(line_index)
            line_index -= origin.line_count
        number = self.first_line + line_index
        return f"{self.source}, line {number}" if self.source else f"sentence {number}"


def count_byte(data: bytes, character: str) -> int:
    """Do what `bytes.count` does, ten times as fast on a block."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def file_blocks(source: Input, label: str | None, *, wait: bool = True) -> Iterator[Block]:
    """Yield a file's lines, with no byte order mark and with every line end made a newline."""
    line = 1
    unfinished: list[bytes] = []
    for chunk in _chunks(source, label, wait):
        cut = chunk.rfind(b"\n") + 1
        if cut:
            data = b"".join([*unfinished, memoryview(chunk)[:cut], PADDING])
            if line == 1:
                data = data.removeprefix(codecs.BOM_UTF8)
            block = Block(data, source.name, line, count_byte(data, "\n"))
            line += block.line_count
            unfinished.clear()
            yield block
        unfinished.append(chunk[cut:])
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
    origins = tuple(block._replace(data=b"") for block in blocks)
    return Block(data, "", 1, sum(block.line_count for block in blocks), origins=origins)


def _chunks(source: Input, label: str | None, wait: bool) -> Iterator[bytes]:
    last_byte = b"\n"
    with progress(label, source.size, "B") as advance:
        while chunk := source.read(BLOCK_BYTES, wait=wait):
            advance(len(chunk))
            splits_crlf = last_byte == b"\r" and chunk.startswith(b"\n")
            last_byte = chunk[-1:]
            if b"\r" in chunk:
                chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield chunk[1:] if splits_crlf else chunk
    if last_byte not in b"\r\n":
        yield b"\n"
