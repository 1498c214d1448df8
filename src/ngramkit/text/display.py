"""Showing users' words so that no terminal obeys them, and no spreadsheet computes them."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_FORMULA = re.compile("'*[-=+@].")
# As one word, a number or a run of punctuation is harmless too.
_FORMULA_WORD = re.compile(rb"['=+@-](?<!\S.)(?:(?<!')|'*[=+@-])(?![\d.,]+\s)(?=\S*[^\s=+@.,-])")
_OPENS_WITH_QUOTE = re.compile(rb'"(?<!\S.)\S*')
_C1_CONTROL = re.compile(rb"\xc2([\x80-\x9f])")
_C0_CONTROLS = frozenset([*range(0x20), 0x7F])


def shown(text: str) -> str:
    """Return text with each control character spelled out, as in `\\x1b`."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def as_cell(text: str) -> str:
    """Return text that no spreadsheet computes, for a table with tabs."""
    text = "'" * bool(_FORMULA.match(text)) + shown(text)
    return '"{}"'.format(text.replace('"', '""')) if text.startswith('"') else text


def as_cells(words: bytes) -> bytes:
    """Do as `as_cell` does, to each of many words that have white space after them."""
    words = _FORMULA_WORD.sub(rb"'\g<0>", shown_in_bulk(words, keep=b"\n"))
    return _OPENS_WITH_QUOTE.sub(lambda match: b'"%s"' % match[0].replace(b'"', b'""'), words)


def shown_in_bulk(data: bytes, keep: bytes) -> bytes:
    """Do as `shown` does, to much UTF-8 with few control characters, except for those in `keep`."""
    for byte in _C0_CONTROLS.difference(keep):
        if byte in data:
            data = data.replace(bytes([byte]), b"\\x%02x" % byte)
    return _C1_CONTROL.sub(lambda match: b"\\x%02x" % match[1][0], data)


def json_for_terminal(data: bytes) -> bytes:
    """Escape the control characters that JSON allows in a string as they are."""
    return _C1_CONTROL.sub(lambda match: b"\\u%04x" % match[1][0], data)
