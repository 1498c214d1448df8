"""Commands that score text."""

import json
import math
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

import ngramkit
from ngramkit.cli import arguments, outputs
from ngramkit.results import Evaluation, base_factor


@click.command()
@arguments.model_argument
@arguments.texts_argument
@click.option("--tokens", is_flag=True, help="Print a tab-separated row for each token.")
@click.option("--base", type=click.Choice(["2", "e", "10"]), default="10", help="Logarithm base.")
@click.option("--bos/--no-bos", default=True, help="Put <s> before each line.")
@click.option("--eos/--no-eos", default=True, help="Score </s> after each line.")
@arguments.encoding_option
@arguments.loading_options
@arguments.threads_option
def score(
    model_path: str,
    texts: tuple[str, ...],
    tokens: bool,
    base: str,
    bos: bool,
    eos: bool,
    encoding: str | None,
    threads: int | None,
    **loading: Any,
) -> None:
    """Print the log-probability of each line, blank ones too."""
    from ngramkit.cli import token_table
    from ngramkit.system.threads import map_in_order, thread_count
    from ngramkit.text.blocks import Block
    from ngramkit.text.diagnosis import UnknownWords
    from ngramkit.text.sources import read_text, with_options

    model = ngramkit.load(model_path, threads=threads, **loading)
    unknown = UnknownWords()
    factor = base_factor(base)

    def numbered(blocks: Iterable[Block]) -> Iterator[tuple[int, Block]]:
        line = 1  # runs on from file to file, as the plain output's lines do
        for block in blocks:
            yield line, block
            line += block.line_count

    def output(task: tuple[int, Block]) -> bytes:
        line, block = task
        scored = model._score_block(block, model._framing(bos, eos))
        unknown.add(block, scored.framed, len(scored.totals))
        if tokens:
            return token_table.token_rows(block, scored, line, model._tokenizer, factor)
        totals = (scored.totals * factor).tolist()
        return b"%.6f\n" * len(totals) % tuple(totals)

    files = arguments.text_files(texts)
    live = threads is None and any(map(arguments.is_live, files))  # then do not read ahead
    blocks = read_text(
        with_options(files, encoding), None if sys.stdout.isatty() else "scoring", wait=not live
    )
    header = token_table.HEADER if tokens else b""
    for text in map_in_order(output, numbered(blocks), 1 if live else thread_count(threads)):
        click.echo(header + text, nl=False)
        header = b""
    click.echo(header, nl=False)
    unknown.warn_if_most(model._tokenizer, model)


@click.command()
@arguments.model_argument
@arguments.texts_argument
@arguments.json_option
@arguments.encoding_option
@arguments.field_option
@arguments.loading_options
@arguments.threads_option
def perplexity(
    model_path: str,
    texts: tuple[str, ...],
    as_json: bool,
    encoding: str | None,
    field: str | None,
    threads: int | None,
    **loading: Any,
) -> None:
    """Print a text's perplexity, with and without unknown words."""
    model = ngramkit.load(model_path, threads=threads, **loading)
    result = model.evaluate(arguments.text_files(texts), threads, encoding=encoding, field=field)
    click.echo(
        json.dumps(as_json_object(result))
        if as_json
        else describe_evaluation(result, model.boundaries)
    )


@click.command("filter")
@arguments.model_argument
@arguments.texts_argument
@outputs.output_option("Write here, compressed if the name ends in .gz and so on.", required=False)
@click.option("--field", metavar="NAME", default="text", help="The field that holds the text.")
@click.option("--output-field", metavar="NAME", default="perplexity", help="The field to add.")
@click.option(
    "--min", "--min-perplexity", "min_perplexity", type=float, help="Keep none below this."
)
@click.option(
    "--max", "--max-perplexity", "max_perplexity", type=float, help="Keep none above this."
)
@click.option("--skip-bad", is_flag=True, help="Report a bad record and go on.")
@arguments.cluster_options
@arguments.encoding_option
@arguments.loading_options
@arguments.threads_option
def filter_command(
    model_path: str,
    texts: tuple[str, ...],
    output: Path | None,
    **options: Any,
) -> None:
    """Add its perplexity to each JSON Lines document, and keep those within bounds."""
    from ngramkit.system.outputs import folder_of, output_stream
    from ngramkit.text.display import json_for_terminal

    files = arguments.text_files(texts)
    if output:
        outputs.refuse_overwriting(output, [Path(model_path), *files])
        outputs.refuse_replacing_text(output, (".jsonl", ".json"), re.compile(rb"{").match)
    options["scratch"] = options["scratch"] or folder_of(output)
    kept = read = 0
    with output_stream(output) as stream:
        model = ngramkit.load(model_path, **arguments.take_loading(options))
        for part in ngramkit.filter_documents(model, files, **options):
            stream.write(
                json_for_terminal(part.lines) if not output and stream.isatty() else part.lines
            )
            kept, read = kept + part.kept, read + part.read
    click.echo(f"Kept {kept:,} of {read:,} documents.", err=True)


def as_json_object(result: Evaluation) -> dict[str, float | None]:
    """JSON has no infinity, so that becomes null."""
    return {key: value if math.isfinite(value) else None for key, value in vars(result).items()}


def describe_evaluation(result: Evaluation, boundaries: bool = True) -> str:
    counted = "words, and one </s> a sentence" if boundaries else "words"
    rows = {
        "perplexity": f"{result.perplexity:.3f}",
        "perplexity excluding OOVs": f"{result.perplexity_excluding_oovs:.3f}",
        "tokens": f"{result.tokens:,} ({counted})",
        "OOVs": f"{result.oovs:,} ({result.oovs / result.tokens:.2%})",
        "sentences": f"{result.sentences:,}",
    }
    if result.zero_probability_tokens:
        rows["tokens of probability zero"] = f"{result.zero_probability_tokens:,}"
    return "\n".join(f"{name:<26} {value}" for name, value in rows.items())
