"""Arguments that several commands share."""

import contextlib
import os
import re
import stat
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import IO, Any

import click

from ngramkit.errors import OptionError, quoted
from ngramkit.signatures import HEAD_BYTES

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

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
    help="Held-out text to fit free parameters to.",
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


def is_live(file: Path | IO[bytes]) -> bool:
    """Whether a person or a program may be waiting for an answer before writing more."""
    return not (file.is_file() if isinstance(file, Path) else file.seekable())


def together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


tokenizer_options = together(
    click.option(
        "--tokenizer",
        metavar="NAME",
        help="whitespace, exact, words, chars, or a SentencePiece or tokenizer.json file.",
    ),
    click.option("--lowercase", is_flag=True, help="Lower the case of all text."),
)
encoding_option = click.option("--encoding", metavar="NAME", help="Of the input, if not UTF-8.")
field_option = click.option(
    "--field", metavar="NAME", help="Read JSON Lines, with text in this field."
)
cluster_options = together(
    click.option(
        "--scratch",
        metavar="DIR",
        help="For working files; all workers must see it.  [default: the output's folder]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)
corpus_options = together(
    tokenizer_options,
    encoding_option,
    field_option,
    click.option(
        "--vocabulary",
        type=click.Path(readable=False, path_type=Path),
        metavar="FILE",
        help="Other words become <unk>.",
    ),
    click.option(
        "--max-vocabulary",
        type=click.IntRange(min=1),
        metavar="N",
        help="Keep the N most frequent words.",
    ),
    boundaries_option,
)


class NumberList(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """Numbers after one flag, as in `--prune 0 0 1`. The command must be a `CommandWithLists`."""

    name = "N..."

    def __init__(self, kind: type[int] | type[float]) -> None:
        self._kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return [self._kind(item) for item in value.replace(",", " ").split()]
        except ValueError:
            self.fail(f"{value!r} is not a list of numbers.", param, ctx)


class CommandWithLists(click.Command):
    """Click gives an option a fixed number of values, so make each list of numbers one value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {flag for p in self.params if isinstance(p.type, NumberList) for flag in p.opts}
        joined: list[str] = []
        for argument in args:
            if (
                joined
                and joined[-1].split("=")[0] in flags
                and re.fullmatch(r"[-\d., ]*\d[., ]*", argument)
            ):
                joined[-1] += f" {argument}"
            else:
                joined.append(f"{argument}=" if argument in flags else argument)
        return super().parse_args(ctx, joined)
