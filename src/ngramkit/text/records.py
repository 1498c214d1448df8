"""JSON Lines: one object a line, with its text in a named field."""

import json
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from typing import Any, NamedTuple

from ngramkit.errors import TextError, quoted
from ngramkit.text.blocks import ENCODING_HINT, PADDING, Block, count_byte


class Records(NamedTuple):
    lines: list[bytes]  # as they were written
    objects: list[dict[str, Any]]
    text: Block  # the lines of all their texts
    line_counts: list[int]  # of each text


def read_records(
    block: Block, field: str, on_bad: Callable[[TextError], None] | None = None
) -> Records:
    """Parse a block's records. Blank lines are passed over; bad ones too, given `on_bad`."""
    lines = block.data.split(b"\n")[:-1]
    objects = _parse_together(lines, field)
    indices = list(range(len(lines)))
    if objects is None:
        parsed = {}
        for index, line in enumerate(lines):
            try:
                if line.strip():
                    parsed[index] = _parse(line, field)
            except ValueError as fault:
                error = TextError(f"{block.place(index)} {fault}")
                if on_bad is None:
                    raise error from None
                on_bad(error)
        indices, objects = list(parsed), list(parsed.values())
        lines = [lines[index] for index in indices]

    texts = [record[field].encode(errors="replace") for record in objects]  # JSON has half pairs
    data = b"\n".join([*texts, b""])
    line_counts = [1] * len(texts)
    if count_byte(data, "\n") > len(texts):
        line_counts = [text.count(b"\n") + 1 for text in texts]

    def place(line_index: int) -> str:
        record = bisect_right(list(accumulate(line_counts)), line_index)
        return block.place(indices[record])

    text = Block(data + PADDING, block.source, block.first_line, sum(line_counts), places=place)
    return Records(lines, objects, text, line_counts)


def _parse_together(lines: list[bytes], field: str) -> list[Any] | None:
    """One call of the parser is far quicker than one per line. Return None if any line is odd."""
    joined = b",\n".join(lines)
    if joined.count(b"},\n{") != len(lines) - 1:
        return None
    try:
        objects = json.loads(f"[{joined.decode()}]")
        kinds = {type(record[field]) for record in objects}
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return objects if len(objects) == len(lines) and kinds == {str} else None


def _parse(line: bytes, field: str) -> Any:
    try:
        record = json.loads(line.decode())
    except UnicodeDecodeError:
        raise ValueError(f"is not UTF-8. {ENCODING_HINT}") from None
    except (ValueError, RecursionError) as cause:
        raise ValueError(
            f"is not JSON ({getattr(cause, 'msg', cause)}): {quoted(line, 60)}"
        ) from None
    if not isinstance(record, dict):
        raise ValueError(f"is not a JSON object: {quoted(line, 60)}")
    if not isinstance(record.get(field), str):
        raise ValueError(
            f"has no text in the field {quoted(field)}. Rename one of its fields "
            f"({quoted(', '.join(record))}), or give --field where the command has it."
        )
    return record
