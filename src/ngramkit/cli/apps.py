"""Commands that put a model to work: on speech, spelling and translations."""

import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ngramkit
from ngramkit.cli import arguments
from ngramkit.text.display import as_cell, json_for_terminal, shown, shown_in_bulk

if TYPE_CHECKING:
    from ngramkit.apps.tuning import Tuned


def _print_json(**fields: Any) -> None:
    fields = {name: None if value == -math.inf else value for name, value in fields.items()}
    text = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
    click.echo(json_for_terminal(text))


def _report(tuned: "Tuned", metric: str) -> None:
    click.echo(
        f"Tuned: --alpha {tuned.alpha:g} --beta {tuned.beta:g}. "
        f"{metric.upper()} went from {tuned.before:.4g} to {tuned.after:.4g}.",
        err=True,
    )


@click.command()
@arguments.model_argument
@click.argument("paths", metavar="FRAMES...", nargs=-1, required=True, type=arguments.FILE)
@click.option("--labels", required=True, type=arguments.FILE, help="A JSON list, or a vocab.json.")
@click.option("--blank", default=0, help="The blank label's number.")
@click.option("--alpha", default=0.5, help="The language model's weight.")
@click.option("--beta", default=1.5, help="The bonus for each word.")
@click.option("--beam", default=100, help="Readings to keep.")
@click.option("--hotwords", type=arguments.FILE, help="Words to favour.")
@click.option("--hotword-weight", default=5.0, help="The bonus for each of those.")
@click.option("--closed-vocabulary", is_flag=True, help="Write only known words and hotwords.")
@click.option("--n-best", type=click.IntRange(min=1), metavar="N", help="Print so many, as JSON.")
@click.option(
    "--tune", type=arguments.FILE, help="First tune the weights on these names, tabs and texts."
)
@arguments.loading_options
@arguments.threads_option
def decode(
    model_path: str,
    paths: tuple[Path, ...],
    labels: Path,
    hotwords: Path | None,
    n_best: int | None,
    tune: Path | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Turn a CTC model's logits, in .npy or .npz files, into a name and a text a line."""
    from ngramkit.apps.ctc import files
    from ngramkit.system.threads import map_in_order, thread_count
    from ngramkit.text.sources import read_lines

    names, favoured = files.read_labels(labels), list(read_lines(hotwords)) if hotwords else ()
    model = ngramkit.load(model_path, threads=threads, **arguments.take_loading(options))
    decoder = ngramkit.CTCDecoder(names, model, hotwords=favoured, **options)
    if tune:
        every = list(files.read_utterances(paths, decoder.label_count))
        references = files.references_for([name for name, _ in every], tune)
        _report(decoder.tune((frames for _, frames in every), references, threads=threads), "wer")
    for name, result in map_in_order(
        lambda utterance: (utterance[0], decoder.decode(utterance[1], n_best or 1)),
        files.read_utterances(paths, decoder.label_count),
        thread_count(threads),
    ):
        if not n_best:
            click.echo(f"{as_cell(name)}\t{as_cell(result.text)}".encode(errors="replace"))
        for reading in result.n_best if n_best else ():
            _print_json(id=name, **{k: v for k, v in vars(reading).items() if k != "n_best"})


@click.command()
@arguments.model_argument
@arguments.texts_argument
@click.option("--caution", default=0.0, help="Raise it to change fewer words; 1 is ten times.")
@click.option("--suggest", is_flag=True, help="Print each change and its rivals, as JSON.")
@arguments.encoding_option
@arguments.loading_options
def correct(
    model_path: str,
    texts: tuple[str, ...],
    caution: float,
    suggest: bool,
    encoding: str | None,
    **loading: Any,
) -> None:
    """Correct spelling, and leave all else as it was typed."""
    from ngramkit.text.blocks import PADDING, Reading, checked_encoding
    from ngramkit.text.sources import TextWithOptions, read_text
    from ngramkit.text.tokenizers import EXACT

    corrector = ngramkit.Corrector(ngramkit.load(model_path, **loading), caution=caution)
    files = arguments.text_files(texts)
    text = TextWithOptions(files, Reading(checked_encoding(encoding), cr_ends_lines=False))
    is_shown, number = sys.stdout.isatty(), 0
    label, wait = None if is_shown else "correcting", not any(map(arguments.is_live, files))
    for block in read_text(text, label, wait=wait):
        lines = EXACT.prepare(block)[0][: -len(PADDING)].decode()
        if not suggest:
            data = corrector.correct(lines).encode()
            click.echo(shown_in_bulk(data, b"\t\r\n") if is_shown else data, nl=False)
        for line in lines.split("\n")[:-1] if suggest else ():
            number += 1
            for suggestion in corrector.suggest(line):
                _print_json(line=number, **suggestion._asdict())


@click.command()
@arguments.model_argument
@click.argument("texts", metavar="[NBEST]...", nargs=-1, type=click.Path(allow_dash=True))
@click.option("--alpha", default=0.5, help="The weight of the model's log10 score.")
@click.option("--beta", default=0.0, help="The bonus for each word.")
@click.option("--n-best", type=click.IntRange(min=1), metavar="N", help="Print so many, as JSON.")
@click.option(
    "--tune", type=arguments.FILE, help="First tune the weights on a reference for each list."
)
@click.option("--metric", type=click.Choice(["bleu", "wer"]), default="bleu", help="To tune for.")
@arguments.encoding_option
@arguments.loading_options
@arguments.threads_option
def rescore(
    model_path: str,
    texts: tuple[str, ...],
    alpha: float,
    beta: float,
    n_best: int | None,
    tune: Path | None,
    metric: str,
    encoding: str | None,
    **loading: Any,
) -> None:
    """Print the best text of each n-best list, in Moses's format or JSON Lines."""
    from ngramkit.text.sources import kept_text, read_lines, with_options

    rescorer = ngramkit.Rescorer(ngramkit.load(model_path, **loading), alpha, beta)
    lists, threads = with_options(arguments.text_files(texts), encoding), loading["threads"]
    if tune:
        lists, references = kept_text(lists), list(read_lines(with_options(tune, encoding)))
        _report(rescorer.tune(lists, references, metric, threads=threads), metric)
    as_text = shown if sys.stdout.isatty() else str
    for name, hypotheses in rescorer.rescore(lists, n_best or 1, threads=threads):
        if not n_best:
            sys.stdout.buffer.write(f"{as_text(hypotheses[0].text)}\n".encode())
        for hypothesis in hypotheses if n_best else ():
            _print_json(id=name, **hypothesis._asdict())
