"""The outline of an ARPA file: its header, and where each order's lines begin and end."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator

import numpy as np

from ngramkit.errors import ModelFileError, quoted
from ngramkit.limits import MAX_ORDER
from ngramkit.signatures import HEAD_BYTES
from ngramkit.system.inputs import Input
from ngramkit.text.blocks import PADDING, Block, Reading, count_byte, file_blocks

_HEADING = re.compile(rb"[ \t]*(\\(?:data\\|end\\|\d+-grams:))[ \t]*\n")
_COUNT = re.compile(rb"\s*ngram\s+(\d{1,9})\s*=\s*(\d{1,30})\s*")


class Outline:
    """Reads the header when made, and then hands out each order's lines."""

    def __init__(self, source: Input, reading: Reading) -> None:
        self.name = source.name
        if not reading.encoding and source.peek(HEAD_BYTES)[:2] in (BOM_UTF16_LE, BOM_UTF16_BE):
            raise ModelFileError(
                f"{self.name}, line 1 is UTF-16. Use `ngramkit convert --encoding utf-16`."
            )
        self.counts: list[int] = []  # as the header claims them
        self._parts = (
            part for block in file_blocks(source, "reading", reading) for part in _cut(block)
        )
        self._last_line = 0
        for heading, _ in self._parts:  # Sphinx's opening comment shows the other headings
            if heading == b"\\data\\":
                break
        for block in self._until(b"\\1-grams:"):
            self._read_counts(block)
        if not self.counts:
            raise ModelFileError(f"{self.name}, line {self._last_line}: no 'ngram 1=' before it.")

    def section(self, order: int) -> Iterator[Block]:
        """Yield the lines of one order. Orders must be read in turn, each to its end."""
        return self._until(
            b"\\end\\" if order == len(self.counts) else b"\\%d-grams:" % (order + 1)
        )

    def read_to_end(self) -> None:
        """Pass over what follows the model, so that a decompressor gets to check its checksum."""
        for _ in self._parts:
            pass

    @property
    def place(self) -> str:
        """The line that was read last."""
        return f"{self.name}, line {self._last_line}"

    def _until(self, wanted: bytes) -> Iterator[Block]:
        for heading, block in self._parts:
            self._last_line = block.first_line + block.line_count - 1
            if heading == wanted:
                return
            if heading:
                raise ModelFileError(
                    f"{self.place} is {heading.decode()}, where the header leads one to expect "
                    f"{wanted.decode()}"
                )
            yield block
        raise ModelFileError(f"{self.place}: the file is cut short, before {wanted.decode()}")

    def _read_counts(self, block: Block) -> None:
        for index, line in enumerate(block.data.split(b"\n")[:-1]):
            if not line.strip():
                continue
            order = len(self.counts) + 1
            match = _COUNT.fullmatch(line)
            if not match or int(match[1]) != order:
                raise ModelFileError(
                    f"{block.place(index)} is {quoted(line)}, not 'ngram {order}=COUNT'."
                )
            if order > MAX_ORDER:
                raise ModelFileError(f"{block.place(index)}: the order can be {MAX_ORDER} at most.")
            self.counts.append(int(match[2]))


def _cut(block: Block) -> Iterator[tuple[bytes | None, Block]]:
    """Yield a block's headings, each with its line, and the runs of lines between them."""
    data = block.data
    start = 0
    line = block.first_line
    for heading in _headings(data):
        if heading.start() > start:
            lines = data[start : heading.start()]
            count = count_byte(lines, "\n")
            yield None, Block(lines + PADDING, block.source, line, count)
            line += count
        yield heading[1], Block(heading[0] + PADDING, block.source, line, 1)
        start = heading.end()
        line += 1
    if lines_left := block.first_line + block.line_count - line:
        yield None, Block(data[start:], block.source, line, lines_left)


def _headings(data: bytes) -> Iterator[re.Match[bytes]]:
    """Find headings by their backslash, many times faster than a search for the pattern."""
    if b"\\" not in data:
        return
    text = np.frombuffer(data, np.uint8)
    slashes = np.flatnonzero(text == ord("\\"))
    after = text[slashes + 1]
    plausible = (after - ord("0") < 10) | (after == ord("d")) | (after == ord("e"))
    starts = {data.rfind(b"\n", 0, at) + 1 for at in slashes[plausible].tolist()}
    yield from filter(None, (_HEADING.match(data, start) for start in sorted(starts)))
