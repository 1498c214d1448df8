"""Commands that show the work: count, explain and compare."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import click

import ngramkit
from ngramkit.cli import arguments, outputs
from ngramkit.cli.scores import as_json_object
from ngramkit.limits import MAX_ORDER

_ORDER = click.IntRange(1, MAX_ORDER)


@click.command()
@arguments.texts_argument
@click.option("-n", "--order", type=_ORDER, default=3, help="Longest n-gram.")
@outputs.output_option("Write here, compressed if the name ends in .gz and so on.", required=False)
@click.option(
    "--top",
    type=click.IntRange(min=0),
    metavar="K",
    help="Print only the K most frequent of the longest.",
)
@arguments.corpus_options
@arguments.threads_option
def count(
    texts: tuple[str, ...],
    order: int,
    output: Path | None,
    top: int | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Print each n-gram of a text, a tab, and how often it occurs."""
    from ngramkit.formats.counts_tsv import table_lines, write_counts
    from ngramkit.system.outputs import require_writable
    from ngramkit.system.threads import thread_count

    files = arguments.text_files(texts)
    if output:
        if top is not None:
            raise click.UsageError("--top prints a part of the counts, and -o saves all. Give one.")
        outputs.refuse_overwriting(output, files)
        outputs.refuse_replacing_text(output, (".tsv",), re.compile(rb".*\t\d+\r?\n").match)
        require_writable(output)
    counts = ngramkit.count(files, order, threads=threads, **options)
    if output:
        counts.save(output, threads)
    elif top is None:
        write_counts(counts._counts, sys.stdout.buffer, thread_count(threads))
    else:
        click.echo(table_lines(counts._counts.vocabulary, *counts._ranked(top, order)), nl=False)


@click.command()
@arguments.model_argument
@click.argument("sentences", metavar="[SENTENCE]...", nargs=-1)
@click.option(
    "--corpus", type=arguments.FILE, metavar="TEXT", help="List the n-grams that this text lacks."
)
@click.option(
    "--html", type=arguments.FILE, metavar="FILE", help="Also write a page, coloured by surprisal."
)
@arguments.loading_options
def explain(
    model_path: str,
    sentences: tuple[str, ...],
    corpus: Path | None,
    html: Path | None,
    **loading: Any,
) -> None:
    """Show the chain rule of each SENTENCE (put it in quotes), or of each line of input."""
    from ngramkit.explanation import count_like
    from ngramkit.explanation.rendering import as_page
    from ngramkit.system.outputs import atomic_output, require_writable
    from ngramkit.text.sources import read_lines

    typed = [] if sentences and sentences != ("-",) else arguments.text_files(sentences)
    if html:
        outputs.refuse_overwriting(html, [Path(model_path), *typed, *filter(None, [corpus])])
        outputs.refuse_replacing_text(html, (".html", ".htm"), re.compile(rb"<!doctype").match)
        require_writable(html)
    model = ngramkit.load(model_path, **loading)
    counts = count_like(model._tables, corpus) if corpus else None
    lines = filter(str.strip, read_lines(typed))
    fragments = []
    for index, sentence in enumerate(lines if typed else sentences):
        explanation = model.explain(sentence, counts)
        click.echo(("\n" * bool(index) + str(explanation)).encode())
        if html:
            fragments.append(explanation._repr_html_())
    if html:
        with atomic_output(html) as file:
            file.write(as_page(fragments).encode())


@click.command()
@arguments.texts_argument
@click.option(
    "--test", type=arguments.FILE, metavar="TEXT", required=True, help="Held-out text to score."
)
@click.option("-n", "--order", type=_ORDER, default=5, help="Compare the orders from 1 to this.")
@click.option(
    "--smoothing",
    "smoothings",
    metavar="NAME",
    multiple=True,
    help="A method; repeat for more.  [default: all]",
)
@arguments.dev_option
@arguments.corpus_options
@click.option("--exclude-oovs", is_flag=True, help="Leave unknown words out of the perplexity.")
@click.option(
    "--plot", type=arguments.FILE, metavar="FILE", help="Also draw it, as .png, .svg or .pdf."
)
@arguments.json_option
@arguments.threads_option
def compare(
    texts: tuple[str, ...],
    test: Path,
    order: int,
    smoothings: tuple[str, ...],
    dev: Path | None,
    exclude_oovs: bool,
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Count a text once, and tabulate held-out perplexity by method and order."""
    from ngramkit.comparison import check_plot

    files = arguments.text_files(texts)
    if plot:
        outputs.refuse_overwriting(plot, [*files, test, *filter(None, [dev])])
        check_plot(plot)
    orders = range(1, order + 1)
    found = ngramkit.compare(files, test, orders, smoothings or None, dev=dev, **options)
    results = {
        name: {n: as_json_object(result) for n, result in row.items()}
        for name, row in found.results.items()
    }
    click.echo(json.dumps(results) if as_json else found.table(exclude_oovs=exclude_oovs))
    if plot:
        found.plot(plot, exclude_oovs=exclude_oovs)
