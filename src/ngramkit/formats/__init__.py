"""Model files. A file's content picks its reader, and its name picks its writer."""

from pathlib import Path

from ngramkit.errors import ModelFileError, OptionError, quoted
from ngramkit.formats import native
from ngramkit.formats.arpa_reader import read_arpa
from ngramkit.formats.arpa_writer import write_arpa
from ngramkit.signatures import HEAD_BYTES, ModelKind, model_kind
from ngramkit.system.inputs import PathLike, open_input
from ngramkit.system.outputs import atomic_output, compressed, require_writable, split_compression
from ngramkit.tables.tables import Tables


def read(path: PathLike, verify: bool, threads: int) -> Tables:
    with open_input(path, ModelFileError) as source:
        head = source.peek(HEAD_BYTES)
        kind = model_kind(head)
        if kind is ModelKind.NATIVE:
            return native.read(source, verify, Path(path))
        if kind is ModelKind.ARPA:
            return read_arpa(source, threads)
        if kind is ModelKind.KENLM:
            fault = f"is {kind.value}, which ngramkit cannot read. Use the ARPA it was built from."
        elif len(head) < len(native.MAGIC):
            fault = "is empty or cut short."
        else:
            fault = (
                "is not a model, or its start is damaged: it has neither ngramkit's signature nor "
                "ARPA's \\data\\ header near its start. If it is a text, check the order of the "
                "arguments."
            )
        raise ModelFileError(f"{source.name} {fault}")


def check_output(path: Path) -> None:
    """Refuse a path that `write` would, so that callers can ask before a long job."""
    if path.suffix.lower() in (".bin", ".binary"):
        raise OptionError(
            f"{quoted(path)} is named like a KenLM binary, which ngramkit cannot write. "
            "End the name in .ngk or .arpa."
        )
    require_writable(path)


def write(tables: Tables, path: Path, threads: int) -> None:
    check_output(path)
    suffix, compression = split_compression(path)
    with atomic_output(path) as file, compressed(file, compression) as stream:
        if suffix == ".arpa":
            write_arpa(tables, stream, threads)
        else:
            native.write(tables, stream)
