"""Telling kinds of model file apart, and from text, by their first bytes."""

import codecs
import enum
import re

HEAD_BYTES = 1 << 16  # ARPA files may open with a long comment
NATIVE_MAGIC = b"\x89NGK\r\n\x1a\n"  # as in PNG: a copy in text mode spoils it

_KENLM_MAGIC = b"mmap lm http://kheafield.com/code"
_ARPA_START = re.compile(
    rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])[ \t]*\\data\\[ \t]*[\r\n]\s*ngram\s+1\s*="
)


class ModelKind(enum.Enum):
    NATIVE = "an ngramkit model"
    ARPA = "an ARPA model"
    KENLM = "a KenLM binary model"


def model_kind(head: bytes) -> ModelKind | None:
    """Return the kind of model that starts with these bytes, if any does."""
    if head.startswith(NATIVE_MAGIC):
        return ModelKind.NATIVE
    if head.startswith(_KENLM_MAGIC):
        return ModelKind.KENLM
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head = head.decode("utf-16", "ignore").encode()
    return ModelKind.ARPA if b"\\data\\" in head and _ARPA_START.search(head) else None
