"""`ngramkit lmplz`: KenLM's trainer, by its flags."""

import os
import re
from pathlib import Path
from typing import Any

import click

from ngramkit.cli import arguments, outputs
from ngramkit.limits import MAX_ORDER

_SIZE = re.compile(r"(?i)\d+(\.\d*)?[%bkmgt]?")


def _size(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is not None and not _SIZE.fullmatch(value):
        raise click.BadParameter(f"{value!r} is not a size such as 4G or 80%.")
    return f"{value}K" if value and value[-1] in "0123456789." else value


def _refused(_: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        raise click.UsageError(
            f"{option.opts[0]} is not supported: ngramkit writes only plain ARPA here."
        )


def _resource_option(*names: str, **settings: Any) -> arguments.Decorator:
    return click.option(
        *names, expose_value=False, help="Accepted; it only tunes resources.", **settings
    )


@click.command(cls=arguments.CommandWithLists)
@click.option("-o", "--order", type=click.IntRange(1, MAX_ORDER), required=True, help="Order.")
@click.option("--text", type=arguments.FILE, help="Read this, and not standard input.")
@click.option("--arpa", type=arguments.FILE, help="Write this, and not standard output.")
@click.option(
    "--prune", type=arguments.NumberList(int), help="Drop n-grams seen this often or less."
)
@click.option(
    "--limit_vocab_file", type=arguments.FILE, help="Drop n-grams with words not in this file."
)
@click.option("--discount_fallback", type=arguments.NumberList(float), help="D1 D2 D3, or nothing.")
@click.option("--skip_symbols", is_flag=True, help="Take <s>, </s> and <unk> as white space.")
@click.option(
    "--interpolate_unigrams",
    type=bool,
    is_flag=False,
    flag_value=True,
    default=True,
    help="With 0, <unk> gets all that unigrams pass on.",
)
@click.option(
    "--vocab_pad",
    type=click.IntRange(min=0),
    default=0,
    help="Spread that over at least so many words.",
)
@click.option("--verbose_header", is_flag=True, help="Start with comments on the corpus.")
@click.option("-S", "--memory", callback=_size, help="Such as 4G or 80%; 350M at least.")
@click.option("-T", "--temp_prefix", help="Scratch files go in this folder, or in this prefix's.")
@_resource_option("--vocab_estimate", type=int)
@_resource_option("--minimum_block", callback=_size)
@_resource_option("--sort_block", callback=_size)
@_resource_option("--block_count", type=int)
@click.option("--intermediate", hidden=True, expose_value=False, callback=_refused)
@click.option("--renumber", is_flag=True, hidden=True, expose_value=False, callback=_refused)
@click.option("--collapse_values", is_flag=True, hidden=True, expose_value=False, callback=_refused)
def lmplz(
    order: int,
    text: Path | None,
    arpa: Path | None,
    prune: list[int] | None,
    limit_vocab_file: Path | None,
    discount_fallback: list[float] | None,
    skip_symbols: bool,
    interpolate_unigrams: bool,
    vocab_pad: int,
    verbose_header: bool,
    memory: str | None,
    temp_prefix: str | None,
) -> None:
    """Train modified Kneser-Ney and write ARPA, with the flags of KenLM's lmplz."""
    from ngramkit.formats.arpa_writer import write_arpa
    from ngramkit.lmplz import train_as_lmplz
    from ngramkit.system.memory import SMALLEST_BUDGET, parse_size
    from ngramkit.system.outputs import folder_of, output_stream, require_writable
    from ngramkit.system.paging import streaming
    from ngramkit.system.threads import thread_count
    from ngramkit.system.workshop import open_workshop

    files = arguments.text_files([str(text)] if text else [])
    if arpa:
        outputs.refuse_overwriting(arpa, [*files, *filter(None, [limit_vocab_file])])
        require_writable(arpa)
    budget = max(parse_size(memory), SMALLEST_BUDGET) if memory else None
    if temp_prefix and not os.path.isdir(temp_prefix):
        temp_prefix = os.path.dirname(temp_prefix) or os.curdir
    scratch = temp_prefix or folder_of(arpa)
    with open_workshop((text, arpa), thread_count(None), budget, scratch) as shop:
        tables = train_as_lmplz(
            files,
            order,
            prune,
            limit_vocab_file,
            discount_fallback,
            skip_symbols,
            interpolate_unigrams,
            vocab_pad,
            shop,
        )
        words = tables.training["tokens"] - tables.training["sentences"]
        comments = (
            f"# Input file: {str(text or '/dev/stdin')!r}\n# Token count: {words}\n"
            "# Smoothing: Modified Kneser-Ney\n"
        )
        with output_stream(arpa) as stream, streaming(tables.trie.cells):
            stream.write(comments.encode() * verbose_header)
            write_arpa(tables, stream if arpa else outputs.safe_for_terminal(stream), shop.threads)
