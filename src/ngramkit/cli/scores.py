"""Commands that score text."""

import json
import math
import sys
from collections.abc import Iterable, Iterator

import click

import ngramkit
from ngramkit.cli import arguments
from ngramkit.results import Evaluation, base_factor


@click.command()
@arguments.model_argument
@arguments.texts_argument
@click.option("--tokens", is_flag=True, help="Print a tab-separated row for each token.")
@click.option("--base", type=click.Choice(["2", "e", "10"]), default="10", help="Logarithm base.")
@click.option("--bos/--no-bos", default=True, help="Put <s> before each line.")
@click.option("--eos/--no-eos", default=True, help="Score </s> after each line.")
@arguments.threads_option
@arguments.verify_option
def score(
    model_path: str,
    texts: tuple[str, ...],
    tokens: bool,
    base: str,
    bos: bool,
    eos: bool,
    threads: int | None,
    verify: bool,
) -> None:
    """Print the log-probability of each line, blank ones too."""
    from ngramkit import formats
    from ngramkit.cli import token_table
    from ngramkit.scoring import Scorer
    from ngramkit.system.threads import map_in_order, thread_count
    from ngramkit.text.blocks import Block
    from ngramkit.text.markers import Framing
    from ngramkit.text.sources import read_text

    tables = formats.read(model_path, verify, thread_count(threads))
    scorer = Scorer(tables)
    factor = base_factor(base)

    def numbered(blocks: Iterable[Block]) -> Iterator[tuple[int, Block]]:
        line = 1  # runs on from file to file, as the plain output's lines do
        for block in blocks:
            yield line, block
            line += block.line_count

    def output(task: tuple[int, Block]) -> bytes:
        line, block = task
        scored = scorer.block(block, Framing(bos, eos, boundaries=tables.boundaries))
        if tokens:
            return token_table.token_rows(block, scored, line, tables.tokenizer, factor)
        totals = (scored.totals * factor).tolist()
        return b"%.6f\n" * len(totals) % tuple(totals)

    files = arguments.text_files(texts)
    live = threads is None and any(map(arguments.is_live, files))  # then do not read ahead
    blocks = read_text(files, None if sys.stdout.isatty() else "scoring", wait=not live)
    header = token_table.HEADER if tokens else b""
    for text in map_in_order(output, numbered(blocks), 1 if live else thread_count(threads)):
        click.echo(header + text, nl=False)
        header = b""
    click.echo(header, nl=False)


@click.command()
@arguments.model_argument
@arguments.texts_argument
@arguments.json_option
@arguments.threads_option
@arguments.verify_option
def perplexity(
    model_path: str, texts: tuple[str, ...], as_json: bool, threads: int | None, verify: bool
) -> None:
    """Print a text's perplexity, with and without unknown words."""
    model = ngramkit.load(model_path, verify=verify, threads=threads)
    result = model.evaluate(arguments.text_files(texts), threads)
    click.echo(
        json.dumps(as_json_object(result))
        if as_json
        else describe_evaluation(result, model.boundaries)
    )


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
