"""Turning a text argument (paths, an open file or sentences) into blocks."""

import codecs
import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any, cast

import numpy as np

from ngramkit.errors import TextError, quoted, warn
from ngramkit.signatures import HEAD_BYTES, model_kind
from ngramkit.system.inputs import Input, PathLike, open_input, require_file
from ngramkit.text.blocks import (
    ENCODING_HINT,
    PLAIN_READING,
    Block,
    Reading,
    checked_encoding,
    coalesced,
    file_blocks,
)
from ngramkit.text.records import read_records
from ngramkit.text.sentences import Sentence, sentence_blocks
from ngramkit.text.tokenizers import EXACT


@dataclass(frozen=True)
class TextWithOptions:
    text: "Text"
    reading: Reading


@dataclass(frozen=True)
class KeptText:
    """A text that was read into memory, and can be read again."""

    name: str
    blocks: list[Block]


Text = (
    PathLike
    | IO[str]
    | IO[bytes]
    | Iterable[os.PathLike[str] | IO[bytes]]
    | Iterable[Sentence]
    | KeptText
    | TextWithOptions
)

_STR_HINT = "A str is taken as a path. To pass sentences, put them in a list: ['call me ishmael']."


def with_options(text: Text, encoding: str | None, field: str | None = None) -> Text:
    """Return a text whose files are read in this encoding, and as JSON Lines given a field."""
    if encoding is None and field is None:
        return text
    return TextWithOptions(text, Reading(checked_encoding(encoding), field))


def in_short_blocks(text: Text) -> Text:
    """Return a text whose files' long lines come in parts; unless they are JSON."""
    given = text if isinstance(text, TextWithOptions) else TextWithOptions(text, PLAIN_READING)
    reading = given.reading._replace(cuts_long_lines=given.reading.field is None)
    return TextWithOptions(given.text, reading)


def read_lines(text: Text) -> Iterator[str]:
    """Yield the lines of a short text, as they come."""
    for block in read_text(text, None, wait=False):
        yield from EXACT.prepare(block)[0].decode().split("\n")[:-1]


def kept_text(text: Text) -> KeptText:
    warn_if_file_names(text)
    return KeptText(describe(text), list(read_text(text, None)))


def read_text(text: Text, label: str | None, *, wait: bool = True) -> Iterator[Block]:
    """Yield the text's lines in order. Unless told to `wait`, pass on a pipe's lines at once."""
    if not isinstance(text, TextWithOptions):
        return _read(text, label, PLAIN_READING, wait)
    blocks, field = _read(text.text, label, text.reading, wait), text.reading.field
    return blocks if field is None else (read_records(block, field).text for block in blocks)


def _read(text: Text, label: str | None, reading: Reading, wait: bool) -> Iterator[Block]:
    if isinstance(text, KeptText):
        return iter(text.blocks)
    if isinstance(text, np.ndarray) and text.dtype.kind in "iu":
        text = np.atleast_2d(text)
    if isinstance(text, str):
        require_file(text, TextError, _STR_HINT)
    if isinstance(text, str) or _is_file(text):
        return _read_files([text], label, reading, wait)
    if isinstance(text, bytes) or not isinstance(text, Iterable):
        raise TextError(f"a text is a path, an open file or sentences, not {type(text).__name__}.")

    items: Iterator[Any] = iter(text)
    first = list(islice(items, 1))
    if first and _is_file(first[0]):
        blocks = _read_files([*first, *items], label, reading, wait)
        return coalesced(blocks) if wait else blocks
    return sentence_blocks(text if isinstance(text, list | tuple) else chain(first, items))


def describe(text: Text) -> str:
    """Name a text for a message."""
    if isinstance(text, KeptText):
        return text.name
    if isinstance(text, TextWithOptions):
        return describe(text.text)
    only = text[0] if isinstance(text, list) and len(text) == 1 else None
    if _is_file(only):
        return describe(cast(Text, only))
    if isinstance(text, str | os.PathLike):
        return quoted(text)
    return _name(text) if isinstance(text, io.IOBase) else "the text"


def warn_if_file_names(text: Text) -> None:
    """Catch `train(["a.txt", "b.txt"])`, which learns from the names and not from the files."""
    if not (isinstance(text, list | tuple) and text):
        return
    if all(isinstance(item, str) and os.path.isfile(item) for item in text):
        warn(
            f"{quoted(text[0])} names a file, but a list of str is read as sentences. "
            "To read the files, pass pathlib.Path objects."
        )


def _is_file(item: object) -> bool:
    """Temporary files are open files, though not `IOBase`."""
    return isinstance(item, os.PathLike | io.IOBase) or hasattr(item, "readinto")


def _read_files(
    files: list[Any], label: str | None, reading: Reading, wait: bool
) -> Iterator[Block]:
    for file in files:  # all of them now, and not hours into the job
        if isinstance(file, str | os.PathLike):
            require_file(file, TextError)
        elif not _is_file(file):
            raise TextError(f"a list of files cannot also hold {repr(file)[:80]}.")
    for file in files:
        if isinstance(file, io.TextIOBase):
            yield from _read_decoded(file)
        elif not isinstance(file, str | os.PathLike):
            yield from _read_bytes(Input(file, _name(file), TextError), label, reading, wait)
        else:
            with open_input(file, TextError) as source:
                yield from _read_bytes(source, label, reading, wait)


def _read_bytes(source: Input, label: str | None, reading: Reading, wait: bool) -> Iterator[Block]:
    head = source.peek(HEAD_BYTES, wait=wait)
    _refuse_other_content(head, source.name)
    is_wide = (
        head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or head.count(0) > len(head) / 3
    )
    if is_wide and reading.encoding is None:
        raise TextError(
            f"{source.name}, line 1 is not UTF-8: it looks like UTF-16. {ENCODING_HINT}"
        )
    return file_blocks(source, label, reading, wait=wait)


def _read_decoded(file: io.TextIOBase) -> Iterator[Block]:
    try:
        for block in sentence_blocks(file, _name(file)):
            if block.first_line == 1:
                _refuse_other_content(block.data[:HEAD_BYTES], block.source)
            yield block
    except UnicodeDecodeError as cause:
        message = f"{_name(file)} is not {cause.encoding} text. Open it with its own encoding."
        raise TextError(message) from cause


def _refuse_other_content(head: bytes, name: str) -> None:
    if kind := model_kind(head):
        raise TextError(f"{name} is {kind.value}, not text. Check the order of the arguments.")
    if head.startswith(b"PK\x03\x04") or (head[257:262] == b"ustar" and 0 in head[:257]):
        raise TextError(f"{name} is a zip or tar archive, not text. Unpack it first.")


def _name(file: io.IOBase) -> str:
    name = getattr(file, "name", None)
    if name == "<stdin>":
        return "standard input"
    return quoted(name) if isinstance(name, str) and name else "the open file"
