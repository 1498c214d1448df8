"""Model files. A file's content picks its reader, and its name picks its writer."""

import contextlib
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ngramkit.errors import ModelFileError, OptionError, quoted, require_whole, warn
from ngramkit.formats import native
from ngramkit.formats.arpa_meaning import mark_of, plain_listings, require_plain_form
from ngramkit.formats.arpa_reader import ArpaFile, read_arpa
from ngramkit.formats.arpa_writer import write_arpa
from ngramkit.formats.kenlm.header import TRIE, read_header
from ngramkit.formats.kenlm.probing_file import ProbingFile, open_probing
from ngramkit.limits import FEWEST_BITS, MOST_BITS
from ngramkit.signatures import HEAD_BYTES, ModelKind, model_kind
from ngramkit.system.inputs import PathLike, open_input
from ngramkit.system.outputs import output_stream, split_compression
from ngramkit.system.paging import streaming
from ngramkit.tables.tables import Tables
from ngramkit.text.tokenizers import EXACT, Tokenizer

ARPA_SUFFIX = ".arpa"
KENLM_SUFFIXES = (".bin", ".binary")


def read(
    path: PathLike,
    verify: bool,
    threads: int,
    encoding: str | None = None,
    checker: Tokenizer = EXACT,
) -> Tables | ProbingFile:
    """`encoding` is that of an ARPA file, and `checker` decides whether it must be UTF-8."""
    with open_input(path, ModelFileError) as source:
        head = source.peek(HEAD_BYTES)
        kind = model_kind(head)
        if kind is ModelKind.NATIVE:
            return native.read(source, verify, Path(path), threads)
        if kind is ModelKind.ARPA:
            return read_arpa(ArpaFile(source, encoding, checker), threads)
        if kind is ModelKind.KENLM:
            data = source.contents()
            header = read_header(data, source.name)
            if header.kind < TRIE:
                return open_probing(data, header, source.name)
            from ngramkit.formats.kenlm.trie_reader import read_trie  # here, to start quickly

            return read_trie(data, header, source.name, threads)
        if len(head) < len(native.MAGIC):
            raise ModelFileError(f"{source.name} is empty or cut short.")
        raise ModelFileError(
            f"{source.name} is not a model, or its start is damaged: it has no signature of "
            "ngramkit's or KenLM's, and no \\data\\ header near its start. If it is a text, check "
            "the order of the arguments."
        )


def check_bits(path: Path, bits: int | None) -> None:
    if bits is not None:
        require_whole("bits", bits, FEWEST_BITS, MOST_BITS)
        if split_compression(path)[0] in (ARPA_SUFFIX, *KENLM_SUFFIXES):
            raise OptionError(f"only our format has --bits. Name {quoted(path)} with .ngk.")


def write(tables: Tables, path: Path, threads: int, bits: int | None = None) -> None:
    suffix = split_compression(path)[0]
    check_bits(path, bits)
    if bits is not None:
        from ngramkit.tables.packing import pack  # here, to start quickly

        tables = pack(tables, int(bits), threads)
    with output_stream(path) as stream, streaming(tables.trie.cells, tables.counts):
        if suffix == ARPA_SUFFIX:
            write_arpa(tables, stream, threads)
        elif suffix in KENLM_SUFFIXES:
            _write_kenlm(tables, stream, threads)
        else:
            native.write(tables, stream, threads)
    if suffix in (ARPA_SUFFIX, *KENLM_SUFFIXES) and not tables.tokenizer.is_plain:
        rule = tables.tokenizer
        warn(
            f"{suffix} files have no place for a tokenizer. To score with this one, pass "
            f"--tokenizer {'FILE' if rule.file else rule.name}{' --lowercase' * rule.lowercase}."
        )


def _write_kenlm(tables: Tables, file: BinaryIO, threads: int) -> None:
    from ngramkit.formats.kenlm import probing_writer  # here, to start quickly

    require_plain_form(tables)
    source = partial(plain_listings, tables.trie)
    for doublings in range(20):
        try:
            with contextlib.suppress(probing_writer.TablesFullError):
                room = 1 << doublings
                return probing_writer.write_probing(
                    tables.vocabulary, tables.ngrams, source, mark_of(tables), file, threads, room
                )
        except probing_writer.DuplicateKeyError:
            break
    raise ModelFileError("this model's n-grams do not fit KenLM's hash tables. Save it as ARPA.")
