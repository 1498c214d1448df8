"""Commands that make, convert and describe model files."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import click

import ngramkit
from ngramkit.cli import arguments, outputs
from ngramkit.errors import quoted
from ngramkit.limits import MAX_ORDER
from ngramkit.signatures import model_kind
from ngramkit.text.display import shown


def _check_output(output: Path, inputs: Sequence[Path | IO[bytes]]) -> None:
    from ngramkit.system.outputs import require_writable

    outputs.refuse_overwriting(output, inputs)
    outputs.refuse_replacing_text(output, (".ngk", ".arpa", ".bin", ".binary"), model_kind)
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
    model = ngramkit.load_counts(files[0], **reading).estimate(
        order=options["order"] if is_given("order") else None,
        **{name: options[name] for name in filter(is_given, method)},
    )
    return model.prune(options["size"], threads=options["threads"]) if options["size"] else model


def _report(output: Path, model: "ngramkit.Model", started: float) -> None:
    facts = model.info()
    tokens = facts["training"].get("tokens")
    source = f" from {tokens:,} tokens" if isinstance(tokens, int) else ""
    click.echo(
        f"Wrote {quoted(output)}: order {model.order}, {sum(facts['ngrams']):,} n-grams{source}, "
        f"in {time.perf_counter() - started:.1f} s.",
        err=True,
    )


_output_option = outputs.output_option(
    "ARPA for .arpa (or .arpa.gz and so on), KenLM's for .bin, else ours (.ngk).", required=True
)
_size_option = click.option(
    "--size", type=click.IntRange(min=1), metavar="NGRAMS", help="Prune to so many n-grams."
)


@click.command(cls=arguments.CommandWithLists)
@arguments.texts_argument
@_output_option
@click.option("-n", "--order", type=click.IntRange(1, MAX_ORDER), default=5, help="Longest n-gram.")
@click.option(
    "--smoothing",
    metavar="NAME",
    help="modified-kneser-ney (the default), learned (the default with --size), mle, laplace, "
    "dirichlet, hierarchical-dirichlet, witten-bell, katz, absolute, kneser-ney or stupid-backoff.",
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
@_size_option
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
    _report(output, model, started)


@click.command()
@arguments.model_argument
@_output_option
@_size_option
@click.option(
    "--threshold",
    type=float,
    metavar="X",
    help="Or drop n-grams that add less to the relative entropy, such as 1e-8.",
)
@arguments.threads_option
def prune(
    model_path: str, output: Path, size: int | None, threshold: float | None, threads: int | None
) -> None:
    """Make a model smaller, and refit what stays."""
    from ngramkit.reshape.pruning import checked_goal

    started = time.perf_counter()
    checked_goal(size, threshold)
    _check_output(output, [Path(model_path)])
    model = ngramkit.load(model_path, threads=threads)
    model = model.prune(size, threshold=threshold, threads=threads)
    model.save(output, threads)
    _report(output, model, started)


@click.command(cls=arguments.CommandWithLists)
@click.argument("paths", metavar="MODEL...", nargs=-1, type=click.Path(path_type=Path))
@_output_option
@click.option("--weights", type=arguments.NumberList(float), help="One for each model.")
@arguments.dev_option
@arguments.encoding_option
@arguments.tokenizer_options
@arguments.threads_option
def mix(
    paths: tuple[Path, ...],
    output: Path,
    weights: list[float] | None,
    dev: Path | None,
    encoding: str | None,
    **loading: Any,
) -> None:
    """Merge models into one, with weights that are given or fitted."""
    from ngramkit.mixture import checked_weights

    started, threads = time.perf_counter(), loading["threads"]
    checked_weights(weights, dev, len(paths))
    _check_output(output, [*paths, *filter(None, [dev])])
    models = [ngramkit.load(path, **loading) for path in paths]
    model = ngramkit.mix(models, weights, dev=dev, encoding=encoding, threads=threads)
    model.save(output, threads)
    _report(output, model, started)


@click.command()
@arguments.model_argument
@click.argument("output", metavar="OUT", type=outputs.output_file)
@click.option("--bits", type=int, metavar="N", help="Quantise our format to so many, such as 8.")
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
