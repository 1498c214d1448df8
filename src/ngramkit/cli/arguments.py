"""Arguments that several commands share."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import IO, Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(readable=False, path_type=Path)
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
    type=FILE,
    help="Held-out text to fit free parameters to.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def text_files(texts: Sequence[str]) -> list[Path | IO[bytes]]:
    """Return the files named, with standard input for `-` or for none."""
    if not texts and sys.stdin.isatty():
        click.echo("Reading sentences from the keyboard. End with Ctrl-D.", err=True)
    return [sys.stdin.buffer if text == "-" else Path(text) for text in texts or ["-"]]


def take_loading(options: dict[str, Any]) -> dict[str, Any]:
    """Move the values of `loading_options` out, for `ngramkit.load`."""
    return {name: options.pop(name) for name in ("tokenizer", "lowercase", "verify")}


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
loading_options = together(tokenizer_options, verify_option)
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
        type=FILE,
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
