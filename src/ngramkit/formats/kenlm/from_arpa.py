"""From ARPA straight to KenLM's probing format, with no trie in between."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ngramkit.errors import ModelFileError
from ngramkit.formats.arpa_reader import ArpaFile
from ngramkit.formats.kenlm.probing_writer import DuplicateKeyError, TablesFullError, write_probing
from ngramkit.signatures import HEAD_BYTES, ModelKind, model_kind
from ngramkit.system.inputs import open_input
from ngramkit.system.outputs import atomic_output
from ngramkit.tables.listing import Listing
from ngramkit.text.blocks import PADDING, Block

_SHORTEST_LINE_BYTES = 4


class _UnusualError(Exception):
    pass


def convert_directly(arpa: Path, output: Path, encoding: str | None, threads: int) -> bool:
    """Return whether it worked. If not, the general way will cope, or say what is wrong."""
    if not arpa.is_file():  # a pipe could not be read a second time
        return False
    with open_input(arpa, ModelFileError) as source:
        if source.size is None or model_kind(source.peek(HEAD_BYTES)) is not ModelKind.ARPA:
            return False
        file = ArpaFile(source, encoding)
        counts = file.outline.counts
        is_plausible = sum(counts) * _SHORTEST_LINE_BYTES <= source.size
        if not (is_plausible and counts[0] == file.distinct_words == len(file.vocabulary)):
            return False
        try:
            with atomic_output(output) as stream:
                tasks = partial(_tasks, file)
                write_probing(file.vocabulary, counts, tasks, file.mark, stream, threads)
        except (_UnusualError, TablesFullError, DuplicateKeyError):
            return False
    return True


def _tasks(file: ArpaFile, order: int) -> Iterator[Callable[[], Listing]]:
    """Count lines as they are handed out, so that too many never reach a table."""
    left = file.outline.counts[order - 1]
    for block in file.blocks(order):
        end = block.data[-len(PADDING) - 8 : -len(PADDING)]
        blank = len(end) - len(end.rstrip(b"\n")) - bool(end.strip(b"\n"))  # those before a heading
        count = block.line_count - blank
        left -= count
        if left < 0:
            raise _UnusualError
        yield partial(_listing, file, order, block, count)
    if left:
        raise _UnusualError


def _listing(file: ArpaFile, order: int, block: Block, expected: int) -> Listing:
    entries, ids = file.parse(order, block)
    if len(entries.probs) != expected:
        raise _UnusualError
    return Listing(ids.reshape(-1, order), entries.probs, entries.backoffs)
