"""Adding a perplexity to each document of JSON Lines, and keeping those within bounds."""

import json
import math
import re
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from ngramkit.errors import OptionError, TextError, warn
from ngramkit.model import Model
from ngramkit.system.arrays import F64
from ngramkit.system.threads import map_in_order, thread_count
from ngramkit.text.blocks import Block
from ngramkit.text.diagnosis import UnknownWords
from ngramkit.text.markers import Framing
from ngramkit.text.records import Records, read_records
from ngramkit.text.sources import Text, read_text, with_options

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"(\s*:\s*)?|[\[\]{}]')


class Filtered(NamedTuple):
    """What became of a run of documents."""

    lines: bytes  # JSON Lines, of those that are kept
    kept: int
    read: int


def filter_documents(
    model: Model,
    text: Text,
    *,
    field: str = "text",
    output_field: str = "perplexity",
    min_perplexity: float | None = None,
    max_perplexity: float | None = None,
    skip_bad: bool = False,
    encoding: str | None = None,
    threads: int | None = None,
) -> Iterator[Filtered]:
    """Yield the documents within the bounds, in order, with their other fields byte for byte.

    As in CCNet, each line of a document is a sentence, blank ones too, and its perplexity is
    10 ** (-sum of scores / sum of (words + 1)). A bad record stops the job, unless `skip_bad`.
    """
    model._require_probabilities()
    low = 0 if min_perplexity is None else min_perplexity
    high = math.inf if max_perplexity is None else max_perplexity
    if not low <= high:
        raise OptionError(f"no perplexity is at least {low} and at most {high}.")
    if output_field == field:
        raise OptionError(f"the output field {field!r} would replace the text. Choose another.")
    unknown = UnknownWords()

    def filtered(block: Block) -> tuple[Filtered, list[TextError]]:
        faults: list[TextError] = []
        records = read_records(block, field, faults.append if skip_bad else None)
        perplexities = _perplexities(model, records, unknown)
        keep = (perplexities >= low) & (perplexities <= high)
        lines = _annotated(records, perplexities, keep.tolist(), output_field)
        return Filtered(b"".join(lines), len(lines), len(keep)), faults

    blocks = read_text(with_options(text, encoding), "filtering")
    for result, faults in map_in_order(filtered, blocks, thread_count(threads)):
        for fault in faults:
            warn(f"skipped: {fault}")
        yield result
    unknown.warn_if_most(model._tokenizer, model)


def _perplexities(model: Model, records: Records, unknown: UnknownWords) -> F64:
    if not records.lines:
        return np.empty(0)
    framed, _, totals = model._score_block(records.text, Framing(boundaries=model.boundaries))
    unknown.add(records.text, framed, len(totals))
    bounds = np.cumsum([0, *records.line_counts])
    tokens = np.diff(framed.starts[bounds].astype(np.int64)) - records.line_counts
    with np.errstate(over="ignore"):
        return np.asarray(10 ** (-np.add.reduceat(totals, bounds[:-1]) / np.maximum(tokens, 1)))


def _annotated(records: Records, perplexities: F64, keep: list[bool], name: str) -> list[bytes]:
    template = b"%s, " + json.dumps(name).encode().replace(b"%", b"%%") + b": %s}\n"
    numbers = (b"%.7g " * len(keep) % tuple(perplexities.tolist())).replace(b"inf", b"null").split()
    rows = compress(zip(records.lines, records.objects, numbers, strict=True), keep)
    return [
        _replaced(line, name, number) if name in record else template % (line.rstrip()[:-1], number)
        for line, record, number in rows
    ]


def _replaced(line: bytes, name: str, number: bytes) -> bytes:
    """Give a field that the record already has a new value, and change nothing else."""
    text = line.decode().rstrip()
    depth = start = 0
    for match in _STRING_OR_BRACKET.finditer(text):
        depth += (match[0] in "[{") - (match[0] in "]}")
        if depth == 1 and match[1] and json.loads(text[match.start() : match.start(1)]) == name:
            start = match.end()
    end = json.JSONDecoder().raw_decode(text, start)[1]
    return b"%s%s%s\n" % (text[:start].encode(), number, text[end:].encode())
