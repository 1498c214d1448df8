"""Adding a perplexity to each document of JSON Lines, and keeping those within bounds."""

import json
import math
import os
import re
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ngramkit.errors import OptionError, TextError, warn
from ngramkit.model import Model
from ngramkit.system.arrays import F64
from ngramkit.system.columns import read
from ngramkit.system.inputs import PathLike, require_file
from ngramkit.system.jobs import Keep
from ngramkit.system.threads import map_in_order, thread_count
from ngramkit.system.workshop import open_workshop
from ngramkit.text.blocks import Block
from ngramkit.text.diagnosis import UnknownWords
from ngramkit.text.markers import Framing
from ngramkit.text.records import Records, read_records
from ngramkit.text.sources import Text, read_text, with_options

_MOST_JOBS = 1024
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"(\s*:\s*)?|[\[\]{}]')


class Filtered(NamedTuple):
    """What became of a run of documents."""

    lines: bytes  # JSON Lines, of those that are kept
    kept: int
    read: int


@dataclass
class _Filter:
    model: Model
    field: str
    output_field: str
    bounds: tuple[float, float]
    skip_bad: bool
    encoding: str | None
    threads: int

    def run(self, text: Text, unknown: UnknownWords) -> Iterator[tuple[Filtered, list[TextError]]]:
        blocks = read_text(with_options(text, self.encoding), "filtering")
        return map_in_order(partial(self._block, unknown), blocks, self.threads)

    def _block(self, unknown: UnknownWords, block: Block) -> tuple[Filtered, list[TextError]]:
        faults: list[TextError] = []
        records = read_records(block, self.field, faults.append if self.skip_bad else None)
        perplexities = _perplexities(self.model, records, unknown)
        keep = (perplexities >= self.bounds[0]) & (perplexities <= self.bounds[1])
        lines = _annotated(records, perplexities, keep.tolist(), self.output_field)
        return Filtered(b"".join(lines), len(lines), len(keep)), faults

    def file(self, path: Path, keep: Keep) -> tuple[list[Any], str | None]:
        """The task of a worker. Lines go to scratch, and warnings are returned."""
        unknown = UnknownWords()
        parts = [
            (keep(np.frombuffer(part.lines, np.uint8))[0], part.kept, part.read, faults)
            for part, faults in self.run(path, unknown)
        ]
        return parts, unknown.diagnosis(self.model._tokenizer, self.model)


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
    scratch: PathLike | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
) -> Iterator[Filtered]:
    """Yield the documents within the bounds, in order, with their other fields byte for byte.

    As in CCNet, each line of a document is a sentence, blank ones too, and its perplexity is
    10 ** (-sum of scores / sum of (words + 1)). A bad record stops the job, unless `skip_bad`.
    With a Dask `scheduler` or an `executor`, each file is a task. Results wait in `scratch`.
    """
    model._require_probabilities()
    low = 0 if min_perplexity is None else min_perplexity
    high = math.inf if max_perplexity is None else max_perplexity
    if not low <= high:
        raise OptionError(f"no perplexity is at least {low} and at most {high}.")
    if output_field == field:
        raise OptionError(f"the output field {field!r} would replace the text. Choose another.")
    is_local = scheduler is None and executor is None
    threads = thread_count(threads if is_local else threads or 1)
    job = _Filter(model, field, output_field, (low, high), skip_bad, encoding, threads)
    unknown = UnknownWords()
    results = (
        job.run(text, unknown) if is_local else _on_workers(job, text, scratch, scheduler, executor)
    )
    for result, faults in results:
        for fault in faults:
            warn(f"skipped: {fault}")
        yield result
    unknown.warn_if_most(model._tokenizer, model)


def _on_workers(
    job: _Filter,
    text: Text,
    scratch: PathLike | None,
    scheduler: str | None,
    executor: Executor | None,
) -> Iterator[tuple[Filtered, list[TextError]]]:
    paths = _paths(text)
    with open_workshop(paths, 1, None, scratch, scheduler, executor) as shop:
        shop.move_to_disk(os.urandom(8), min(len(paths), _MOST_JOBS))  # the files may have changed
        files = shop.map("filtering", job.file, paths)
        for parts, _ in files:
            for lines, kept, total, faults in parts:
                yield Filtered(read(lines).tobytes(), kept, total), faults
        for diagnosis in islice(filter(None, (diagnosis for _, diagnosis in files)), 1):
            warn(diagnosis)


def _paths(text: Any) -> list[Path]:
    files = [Path(text)] if isinstance(text, str | os.PathLike) else list(text)
    if not all(isinstance(file, os.PathLike) for file in files):
        raise OptionError("workers read files by name, so give paths: no pipe, and no sentences.")
    for file in files:
        require_file(file, TextError)
    return [Path(file).absolute() for file in files]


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
