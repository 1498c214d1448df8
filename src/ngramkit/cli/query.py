"""`ngramkit query`: KenLM's scorer, by its flags and in its format."""

import sys

import click

from ngramkit.cli import arguments
from ngramkit.results import perplexity

_LEVELS = ("word", "sentence", "summary")


@click.command()
@arguments.model_argument
@click.option("-n", "no_markers", is_flag=True, help="Put no <s> and </s> around a line.")
@click.option("-b", "unbuffered", is_flag=True, help="Answer each line as it comes.")
@click.option(
    "-v",
    "levels",
    type=click.Choice([*_LEVELS, "0", "1", "2"]),
    multiple=True,
    help="What to print; repeat for more.  [default: all]",
)
@click.option(
    "-l",
    type=click.Choice(["lazy", "populate", "read", "parallel"]),
    expose_value=False,
    help="Accepted; it only tunes loading.",
)
def query(model_path: str, no_markers: bool, unbuffered: bool, levels: tuple[str, ...]) -> None:
    """Score standard input, with the flags and the output of KenLM's query."""
    import numpy as np

    from ngramkit.cli.query_lines import query_lines
    from ngramkit.lmplz import KENLM_READING
    from ngramkit.loading import load_as_kenlm
    from ngramkit.system.arrays import F64
    from ngramkit.system.threads import map_in_order, thread_count
    from ngramkit.text.blocks import Block
    from ngramkit.text.sources import TextWithOptions, read_text

    # The numbers are older names: each adds a level to the summary.
    wanted = {
        name
        for level in levels or _LEVELS
        for name in (_LEVELS[2 - int(level) :] if level.isdigit() else [level])
    }
    model = load_as_kenlm(model_path)
    if "summary" in wanted:
        model._require_probabilities()
    framing = model._framing(not no_markers, not no_markers)
    escaped = sys.stdout.isatty()

    def output(block: Block) -> tuple[bytes, F64]:
        scored = model._score_block(block, framing)
        shown = ("word" in wanted, "sentence" in wanted)
        lines = query_lines(block, scored, model._tokenizer, *shown, escaped) if any(shown) else b""
        return lines, scored.sums()

    live = unbuffered or sys.stdin.isatty()
    blocks = read_text(
        TextWithOptions(arguments.text_files([]), KENLM_READING), None, wait=not live
    )
    total = np.zeros(6)
    for text, sums in map_in_order(output, blocks, 1 if live else thread_count(None)):
        click.echo(text, nl=False)
        total += sums
    if "summary" in wanted:
        _, tokens, oovs, _, log_prob, known_log_prob = total.tolist()
        click.echo(
            f"Perplexity including OOVs:\t{perplexity(log_prob, tokens)}\n"
            f"Perplexity excluding OOVs:\t{perplexity(known_log_prob, tokens - oovs)}\n"
            f"OOVs:\t{oovs:.0f}\nTokens:\t{tokens:.0f}"
        )
