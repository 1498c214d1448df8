"""Our own format: a header, then the arrays as they lie in memory. docs/formats.md specifies it."""

import contextlib
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from zlib_ng.zlib_ng import crc32, crc32_combine

from ngramkit.errors import ModelFileError
from ngramkit.limits import MAX_ORDER, MAX_SLOTS_PER_ORDER, MAX_WORDS, MOST_BITS
from ngramkit.signatures import NATIVE_MAGIC as MAGIC
from ngramkit.system.arrays import U8, U32
from ngramkit.system.inputs import Input
from ngramkit.system.outputs import release_written
from ngramkit.system.progress import progress
from ngramkit.system.threads import run_all, slices
from ngramkit.tables import layout, packed
from ngramkit.tables.packed import PackedTrie
from ngramkit.tables.tables import Tables
from ngramkit.text.collecting import WordCollector
from ngramkit.text.markers import RESERVED_WORDS
from ngramkit.text.tokenizers import NAMES, Tokenizer
from ngramkit.text.vocabulary import Vocabulary
from ngramkit.text.word_table import BUCKET_CELLS, TEXT_PADDING, WordTable

__all__ = ["MAGIC", "VERSION", "pieces", "read", "write"]

VERSION = 1

_PREAMBLE = struct.Struct("<8sIIII")  # magic, version, header length, header CRC, body CRC
_ALIGNMENT = 64
_PIECE_BYTES = 1 << 23  # small enough for Ctrl-C to be heard between two
_REMEDY = "Copy or train it again."


def pieces(tables: Tables, threads: int = 1) -> list[Any]:
    """Return the file as a list of buffers, which share the model's memory."""
    slots, text, offsets = tables.vocabulary.table
    words: list[Any] = [slots, offsets, text]
    packing = packed.shapes_of(tables.trie) if isinstance(tables.trie, PackedTrie) else []
    if packing:  # the word table would be a sixth of the file, and is quick to make again
        words[:2] = slots[:0], offsets.astype(np.uint32)
    header = json.dumps(
        {
            "boundaries": tables.boundaries,
            "count_bytes": 0 if tables.counts is None else tables.counts.itemsize,
            "has_floor": len(tables.trie.floor) > 0,
            "is_probability": tables.is_probability,
            "lowercase": tables.tokenizer.lowercase,
            "ngrams": tables.ngrams,
            "packing": packing,
            "slots": tables.trie.levels[:, 1].tolist(),
            "tokenizer": tables.tokenizer.name,
            "tokenizer_bytes": len(tables.tokenizer.file),
            "training": tables.training,
            "unseen_backoff": tables.trie.unseen_backoff,
            "word_bytes": len(text),
            "word_buckets": len(words[0]) // BUCKET_CELLS,
        },
        sort_keys=True,
    ).encode()
    header += b" " * _padding(_PREAMBLE.size + len(header))
    body: list[Any] = []
    counts = np.empty(0, np.uint32) if tables.counts is None else tables.counts
    for array in (
        *words,
        tables.trie.cells,
        tables.trie.floor,
        counts,
        np.frombuffer(tables.tokenizer.file, np.uint8),
    ):
        body += [*_in_pieces(array.view(np.uint8)), bytes(_padding(array.nbytes))]
    checksum = _checksum(body, threads)
    return [_PREAMBLE.pack(MAGIC, VERSION, len(header), crc32(header), checksum), header, *body]


def write(tables: Tables, file: BinaryIO, threads: int) -> None:
    buffers = pieces(tables, threads)
    with progress("saving", sum(map(len, buffers)), "B") as advance:
        for piece in buffers:
            file.write(memoryview(piece))
            release_written(file)
            advance(len(piece))


def read(source: Input, verify: bool, path: Path | None = None, threads: int = 1) -> Tables:
    """Map the file at `path`; or read it, if it is compressed or comes through a pipe.

    Every array's size is checked here. What the arrays hold is left to the checksum, and to the
    kernels, which keep each index that they read within those sizes.
    """
    mapped = path is not None and source.size is not None
    data = source.contents()
    try:
        header, body, checksum = _split(data)
        levels, arrays = _arrays(header, body)
        if verify and _checksum(list(_in_pieces(body)), threads) != checksum:
            raise ModelFileError(f"is damaged: its checksum does not match. {_REMEDY}")
        slots, offsets, text, cells, floor, counts, file = arrays
        words = (
            _rebuilt(text, offsets)
            if header["packing"]
            else Vocabulary(WordTable(slots, text, offsets))
        )
    except ModelFileError as fault:
        raise ModelFileError(f"{source.name} {fault}") from None
    over = packed.trie_over if header["packing"] else layout.finished
    return Tables(
        words,
        over(cells, levels, floor, header["unseen_backoff"]),
        tuple(header["ngrams"]),
        Tokenizer(header["tokenizer"], header["lowercase"], file.tobytes()),
        header["training"],
        header["boundaries"],
        header["is_probability"],
        counts if header["count_bytes"] else None,
        (str(path.resolve()), checksum) if path and mapped else None,
    )


def _rebuilt(text: U8, offsets: U32) -> Vocabulary:
    collector = WordCollector()
    collector.add(
        *Vocabulary(WordTable(np.empty(0, np.uint64), text, offsets.astype(np.int64))).spans()
    )
    if len(collector) != len(offsets) - 1:
        raise ModelFileError(f"is damaged: its words make no sense. {_REMEDY}")
    return collector.finish()[0]


def _padding(size: int) -> int:
    return -size % _ALIGNMENT


def _in_pieces(data: U8) -> Iterator[U8]:
    return (data[part] for part in slices(len(data), _PIECE_BYTES))


def _checksum(body: list[Any], threads: int) -> int:
    checksum = 0
    for piece, own in zip(body, run_all(crc32, body, threads, "checking"), strict=True):
        checksum = crc32_combine(checksum, own, len(piece))
    return checksum


def _split(data: U8) -> tuple[dict[str, Any], U8, int]:
    """Return the checked header, the body and the checksum that the body should have."""
    if len(data) < _PREAMBLE.size:
        raise ModelFileError(f"is cut short. {_REMEDY}")
    _, version, length, header_checksum, checksum = _PREAMBLE.unpack_from(data.data)
    if version > VERSION:
        raise ModelFileError(
            f"is in format version {version}, newer than the {VERSION} that this release reads. "
            "Upgrade ngramkit."
        )
    end = _PREAMBLE.size + length
    if end > len(data):
        raise ModelFileError(f"is cut short or damaged: it ends inside its header. {_REMEDY}")
    text = data[_PREAMBLE.size : end].data
    header = None
    if version and not _padding(end) and crc32(text) == header_checksum:
        with contextlib.suppress(ValueError, RecursionError):
            header = json.loads(bytes(text))
    if not (isinstance(header, dict) and _is_sound(header)):
        raise ModelFileError(f"is damaged: its header makes no sense. {_REMEDY}")
    if header["tokenizer"] not in NAMES:
        raise ModelFileError(f"needs the tokenizer {header['tokenizer']!r}. Upgrade ngramkit.")
    return header, data[end:], checksum


def _is_sound(header: dict[str, Any]) -> bool:
    match header:
        case {
            "boundaries": bool(),
            "count_bytes": 0 | 4 | 8,
            "has_floor": bool(),
            "is_probability": bool(),
            "lowercase": bool(),
            "ngrams": [*ngrams],
            "packing": [*packing],
            "slots": [int(words), *_] as slots,
            "tokenizer": str(),
            "tokenizer_bytes": int(tokenizer_bytes),
            "training": dict(),
            "unseen_backoff": float(),
            "word_bytes": int(word_bytes),
            "word_buckets": int(word_buckets),
        }:
            return (
                len(ngrams) == len(slots) <= MAX_ORDER
                and all(type(n) is int and 0 <= n <= MAX_SLOTS_PER_ORDER for n in ngrams + slots)
                and all(count <= room for count, room in zip(ngrams, slots, strict=True))
                and len(RESERVED_WORDS) <= words <= MAX_WORDS
                and (not packing) <= word_buckets <= MAX_WORDS
                and len(packing) in (0, len(slots))
                and all(map(_is_sound_shape, packing))
                and tokenizer_bytes >= 0
                and word_bytes >= TEXT_PADDING
            )
    return False


def _is_sound_shape(shape: Any) -> bool:
    match shape:
        case [int(probs), int(backoffs), int(offset_bits), int(block_bits), int(exceptions)]:
            return (
                all(0 < size <= 1 << MOST_BITS for size in (probs, backoffs))
                and all(0 <= bits < 32 for bits in (offset_bits, block_bits))
                and 0 <= exceptions <= MAX_SLOTS_PER_ORDER
            )
    return False


def _arrays(header: dict[str, Any], body: U8) -> tuple[Any, list[Any]]:
    """Return the trie's levels and a view of each array."""
    slots, packing = header["slots"], list(map(packed.Shape._make, header["packing"]))
    levels, cell_count = (
        packed.plan_levels(slots, packing) if packing else layout.plan_levels(slots)
    )
    count_bytes = header["count_bytes"]
    shapes: list[tuple[np.dtype[Any], int]] = [
        (np.dtype("<u8"), BUCKET_CELLS * header["word_buckets"]),
        (np.dtype("<u4" if packing else "<i8"), header["slots"][0] + 1),
        (np.dtype("u1"), header["word_bytes"]),
        (np.dtype("<u4"), cell_count),
        (np.dtype("<f4"), header["slots"][0] * header["has_floor"]),
        (np.dtype("<u8" if count_bytes == 8 else "<u4"), sum(header["slots"]) * bool(count_bytes)),
        (np.dtype("u1"), header["tokenizer_bytes"]),
    ]
    sizes = [dtype.itemsize * count for dtype, count in shapes]
    excess = len(body) - sum(size + _padding(size) for size in sizes)
    if excess < 0:
        raise ModelFileError(f"is cut short: {-excess:,} bytes are missing. {_REMEDY}")
    if excess > 0:
        raise ModelFileError(f"is damaged: it has {excess:,} bytes too many. {_REMEDY}")
    arrays = []
    for (dtype, _), size in zip(shapes, sizes, strict=True):
        arrays.append(body[:size].view(dtype))
        body = body[size + _padding(size) :]
    return levels, arrays
