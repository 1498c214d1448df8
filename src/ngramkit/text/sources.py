"""Turning a text argument (paths, an open file or sentences) into blocks."""

import codecs
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import IO, Any, cast

from ngramkit.errors import TextError, quoted, warn
from ngramkit.limits import MAX_LINE_BYTES
from ngramkit.signatures import HEAD_BYTES, model_kind
from ngramkit.system.inputs import Input, PathLike, open_input, require_file
from ngramkit.text.blocks import (
    BLOCK_BYTES,
    PADDING,
    TOKEN_END,
    TOKEN_LINE_END,
    Block,
    count_byte,
    file_blocks,
)


@dataclass(frozen=True)
class KeptText:
    """A text that was read into memory, and can be read again."""

    name: str
    blocks: list[Block]


Sentence = str | Sequence[str]
Text = (
    PathLike
    | IO[str]
    | IO[bytes]
    | Iterable[os.PathLike[str] | IO[bytes]]
    | Iterable[Sentence]
    | KeptText
)

_FILE_TYPES = (os.PathLike, io.IOBase)
_FIRST_BATCH_SENTENCES = 256
_STR_HINT = "A str is taken as a path. To pass sentences, put them in a list: ['call me ishmael']."


def kept_text(text: Text) -> KeptText:
    warn_if_file_names(text)
    return KeptText(describe(text), list(read_text(text, None)))


def read_text(text: Text, label: str | None, *, wait: bool = True) -> Iterator[Block]:
    """Yield the text's lines in order. Unless told to `wait`, pass on a pipe's lines at once."""
    if isinstance(text, KeptText):
        return iter(text.blocks)
    if isinstance(text, str):
        require_file(text, TextError, _STR_HINT)
    if isinstance(text, (str, *_FILE_TYPES)):
        return _read_files([text], label, wait)
    if isinstance(text, bytes) or not isinstance(text, Iterable):
        raise TextError(f"a text is a path, an open file or sentences, not {type(text).__name__}.")

    items: Iterator[Any] = iter(text)
    first = list(islice(items, 1))
    if first and isinstance(first[0], _FILE_TYPES):
        return _read_files([*first, *items], label, wait)
    return _sentence_blocks(chain(first, items), "")


def describe(text: Text) -> str:
    """Name a text for a message."""
    if isinstance(text, KeptText):
        return text.name
    only = text[0] if isinstance(text, list) and len(text) == 1 else None
    if isinstance(only, _FILE_TYPES):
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


def sentence_block(sentences: Sequence[Any], source: str = "", first_line: int = 1) -> Block:
    """Join sentences that are all `str`, or all sequences of tokens, into one block."""
    presplit = not isinstance(sentences[0], str)
    block = Block(b"", source, first_line, len(sentences), presplit)
    try:
        data = _join_tokens(sentences) if presplit else _join_lines(sentences)
    except (TypeError, ValueError) as cause:
        if len(sentences) > 1:  # find the one at fault
            for index, sentence in enumerate(sentences):
                sentence_block([sentence], source, first_line + index)
        raise TextError(
            f"{block.place(0)}, {repr(sentences[0])[:80]}, is not a str or a sequence of str "
            f"tokens that can be read ({cause})."
        ) from cause
    if len(data) > MAX_LINE_BYTES:
        raise TextError(f"{block.place(0)} starts more than {MAX_LINE_BYTES:,} bytes of text.")
    return Block(data + PADDING, source, first_line, len(sentences), presplit)


def _join_lines(sentences: Sequence[str]) -> bytes:
    data = b"\n".join([*map(str.encode, sentences), b""])
    if count_byte(data, "\n") == len(sentences):
        return data
    return "".join([sentence.replace("\n", " ") + "\n" for sentence in sentences]).encode()


def _join_tokens(sentences: Sequence[Sequence[str]]) -> bytes:
    data = TOKEN_LINE_END.join([*map(TOKEN_END.join, sentences), ""]).encode()
    lengths = list(map(len, sentences))
    separators = sum(lengths) + lengths.count(0)
    if count_byte(data, TOKEN_END) + count_byte(data, TOKEN_LINE_END) != separators:
        raise ValueError("a token holds the control character U+001E or U+001F")
    if not all(map(all, sentences)):
        raise ValueError("a token is empty")
    return data


def _sentence_blocks(sentences: Iterator[Any], source: str) -> Iterator[Block]:
    """Blocks start small, so that a modest batch is shared among threads too, and then grow."""
    line = 1
    count = _FIRST_BATCH_SENTENCES
    bytes_so_far = 0
    while batch := list(islice(sentences, count)):
        size = 0
        for run in _runs_of_one_kind(batch):
            block = sentence_block(run, source, line)
            line += block.line_count
            size += len(block.data)
            yield block
        bytes_so_far += size
        wanted = min(max(bytes_so_far // 8, BLOCK_BYTES // 8), BLOCK_BYTES)
        count = max(1, min(16 * count, count * wanted // size))


def _runs_of_one_kind(batch: list[Any]) -> list[list[Any]]:
    if len(set(map(type, batch))) == 1:
        return [batch]
    return [list(run) for _, run in groupby(batch, lambda sentence: isinstance(sentence, str))]


def _read_files(files: list[Any], label: str | None, wait: bool) -> Iterator[Block]:
    for file in files:  # all of them now, and not hours into the job
        if isinstance(file, str | os.PathLike):
            require_file(file, TextError)
        elif not isinstance(file, io.IOBase):
            raise TextError(f"a list of files cannot also hold {repr(file)[:80]}.")
    for file in files:
        if isinstance(file, io.TextIOBase):
            yield from _read_decoded(file)
        elif isinstance(file, io.IOBase):
            yield from _read_bytes(Input(cast(Any, file), _name(file), TextError), label, wait)
        else:
            with open_input(file, TextError) as source:
                yield from _read_bytes(source, label, wait)


def _read_bytes(source: Input, label: str | None, wait: bool) -> Iterator[Block]:
    _refuse_other_content(source.peek(HEAD_BYTES, wait=wait), source.name)
    return file_blocks(source, label, wait=wait)


def _read_decoded(file: io.TextIOBase) -> Iterator[Block]:
    try:
        for block in _sentence_blocks(iter(file), _name(file)):
            if block.first_line == 1:
                _refuse_other_content(block.data[:HEAD_BYTES], block.source)
            yield block
    except UnicodeDecodeError as cause:
        message = f"{_name(file)} is not {cause.encoding} text. Open it with its own encoding."
        raise TextError(message) from cause


def _refuse_other_content(head: bytes, name: str) -> None:
    if kind := model_kind(head):
        raise TextError(f"{name} is {kind.value}, not text. Check the order of the arguments.")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or head.count(0) > len(head) / 3:
        raise TextError(f"{name}, line 1 is not UTF-8: it looks like UTF-16. Save it as UTF-8.")
    if head[257:262] == b"ustar" and 0 in head[:257]:
        raise TextError(f"{name} is a tar archive, not text. Unpack it first.")


def _name(file: io.IOBase) -> str:
    name = getattr(file, "name", None)
    if name == "<stdin>":
        return "standard input"
    return quoted(name) if isinstance(name, str) and name else "the open file"
