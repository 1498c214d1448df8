"""Tokenizers: the rule that cuts a line into words. A model stores the name of its own.

Kernels split on single ASCII bytes only. A tokenizer first rewrites text until that is enough.
"""

import re
import unicodedata

import numpy as np

from ngramkit.errors import TextError
from ngramkit.text.blocks import TOKEN_END, TOKEN_LINE_END, Block
from ngramkit.text.sentences import Sentence, sentence_block
from ngramkit.text.splitting import SplitRule, split_rule

_WIDE_SPACE = re.compile("[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]")
_PRESPLIT = split_rule(TOKEN_END + TOKEN_LINE_END, TOKEN_LINE_END)


class Tokenizer:
    def __init__(self, name: str, separators: str, *, normalises: bool) -> None:
        self.name = name
        self.separators = separators
        self.normalises = normalises  # to NFC, with Unicode's other spaces made plain ones
        self.lines = split_rule(separators, "\n")
        self.one_line = split_rule(separators, None)
        self._word = re.compile(f"[^{separators}]+")

    def word(self, word: str) -> str:
        """Return a token that the caller has split, as the vocabulary would spell it."""
        return unicodedata.normalize("NFC", word) if self.normalises else word

    def line(self, line: str) -> str:
        """Return a line ready to be split on `separators`."""
        if not self.normalises:
            return line
        # A byte order mark opens a line wherever files were joined, or were split into a list.
        unmarked = line.removeprefix("\ufeff").replace("\n\ufeff", "\n")
        return _WIDE_SPACE.sub(" ", self.word(unmarked))

    def prepare(self, block: Block) -> tuple[bytes, SplitRule]:
        """Return a block's checked bytes, ready to be split, and the rule to split them by."""
        rule = _PRESPLIT if block.presplit else self.lines
        if block.data.isascii():
            return block.data, rule
        rewrite = self.word if block.presplit else self.line
        sample, is_whole = _non_ascii_text(block)
        rewritten = rewrite(sample)
        if rewritten == sample:
            return block.data, rule
        return (rewritten if is_whole else rewrite(block.data.decode())).encode(), rule

    def split(self, sentence: Sentence) -> list[str]:
        """Return a sentence's words."""
        if isinstance(sentence, str):
            return self._word.findall(sentence if sentence.isascii() else self.line(sentence))
        sentence_block([sentence])  # refuses what is not a sequence of tokens
        return list(map(self.word, sentence))


WHITESPACE = Tokenizer("whitespace", " \t\n\v\f\r\x1c\x1d\x1e\x1f", normalises=True)
EXACT = Tokenizer("exact", " \t\n\v\f\r", normalises=False)
TOKENIZERS = {tokenizer.name: tokenizer for tokenizer in (WHITESPACE, EXACT)}


def _non_ascii_text(block: Block) -> tuple[str, bool]:
    """Decode each run of non-ASCII bytes, with the byte before it, to which an accent may belong.

    That is all that can be wrong or need rewriting, and in English it is next to nothing. Where
    it is much, decode the whole block instead, and say so.
    """
    data = np.frombuffer(block.data, np.uint8)
    wanted = data >= 0x80
    try:
        if np.count_nonzero(wanted) > len(data) // 16:
            return block.data.decode(), True
        wanted[:-1] |= wanted[1:].copy()
        return data[wanted].tobytes().decode(), False
    except UnicodeDecodeError:
        raise _not_utf8(block) from None


def _not_utf8(block: Block) -> TextError:
    text = block.data.decode(errors="surrogateescape")
    at = next(re.finditer("[\udc80-\udcff]", text)).start()
    place = block.place(text.count("\n", 0, at))
    byte = ord(text[at]) & 0xFF
    return TextError(f"{place} is not UTF-8: it has the byte 0x{byte:02X}. Save it as UTF-8.")
