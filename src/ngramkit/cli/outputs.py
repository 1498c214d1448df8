"""Output files: naming one, and refusing one that would destroy something."""

import contextlib
import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, BinaryIO

import click

from ngramkit.cli.arguments import Decorator
from ngramkit.errors import OptionError, quoted
from ngramkit.signatures import HEAD_BYTES
from ngramkit.text.display import shown_in_bulk


def refuse_overwriting(output: Path, inputs: Sequence[Path | IO[bytes]]) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    for file in inputs:
        with contextlib.suppress(OSError):  # a missing file is reported when it is read
            status = os.stat(file if isinstance(file, Path) else file.fileno())
            if stat.S_ISREG(status.st_mode) and os.path.samestat(status, output.stat()):
                raise OptionError(
                    f"the output {quoted(output)} is also an input, and would be overwritten. "
                    "Choose another name."
                )


def output_option(help_text: str, *, required: bool) -> Decorator:
    """`-o`, which KenLM's users know as the order, and so may type twice."""
    return click.option(
        *("-o", "--output"),
        metavar="FILE",
        multiple=True,
        required=required,
        callback=_one_output,
        help=help_text,
    )


def _one_output(context: click.Context, _: click.Parameter, names: Sequence[str]) -> Path | None:
    for name in filter(str.isdecimal, names):
        raise click.UsageError(
            f"-o names the output file, and {name} looks like an order. "
            f"Use: {context.command_path} TEXT -n {name} -o FILE"
        )
    if len(names) > 1:
        raise click.UsageError("-o is given more than once.")
    return output_file(names[0]) if names else None


def output_file(name: str) -> Path:
    if name == "-" or name.endswith(("/", os.sep)):
        raise click.UsageError(f"the output is {quoted(name)}. Give a file name.")
    return Path(name)


def refuse_replacing_text(
    output: Path, suffixes: Sequence[str], is_ours: Callable[[bytes], object]
) -> None:
    """Catch `-o *.txt`: an existing file may be replaced if its name or content is of our kind."""
    from ngramkit.system.inputs import open_input

    if output.is_file() and not {*suffixes} & {*output.suffixes}:
        with open_input(output, OptionError) as existing:
            head = existing.peek(HEAD_BYTES)
        if head and not is_ours(head):
            raise OptionError(
                f"the output {quoted(output)} holds something else, which would be lost. "
                f"Choose a name that ends in {suffixes[0]}, or remove it first."
            )


def safe_for_terminal(stream: BinaryIO) -> Any:
    """Return a stream that spells control characters out, if it leads to a terminal."""
    if not stream.isatty():
        return stream
    return SimpleNamespace(write=lambda data: stream.write(shown_in_bulk(bytes(data), b"\t\n")))
