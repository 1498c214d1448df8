"""What all KenLM binaries share: a header at the start, and the words at the end."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.limits import MAX_ORDER, MAX_SLOTS_PER_ORDER, MAX_VOCABULARY_BYTES, MAX_WORDS
from ngramkit.system.arrays import U8, U32
from ngramkit.text.blocks import PADDING

PROBING, REST_PROBING, TRIE, QUANTISED_TRIE, ARRAY_TRIE, QUANTISED_ARRAY_TRIE = range(6)

# After the name come known numbers, which show a machine of another byte order or word size.
_START = struct.pack(
    "<56s3f3IQ",
    b"mmap lm http://kheafield.com/code format version 5\n",
    0,
    1,
    -0.5,
    1,
    2**32 - 1,
    0,
    1,
)
_FIELDS = struct.Struct("<B3xfI?3xI")  # order, multiplier, kind, has words, version of the kind


class Header(NamedTuple):
    kind: int
    multiplier: float  # of a hash table's entries, to give its slots
    has_words: bool
    counts: Sequence[int]

    @property
    def size(self) -> int:
        return len(self.packed())

    def packed(self) -> bytes:
        order = len(self.counts)
        fields = _FIELDS.pack(order, self.multiplier, self.kind, self.has_words, self.kind >= TRIE)
        data = _START + fields + struct.pack(f"<{order}Q", *self.counts)
        return data + bytes(-len(data) % 8)


def damaged(name: str, fault: str = "is cut short or damaged") -> ModelFileError:
    return ModelFileError(f"{name} is a KenLM binary that {fault}. Copy or build it again.")


def read_header(data: U8, name: str) -> Header:
    head = data[: len(_START) + _FIELDS.size + 8 * 256].tobytes()
    if not head.startswith(_START[: len(head)]):
        unfinished = b"incomplete" in head[: len(_START)]
        raise damaged(name, "was not finished" if unfinished else "is not of format version 5")
    try:
        order, multiplier, kind, has_words, version = _FIELDS.unpack_from(head, len(_START))
        counts = struct.unpack_from(f"<{order}Q", head, len(_START) + _FIELDS.size)
    except struct.error:
        raise damaged(name) from None
    is_sound = (
        2 <= order <= MAX_ORDER and kind <= QUANTISED_ARRAY_TRIE and version == (kind >= TRIE)
    )
    is_sound = is_sound and 0 < counts[0] <= MAX_WORDS and max(counts) <= MAX_SLOTS_PER_ORDER
    if not is_sound or not 1 <= multiplier < 1e6:
        raise damaged(name, "has a header that makes no sense")
    return Header(kind, multiplier, has_words, counts)


def read_words(tail: U8, count: int, name: str) -> tuple[bytes, U32, U32]:
    """Return the words as a padded text, with where each starts and ends. A NUL follows each."""
    ends = np.flatnonzero(tail[:MAX_VOCABULARY_BYTES] == 0).astype(np.uint32)
    if len(ends) != count or tail[:6].tobytes() != b"<unk>\0" or ends[-1] + 1 != len(tail):
        raise damaged(name)
    return tail.tobytes() + PADDING, np.insert(ends[:-1] + 1, 0, 0), ends
