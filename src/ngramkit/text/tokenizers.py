"""Tokenizers: the rule that cuts a line into words. A model stores its own.

Kernels split on single ASCII bytes only. A tokenizer first rewrites text until that is enough.
"""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from ngramkit.errors import OptionError, TextError, quoted
from ngramkit.system.inputs import PathLike
from ngramkit.text.blocks import ENCODING_HINT, PADDING, TOKEN_END, TOKEN_LINE_END, Block
from ngramkit.text.cleaning import UNNORMAL, UPPER, learn, nfc, suspect_finder, with_words_cleaned
from ngramkit.text.cutting import WORD_GAP, cut_characters, cut_words
from ngramkit.text.sentences import Sentence, sentence_block
from ngramkit.text.splitting import SplitRule, split_rule
from ngramkit.text.subwords import HUGGING_FACE, SENTENCEPIECE, Subwords

BUILT_IN = ("whitespace", "exact", "words", "chars")
NAMES = (*BUILT_IN, SENTENCEPIECE, HUGGING_FACE)

_ASCII_SPACES = " \t\n\v\f\r"
_WIDE_SPACE = re.compile("[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]")
_PRESPLIT = split_rule(TOKEN_END + TOKEN_LINE_END, TOKEN_LINE_END)
_CUTS = {"words": cut_words, "chars": cut_characters}


class Tokenizer:
    def __init__(self, name: str, lowercase: bool = False, file: bytes = b"") -> None:
        self.name, self.lowercase, self.file = name, lowercase, file
        self._normalises = name != "exact"  # to NFC, with Unicode's other spaces made plain ones
        self.unwanted = UNNORMAL * self._normalises | UPPER * lowercase  # traits of characters
        self.is_plain = name in ("whitespace", "exact") and not lowercase  # leaves ASCII as it is
        self.cuts_at_spaces = not file  # as if the parts were lines; subwords mark a line's start
        self.separators = _ASCII_SPACES + "\x1c\x1d\x1e\x1f" * self._normalises
        self.lines = split_rule(self.separators, "\n")
        self.one_line = split_rule(self.separators, None)
        self._splits_as_python = self._normalises and not file  # a piece may be a wide space
        self._word = re.compile(f"[^{self.separators}]+")

    def __reduce__(self) -> tuple[type["Tokenizer"], tuple[str, bool, bytes]]:
        return type(self), (self.name, self.lowercase, self.file)

    def word(self, word: str) -> str:
        """Return a token that the caller has split, as the vocabulary would spell it."""
        word = word.lower() if self.lowercase else word
        return nfc(word) if self._normalises else word

    def line(self, line: str) -> str:
        """Return one line ready to be split on `separators`."""
        line = line.lower() if self.lowercase else line
        if not line.isascii() and self._has_suspect(line.encode() + PADDING):
            learn(line)
            line = self._cleaned(line.removeprefix("\ufeff") if self._normalises else line)
        if self._cut is None:
            return line
        data = line.replace("\n", " ").encode() + b"\n" + PADDING
        return self._cut(data)[: -len(PADDING)].decode()

    def prepare(self, block: Block) -> tuple[bytes, SplitRule]:
        """Return a block's checked bytes, ready to be split, and the rule to split them by."""
        data = block.data.lower() if self.lowercase else block.data
        if not data.isascii():
            if self._normalises and not block.presplit and BOM_UTF8[0] in data:
                # It opens a line wherever files were joined, or were split into a list.
                data = data.removeprefix(BOM_UTF8).replace(b"\n" + BOM_UTF8, b"\n")
            clean = self.word if block.presplit else self._cleaned
            try:
                data = with_words_cleaned(data, self.unwanted, clean)
            except UnicodeDecodeError:
                raise _not_utf8(block) from None
        if block.presplit:
            return data, _PRESPLIT
        return self._cut(data) if self._cut else data, self.lines

    def split(self, sentence: Sentence) -> list[str]:
        """Return a sentence's words."""
        if not isinstance(sentence, str):
            if sentence_block([sentence]).integers:  # which also refuses what is not a sentence
                return list(map(str, sentence))
            return [self.word(str(token)) for token in sentence]
        try:
            line = sentence if self.is_plain and sentence.isascii() else self.line(sentence)
        except UnicodeError as cause:
            raise TextError(f"{quoted(sentence, 80)} cannot be read ({cause}).") from cause
        return line.split() if self._splits_as_python else self._word.findall(line)

    def split_start(self, start: Sentence) -> list[str]:
        """Return the words of an unfinished sentence, in which a last space may be one."""
        words = self.split(start)
        is_gap = self.name == "chars" and isinstance(start, str) and start[-1:].isspace()
        return [*words, WORD_GAP] if is_gap and words[-1:] not in ([], ["<s>"]) else words

    def joined(self, tokens: str) -> str:
        """Return tokens, with spaces between, as the text that they came from."""
        if self.name == "chars":
            return tokens.replace(" ", "").replace(WORD_GAP, " ")
        return self._subwords.join(tokens.split()) if self.file else tokens

    def _cleaned(self, text: str) -> str:
        return _WIDE_SPACE.sub(" ", self.word(text)) if self._normalises else self.word(text)

    @cached_property
    def _has_suspect(self) -> Any:
        return suspect_finder(self.unwanted)

    @cached_property
    def _subwords(self) -> Subwords:
        return Subwords(self.name, self.file)

    @cached_property
    def _cut(self) -> Callable[[bytes], bytes] | None:
        return self._subwords.cut if self.file else _CUTS.get(self.name)


class Unchecked(Tokenizer):
    """`exact` as KenLM has it: words are bytes, in whatever encoding."""

    def prepare(self, block: Block) -> tuple[bytes, SplitRule]:
        return block.data, _PRESPLIT if block.presplit else self.lines


WHITESPACE, EXACT, UNCHECKED = Tokenizer("whitespace"), Tokenizer("exact"), Unchecked("exact")


def chosen_tokenizer(choice: Any, lowercase: bool, default: Tokenizer = WHITESPACE) -> Tokenizer:
    """Return the tokenizer that a name or a file stands for; with neither, the default."""
    if choice is None:
        return Tokenizer(default.name, True, default.file) if lowercase else default
    if choice in BUILT_IN:
        return Tokenizer(choice, bool(lowercase))
    if not isinstance(choice, str | os.PathLike) or not os.path.isfile(choice):
        raise OptionError(
            f"the tokenizer {quoted(str(choice))} is not a file, nor one of: {', '.join(BUILT_IN)}."
        )
    return _from_file(choice, bool(lowercase))


def _from_file(path: PathLike, lowercase: bool) -> Tokenizer:
    file = Path(path).read_bytes() or b"?"
    name = (
        HUGGING_FACE if file[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") else SENTENCEPIECE
    )
    tokenizer = Tokenizer(name, lowercase, file)
    tokenizer.line("")  # so that a bad file is refused now
    return tokenizer


def _not_utf8(block: Block) -> TextError:
    text = block.data.decode(errors="surrogateescape")
    at = next(re.finditer("[\udc80-\udcff]", text)).start()
    place = block.place(text.count("\n", 0, at))
    byte = ord(text[at]) & 0xFF
    return TextError(f"{place} is not UTF-8: it has the byte 0x{byte:02X}. {ENCODING_HINT}")
