"""The `words` and `chars` tokenizers: putting spaces into UTF-8 where tokens should part."""

import unicodedata

import numpy as np

from ngramkit.system.arrays import U8
from ngramkit.system.intrinsics import load8
from ngramkit.system.jit import helper, kernel, signed, unsigned
from ngramkit.text.blocks import PADDING
from ngramkit.text.cleaning import character_at

WORD_GAP = "\u2581"  # the token for the space between words, as in SentencePiece

# Classes of character. _JOINER stays inside a word, and _POINT inside a number.
_UNSEEN, _SPACE, _LETTER, _DIGIT, _JOINER, _POINT, _SYMBOL, _MARK, _LINK = range(9)
_PAGE = 128
_CLASSES = np.zeros(0x110000, np.uint8)  # filled a page at a time, as characters turn up
_BLANK, _NEWLINE, _OPENING = b" \n<"
_PADDING_BYTES = len(PADDING)
_GAP_BYTES = np.frombuffer(f" {WORD_GAP}".encode(), np.uint8)
_UNK, _BOS, _EOS = (unsigned(int.from_bytes(w, "little")) for w in (b"<unk>", b"<s>", b"</s>"))


def cut_words(data: bytes) -> bytes:
    """Make each punctuation mark and symbol a token, but for those in `don't`, `e-mail`, `3.14`."""
    out = np.empty(2 * len(data), np.uint8)
    while (size := _cut_words(data, _CLASSES, out)) < 0:
        first = (-size - 1) // _PAGE * _PAGE
        _CLASSES[first : first + _PAGE] = [_class_of(chr(first + n)) for n in range(_PAGE)]
    return b"".join([out[:size].data, PADDING])


def cut_characters(data: bytes) -> bytes:
    """Make each character a token, with `WORD_GAP` between words."""
    out = np.empty(3 * len(data), np.uint8)
    return b"".join([out[: _cut_characters(data, out)].data, PADDING])


def _class_of(character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace():
        return _SPACE
    if character in "'\u2019-.,\u200d":
        return _POINT if character in ".," else _LINK if character == "\u200d" else _JOINER
    if category[0] == "M" or category == "Cf" or "\U0001f3fb" <= character <= "\U0001f3ff":
        return _MARK  # accents, and the parts of an emoji
    if category[0] in "PS" and character != "_":
        return _SYMBOL
    return _DIGIT if category == "Nd" else _LETTER


@helper
def _reserved_size(data: bytes, at: int) -> int:
    """Return the length of the `<unk>`, `<s>` or `</s>` that starts here, or 0."""
    if data[unsigned(at)] != _OPENING:
        return 0
    ahead = load8(data, at)
    if ahead & unsigned(0xFF_FFFF_FFFF) == _UNK:
        return 5
    return 4 if ahead & unsigned(0xFFFF_FFFF) == _EOS else 3 * (ahead & unsigned(0xFF_FFFF) == _BOS)


@helper
def _is_blank(byte: int) -> bool:
    return byte == _BLANK or 9 <= byte <= 13 or 28 <= byte <= 31


@helper
def _copy(data: bytes, at: int, size: int, out: U8, written: int) -> int:
    out[unsigned(written)] = data[unsigned(at)]
    for index in range(1, size):
        out[unsigned(written + index)] = data[unsigned(at + index)]
    return written + size


@kernel
def _cut_words(data: bytes, classes: U8, out: U8) -> int:
    """Return the size written; or -1 - c, for a character c whose class is not known yet."""
    at = written = 0
    before, is_linked = _SPACE, False
    while at < len(data) - _PADDING_BYTES:
        code, size = character_at(data, at)
        kind = signed(classes[unsigned(code)])
        if kind == _UNSEEN:
            return -1 - code
        if kind >= _JOINER:
            following = character_at(data, at + size)[0]
            after = classes[unsigned(following)]
            if after == _UNSEEN:
                return -1 - following
            in_word = _LETTER <= before <= _DIGIT and _LETTER <= after <= _DIGIT
            if (kind == _JOINER and in_word) or (kind == _POINT and before == after == _DIGIT):
                kind = _MARK
            reserved = _reserved_size(data, at)
            if reserved == 5 or (reserved and before == _SPACE and _is_blank(data[at + reserved])):
                size = reserved
        if kind < _MARK:
            out[unsigned(written)] = _BLANK
            written += (kind >= _JOINER or before >= _JOINER) and not is_linked
            before = kind
        is_linked = kind == _LINK and before == _SYMBOL
        written = _copy(data, at, size, out, written)
        at += size
    return written


@kernel
def _cut_characters(data: bytes, out: U8) -> int:
    at = written = 0
    has_word, after_blank = False, True
    while at < len(data) - _PADDING_BYTES:
        size = character_at(data, at)[1]
        if _is_blank(data[at]):
            after_blank = True
            if data[at] == _NEWLINE:
                written = _copy(data, at, size, out, written)
                has_word = False
        else:
            reserved = _reserved_size(data, at)
            is_marker = 0 < reserved < 5 and after_blank and _is_blank(data[at + reserved])
            size = reserved if is_marker or reserved == 5 else size
            for index in range(
                len(_GAP_BYTES) if after_blank and has_word and not is_marker else 0
            ):
                out[written] = _GAP_BYTES[index]
                written += 1
            out[written] = _BLANK
            written = _copy(data, at, size, out, written + 1)
            has_word, after_blank = not is_marker, False
        at += size
    return written
