"""N-best lists: Moses's `id ||| text ||| features ||| score`, or JSON Lines with those keys."""

from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ngramkit.errors import TextError, quoted
from ngramkit.system.arrays import F64, I64, U8
from ngramkit.system.intrinsics import VECTOR_BYTES, lanes_equal, load8, store8, trailing_zeros
from ngramkit.system.jit import helper, kernel, unsigned
from ngramkit.text.blocks import PADDING, Block
from ngramkit.text.records import read_records

_BAR, _NEWLINE, _SPACE = b"|\n "


class Hypotheses(NamedTuple):
    texts: Block
    scores: F64
    runs: list[tuple[Any, int]]  # each id, with how many hypotheses in a row have it


def read_hypotheses(block: Block) -> Hypotheses:
    is_json = block.data[:1000].lstrip().startswith(b"{")
    texts, scores, runs = (_from_json if is_json else _from_moses)(block)
    return Hypotheses(block._replace(data=texts + PADDING, line_count=len(scores)), scores, runs)


def _from_json(block: Block) -> tuple[bytes, F64, list[tuple[Any, int]]]:
    lines, objects, _, _ = read_records(block, "text")
    for line, record in zip(lines, objects, strict=True):
        score: Any = record.get("score")
        if "id" not in record or type(score) not in (int, float) or not abs(score) < 1e300:
            place = block.place(block.data.split(b"\n").index(line))
            raise TextError(f"{place} needs an id, and a finite number as its score.")
    texts = "".join(record["text"].replace("\n", " ") + "\n" for record in objects)
    scores = np.array(list(map(itemgetter("score"), objects)), np.float64)
    runs = [(name, len(list(run))) for name, run in groupby(map(itemgetter("id"), objects))]
    return texts.encode(errors="replace"), scores, runs


def _from_moses(block: Block) -> tuple[bytes, F64, list[tuple[Any, int]]]:
    rows = np.empty((block.line_count, 6), np.int64)
    rows = rows[: _find_fields(block.data, rows)]
    ids, texts, scores = (_column(block.data, rows, field) for field in (0, 1, 3))
    numbers = scores.split(b"\n")[:-1]
    try:
        values = np.fromiter(map(float, numbers), np.float64, len(numbers))
    except ValueError:
        values = np.array(list(map(_number, numbers)))
    if not np.isfinite(values).all():
        start = rows[np.isfinite(values).argmin(), 0] + 3
        place = block.place(block.data.count(_NEWLINE, 0, start))
        raise TextError(
            f"{place} is not `id ||| text ||| features ||| score`, with a finite score: "
            f"{quoted(block.data[start:].splitlines()[0], 60)}"
        )
    runs = groupby(ids.split(b"\n")[:-1])
    return texts, values, [(n.strip().decode(errors="replace"), len(list(run))) for n, run in runs]


def _number(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _column(data: bytes, rows: I64, field: int) -> bytes:
    """Return one field of every line, each with a newline."""
    out = np.empty(len(data) + len(rows), np.uint8)
    return out[: _copy_field(data, rows, field, out)].tobytes()


@helper
def _is_blank(data: bytes, start: int, end: int) -> bool:
    while start < end and data[start] <= _SPACE:
        start += 1
    return start == end


@kernel
def _find_fields(data: bytes, rows: I64) -> int:
    """Give each line that is not blank a row: field k lies from 3 past cell k up to cell k + 1."""
    count = start = found = passed = 0
    for first in range(0, len(data) - VECTOR_BYTES, VECTOR_BYTES):
        lanes = lanes_equal(data, first, _BAR) | lanes_equal(data, first, _NEWLINE)
        while lanes:
            at = first + trailing_zeros(lanes)
            lanes &= lanes - unsigned(1)
            if data[at] == _NEWLINE:
                rows[count, 0] = start - 3
                for cell in range(found + 1, 6):
                    rows[count, cell] = at
                count += not _is_blank(data, start, at)
                start, found = at + 1, 0
            elif at >= passed and found < 4 and data[at + 1] == data[at + 2] == _BAR:
                found, passed = found + 1, at + 3
                rows[min(count, len(rows) - 1), found] = at
    return count


@kernel
def _copy_field(data: bytes, rows: I64, field: int, out: U8) -> int:
    size = 0
    for row in rows:
        start = row[field] + 3
        length = max(row[field + 1] - start, 0)
        for done in range(0, length, 8):
            store8(out, size + done, load8(data, start + done))
        out[size + length] = _NEWLINE
        size += length + 1
    return size
