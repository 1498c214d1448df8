"""Commands that make, convert and describe model files."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import click

import ngramkit
from ngramkit.cli import arguments
from ngramkit.errors import quoted
from ngramkit.limits import MAX_ORDER
from ngramkit.signatures import model_kind
from ngramkit.text.display import shown


def _check_output(output: Path, inputs: Sequence[Path | IO[bytes]]) -> None:
    from ngramkit.formats import check_output

    arguments.refuse_overwriting(output, inputs)
    arguments.refuse_replacing_text(output, (".ngk", ".arpa", ".bin", ".binary"), model_kind)
    check_output(output)


@click.command()
@arguments.texts_argument
@arguments.output_option(
    "ARPA for .arpa (or .arpa.gz, .bz2, .xz, .zst), else ours (.ngk).", required=True
)
@click.option("-n", "--order", type=click.IntRange(1, MAX_ORDER), default=5, help="Longest n-gram.")
@click.option(
    "--smoothing",
    metavar="NAME",
    default="modified-kneser-ney",
    help="Also mle, laplace, dirichlet, hierarchical-dirichlet, witten-bell, katz, absolute, "
    "kneser-ney or stupid-backoff.",
)
@click.option("--alpha", type=float, help="A Dirichlet's alpha, or stupid back-off's factor.")
@click.option("--discount", type=float, help="The discount of absolute or kneser-ney.")
@arguments.dev_option
@arguments.boundaries_option
@click.option(
    "--counts", "from_counts", is_flag=True, help="TEXT is a table from `ngramkit count`."
)
@arguments.threads_option
def train(
    texts: tuple[str, ...],
    output: Path,
    order: int,
    boundaries: bool,
    from_counts: bool,
    threads: int | None,
    **method: Any,
) -> None:
    """Learn a model from text files, or from standard input."""
    started = time.perf_counter()
    files = arguments.text_files(texts)
    _check_output(output, [*files, *filter(None, [method["dev"]])])
    if not from_counts:
        model = ngramkit.train(files, order, boundaries=boundaries, threads=threads, **method)
    elif len(files) == 1 and isinstance(files[0], Path) and boundaries:
        source = click.get_current_context().get_parameter_source("order")
        chosen = source is not click.core.ParameterSource.DEFAULT
        counts = ngramkit.load_counts(files[0], threads=threads)
        model = counts.estimate(order=order if chosen else None, threads=threads, **method)
    else:
        raise click.UsageError(
            "--counts takes one file, which decides whether there are boundaries."
        )
    model.save(output, threads)
    facts = model.info()
    click.echo(
        f"Wrote {quoted(output)}: order {model.order}, {sum(facts['ngrams']):,} n-grams from "
        f"{facts['training']['tokens']:,} tokens, in {time.perf_counter() - started:.1f} s.",
        err=True,
    )


@click.command()
@arguments.model_argument
@click.argument("output", metavar="OUT", type=arguments.output_file)
@arguments.threads_option
def convert(model_path: str, output: Path, threads: int | None) -> None:
    """Write a model in the format that OUT's name picks.

    That is ARPA for .arpa (or .arpa.gz, .bz2, .xz, .zst), and otherwise ours (.ngk).
    """
    _check_output(output, [Path(model_path)])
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
    rows["boundaries"] = "yes" if facts["boundaries"] else "no"
    rows["scores"] = "probabilities" if facts["is_probability"] else "not probabilities"
    for name, value in facts["training"].items():
        if name != "discounts":
            rows[name] = f"{value:,}" if isinstance(value, int) else value
    for name, value in rows.items():
        click.echo(shown(f"{name:<12}{value}"))  # these strings come from the file
