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
boundaries_option = click.option(
    "--boundaries/--no-boundaries", default=True, help="Put <s> and </s> around each sentence."
)
dev_option = click.option(
    "--dev",
    metavar="TEXT",
    type=click.Path(readable=False, path_type=Path),
    help="Held-out text to fit the method's free parameters to.",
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


def not_an_order(context: click.Context, _: click.Parameter, output: str | None) -> Path | None:
    """Check `-o`, which KenLM's users know as the order."""
    if output is not None and output.isdecimal():
        raise click.UsageError(
            f"-o names the output file, and {output} looks like an order. "
            f"Use: {context.command_path} TEXT -n {output} -o FILE"
        )
    if output == "-":
        raise click.UsageError("the output must be a file, whose name picks the format.")
    return None if output is None else Path(output)
