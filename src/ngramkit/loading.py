"""Opening model files, and converting between their formats."""

import os
from dataclasses import replace
from pathlib import Path

from ngramkit import formats
from ngramkit.errors import ModelFileError, OptionError, quoted
from ngramkit.formats.arpa_meaning import FOREIGN
from ngramkit.formats.kenlm.probing_file import ProbingFile
from ngramkit.model import Model
from ngramkit.probing_model import ProbingModel
from ngramkit.system.inputs import PathLike
from ngramkit.system.outputs import require_writable
from ngramkit.system.threads import thread_count
from ngramkit.tables.tables import Tables
from ngramkit.text.blocks import checked_encoding
from ngramkit.text.tokenizers import UNCHECKED, Tokenizer, chosen_tokenizer


def load(
    path: PathLike,
    *,
    verify: bool = True,
    tokenizer: PathLike | None = None,
    lowercase: bool = False,
    encoding: str | None = None,
    threads: int | None = None,
) -> Model:
    """Open a model in our format, ARPA or KenLM's, compressed or not. The content decides which.

    Our format is memory-mapped; `verify=False` skips its checksum, for an instant start.
    `tokenizer` and `lowercase` replace the model's own rule, and `encoding` is an ARPA file's.
    """
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"a model is loaded from a path, not from {type(path).__name__}.")
    chosen = None if tokenizer is None else chosen_tokenizer(tokenizer, lowercase)
    contents = formats.read(path, verify, thread_count(threads), checked_encoding(encoding))
    own = (contents if isinstance(contents, Tables) else contents.traits).tokenizer
    return _model(contents, chosen or chosen_tokenizer(None, lowercase, own), path)


def load_as_kenlm(path: PathLike) -> Model:
    """Open a model that takes words as bytes; unless it is ours, and has a tokenizer of its own."""
    contents = formats.read(path, True, thread_count(None), checker=UNCHECKED)
    if isinstance(contents, ProbingFile):
        return _model(contents._replace(traits=FOREIGN), UNCHECKED, path)
    return _model(contents, UNCHECKED if contents.tokenizer.is_plain else contents.tokenizer, path)


def convert(
    source: PathLike,
    output: PathLike,
    *,
    bits: int | None = None,
    tokenizer: PathLike | None = None,
    lowercase: bool = False,
    encoding: str | None = None,
    threads: int | None = None,
) -> None:
    """Do `load(source).save(output)`, by a shorter way where there is one."""
    require_writable(Path(output))
    formats.check_bits(Path(output), bits)
    if Path(output).suffix.lower() in formats.KENLM_SUFFIXES and not (tokenizer or lowercase):
        from ngramkit.formats.kenlm.from_arpa import convert_directly  # here, to start quickly

        if convert_directly(
            Path(source), Path(output), checked_encoding(encoding), thread_count(threads)
        ):
            return
    model = load(
        source, tokenizer=tokenizer, lowercase=lowercase, encoding=encoding, threads=threads
    )
    model.save(output, threads, bits=bits)


def _model(contents: Tables | ProbingFile, tokenizer: Tokenizer, path: PathLike) -> Model:
    if isinstance(contents, Tables):
        return Model(replace(contents, tokenizer=tokenizer))
    reopening = (_reopen_probing, (os.path.realpath(path), contents.counts, tokenizer))
    return ProbingModel(contents, tokenizer, quoted(path), reopening)


def _reopen_probing(path: str, counts: tuple[int, ...], tokenizer: Tokenizer) -> Model:
    contents = formats.read(path, False, 1)
    if not isinstance(contents, ProbingFile) or contents.counts != counts:
        raise ModelFileError(f"{quoted(path)} has changed since this model was loaded from it.")
    return _model(contents, tokenizer, path)
