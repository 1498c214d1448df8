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
    from ngramkit.system.outputs import require_writable

    arguments.refuse_overwriting(output, inputs)
    arguments.refuse_replacing_text(output, (".ngk", ".arpa", ".bin", ".binary"), model_kind)
    require_writable(output)


def _from_counts(files: Sequence[Path | IO[bytes]], options: dict[str, Any]) -> "ngramkit.Model":
    def is_given(name: str) -> bool:
        source = click.get_current_context().get_parameter_source(name)
        return source is not click.core.ParameterSource.DEFAULT

    for name in filter(
        is_given, ("boundaries", "encoding", "field", "vocabulary", "max_vocabulary")
    ):
        raise click.UsageError(f"{name} belongs to `ngramkit count`, and cannot go with --counts.")
    for name in filter(is_given, ("memory", "scratch", "scheduler")):
        raise click.UsageError(f"--{name} needs the text: a table of counts is read into memory.")
    if len(files) != 1 or not isinstance(files[0], Path):
        raise click.UsageError("--counts takes one file.")
    reading = {name: options[name] for name in ("tokenizer", "lowercase", "threads")}
    method = ("smoothing", "alpha", "discount", "dev", "min_counts", "threads")
    return ngramkit.load_counts(files[0], **reading).estimate(
        order=options["order"] if is_given("order") else None,
        **{name: options[name] for name in method},
    )


@click.command(cls=arguments.CommandWithLists)
@arguments.texts_argument
@arguments.output_option(
    "ARPA for .arpa (or .arpa.gz and so on), KenLM's for .bin, else ours (.ngk).", required=True
)
@click.option("-n", "--order", type=click.IntRange(1, MAX_ORDER), default=5, help="Longest n-gram.")
@click.option(
    "--smoothing",
    metavar="NAME",
    default="modified-kneser-ney",
    help="Also learned, mle, laplace, dirichlet, hierarchical-dirichlet, witten-bell, katz, "
    "absolute, kneser-ney or stupid-backoff.",
)
@click.option("--alpha", type=float, help="A Dirichlet's alpha, or stupid back-off's factor.")
@click.option("--discount", type=float, help="The discount of absolute or kneser-ney.")
@arguments.dev_option
@arguments.corpus_options
@click.option(
    "--min-counts",
    type=arguments.NumberList(int),
    default="1",
    help="Per order, the least count to keep; the last repeats.",
)
@click.option(
    "--counts", "from_counts", is_flag=True, help="TEXT is a table from `ngramkit count`."
)
@arguments.threads_option
@click.option(
    "--memory",
    metavar="SIZE",
    help="Stay within this, such as 4G.  [default: most of what is free]",
)
@arguments.cluster_options
def train(texts: tuple[str, ...], output: Path, from_counts: bool, **options: Any) -> None:
    """Learn a model from text files, or from standard input."""
    started = time.perf_counter()
    files = arguments.text_files(texts)
    others = (Path(options[name]) for name in ("dev", "vocabulary", "tokenizer") if options[name])
    _check_output(output, [*files, *others])
    if from_counts:
        model = _from_counts(files, options)
        model.save(output, options["threads"])
    else:
        model = ngramkit.train(files, output=output, **options)
    facts = model.info()
    click.echo(
        f"Wrote {quoted(output)}: order {model.order}, {sum(facts['ngrams']):,} n-grams from "
        f"{facts['training']['tokens']:,} tokens, in {time.perf_counter() - started:.1f} s.",
        err=True,
    )


@click.command()
@arguments.model_argument
@click.argument("output", metavar="OUT", type=arguments.output_file)
@arguments.tokenizer_options
@arguments.encoding_option
@arguments.threads_option
def convert(model_path: str, output: Path, **options: Any) -> None:
    """Write a model in the format that OUT's name picks.

    That is ARPA for .arpa (or .arpa.gz, .bz2, .xz, .zst), KenLM's probing format for .bin or
    .binary, and otherwise ours (.ngk).
    """
    _check_output(output, [Path(model_path)])
    ngramkit.convert(model_path, output, **options)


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
    rows["tokenizer"] = facts["tokenizer"] + ", lower case" * facts["lowercase"]
    rows["boundaries"] = "yes" if facts["boundaries"] else "no"
    rows["scores"] = "probabilities" if facts["is_probability"] else "not probabilities"
    for name, value in facts["training"].items():
        if name != "discounts":
            rows[name] = f"{value:,}" if isinstance(value, int) else value
    for name, value in rows.items():
        click.echo(shown(f"{name:<12}{value}"))  # these strings come from the file
