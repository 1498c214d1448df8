"""Arguments that several commands share."""

import contextlib
import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import click

from ngramkit.errors import OptionError, quoted

model_argument = click.argument("model_path", metavar="MODEL", type=click.Path(readable=False))
texts_argument = click.argument(
    "texts", metavar="[TEXT]...", nargs=-1, type=click.Path(readable=False, allow_dash=True)
)
threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="Threads to use.  [default: all cores]",
)
verify_option = click.option(
    "--verify/--no-verify", default=True, help="Check the model file's checksum before using it."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def text_files(texts: Sequence[str]) -> list[Path | IO[bytes]]:
    """Return the files named, with standard input for `-` or for none."""
    if not texts and sys.stdin.isatty():
        click.echo("Reading sentences from the keyboard. End with Ctrl-D.", err=True)
    return [sys.stdin.buffer if text == "-" else Path(text) for text in texts or ["-"]]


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
