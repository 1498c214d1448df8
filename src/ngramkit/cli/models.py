"""Commands that make, convert and describe model files."""

import json
import time
from pathlib import Path

import click

import ngramkit
from ngramkit.cli import arguments
from ngramkit.errors import quoted
from ngramkit.limits import MAX_ORDER


def _not_an_order(_: click.Context, __: click.Parameter, output: str) -> Path:
    if output.isdecimal():
        raise click.UsageError(
            f"-o names the output file, and {output} looks like an order. "
            f"Use: ngramkit train TEXT -n {output} -o model.ngk"
        )
    if output == "-":
        raise click.UsageError("the output must be a file, whose name picks the format.")
    return Path(output)


@click.command()
@arguments.texts_argument
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="MODEL",
    callback=_not_an_order,
    help="File to write: ARPA for .arpa (or .arpa.gz, .bz2, .xz, .zst), else ours (.ngk).",
)
@click.option("-n", "--order", type=click.IntRange(1, MAX_ORDER), default=5, help="Longest n-gram.")
@click.option("--smoothing", metavar="NAME", default="modified-kneser-ney", help="Method.")
@arguments.threads_option
def train(
    texts: tuple[str, ...], output: Path, order: int, smoothing: str, threads: int | None
) -> None:
    """Learn a model from text files, or from standard input."""
    started = time.perf_counter()
    from ngramkit.formats import check_output

    files = arguments.text_files(texts)
    arguments.refuse_overwriting(output, files)
    check_output(output)
    model = ngramkit.train(files, order, smoothing, threads=threads)
    model.save(output, threads)
    facts = model.info()
    click.echo(
        f"Wrote {quoted(output)}: order {order}, {sum(facts['ngrams']):,} n-grams from "
        f"{facts['training']['tokens']:,} tokens, in {time.perf_counter() - started:.1f} s.",
        err=True,
    )


@click.command()
@arguments.model_argument
@click.argument("output", metavar="OUT", type=click.Path(readable=False, path_type=Path))
@arguments.threads_option
def convert(model_path: str, output: Path, threads: int | None) -> None:
    """Write a model in the format that OUT's name picks.

    That is ARPA for .arpa (or .arpa.gz, .bz2, .xz, .zst), and otherwise ours (.ngk).
    """
    from ngramkit.formats import check_output

    arguments.refuse_overwriting(output, [Path(model_path)])
    check_output(output)
    ngramkit.load(model_path, threads=threads).save(output, threads)


@click.command()
@arguments.model_argument
@arguments.json_option
@arguments.verify_option
def info(model_path: str, as_json: bool, verify: bool) -> None:
    """Show a model's size and how it was made."""
    facts = ngramkit.load(model_path, verify=verify).info()
    if as_json:
        click.echo(json.dumps(facts))
        return
    rows = {"order": facts["order"]}
    rows |= {f"{order}-grams": f"{count:,}" for order, count in enumerate(facts["ngrams"], 1)}
    rows["tokenizer"] = facts["tokenizer"]
    for name, value in facts["training"].items():
        if name != "discounts":
            rows[name] = f"{value:,}" if isinstance(value, int) else value
    for name, value in rows.items():
        click.echo(repr(f"{name:<12}{value}")[1:-1])  # these strings come from the file
