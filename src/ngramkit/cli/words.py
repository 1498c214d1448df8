"""Commands that produce words: predict and generate."""

import json
from typing import Any

import click

import ngramkit
from ngramkit.cli import arguments
from ngramkit.limits import MAX_ORDER
from ngramkit.text.display import as_cells, shown


@click.command()
@arguments.model_argument
@click.argument("context", nargs=-1)
@click.option("-k", "--top", type=click.IntRange(min=1), default=10, help="How many words.")
@click.option("--prefix", default="", help="Only words that start with this.")
@click.option("--allow-unk/--no-allow-unk", default=True, help="List <unk> too.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list of pairs.")
@arguments.loading_options
def predict(
    model_path: str,
    context: tuple[str, ...],
    top: int,
    prefix: str,
    allow_unk: bool,
    as_json: bool,
    **loading: Any,
) -> None:
    """Print the most likely words after CONTEXT, with their probabilities.

    Start CONTEXT with '<s>' for the start of a sentence.
    """
    model = ngramkit.load(model_path, **loading)
    best = model.predict(" ".join(context), top, prefix, allow_unk=allow_unk)
    if as_json:
        click.echo(json.dumps(best))
        return
    for word, prob in best:
        click.echo(b"%s\t%.6g" % (as_cells(f"{shown(word)}\n".encode())[:-1], prob))


@click.command()
@click.argument("model_path", metavar="[MODEL]", type=click.Path(readable=False), required=False)
@click.option("-c", "--count", type=click.IntRange(min=0), default=1, help="How many sentences.")
@click.option("--prompt", default="", help="Start each sentence with this.")
@click.option("--seed", type=click.IntRange(min=0), help="The same seed gives the same text.")
@click.option("--temperature", default=1.0, help="Lower is safer; 0 takes the likeliest word.")
@click.option("--top-k", type=click.IntRange(min=1), help="Pick among so many best words.")
@click.option("--top-p", type=float, help="Pick among the best words that add up to this.")
@click.option("--max-words", type=click.IntRange(min=1), help="Stop a sentence after so many.")
@click.option("--allow-unk", is_flag=True, help="Let <unk> be generated.")
@click.option("--prior", metavar="WORDS", help="In place of MODEL, draw one over these words.")
@click.option(
    "-n", "--order", type=click.IntRange(1, MAX_ORDER), help="With --prior.  [default: 3]"
)
@click.option("--alpha", type=float, help="With --prior.  [default: 1]")
@arguments.loading_options
def generate(
    model_path: str | None,
    prior: str | None,
    order: int | None,
    alpha: float | None,
    **options: Any,
) -> None:
    """Print random sentences, from a model or from a draw of a Dirichlet prior."""
    loading = arguments.take_loading(options)
    if prior is not None and model_path is None:
        source = ngramkit.DirichletPrior(prior.split(), order or 3, 1.0 if alpha is None else alpha)
        sentences = source.draw(options["seed"]).generate(**options)
    elif model_path is not None and (prior, order, alpha) == (None, None, None):
        sentences = ngramkit.load(model_path, **loading).generate(**options)
    else:
        raise click.UsageError(
            "give either MODEL or --prior 'some words'. -n (the order) and --alpha go with "
            "--prior; --count is the number of sentences."
        )
    click.echo("".join(f"{shown(sentence)}\n" for sentence in sentences).encode(), nl=False)
