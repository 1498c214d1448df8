"""A first look, on English text that ships with Python."""

import re

import click

import ngramkit
from ngramkit.cli.scores import describe_evaluation

_ORDER = 3
_HELD_OUT_EVERY = 10
_CONTEXT = "raises a"
_EXAMPLES = (
    "the function returns a new object",
    "object new a returns function the",
    "the walrus returns a new hat",
)


@click.command()
def demo() -> None:
    """Train on Python's own help text, then score, predict and generate."""
    sentences = _python_help_sentences()
    held_out = sentences[::_HELD_OUT_EVERY]
    training = [line for index, line in enumerate(sentences) if index % _HELD_OUT_EVERY]
    model = ngramkit.train(training, order=_ORDER)
    click.echo(
        f"Trained a {_ORDER}-gram model on {len(training):,} sentences of Python's help text: "
        f"{len(model.vocabulary):,} words, {sum(model.info()['ngrams']):,} n-grams.\n"
    )
    click.echo(f"On the held-out sentences:\n{describe_evaluation(model.evaluate(held_out))}\n")

    click.echo("Sentence scores (log10; nearer to zero is more likely):")
    for example in _EXAMPLES:
        click.echo(f"{model.score(example):8.2f}  {example}")

    click.echo("\nThe last one, word by word:\ntoken       bits  longest match")
    for token in model.token_scores(_EXAMPLES[-1]):
        match = "unknown word" if token.oov else f"{token.ngram_length}-gram"
        click.echo(f"{token.token:<10}{token.surprisal:6.1f}  {match}")

    click.echo(f"\nMost likely after {_CONTEXT!r}:")
    for word, prob in model.predict(_CONTEXT, k=4):
        click.echo(f"{prob:8.3f}  {word}")
    click.echo("\nGenerated:")
    for sentence in model.generate(3, seed=0, temperature=0.7, max_words=16):
        click.echo(f"  {sentence}")
    click.echo("\nNext, on your own text: ngramkit train corpus.txt -o model.ngk")


def _python_help_sentences() -> list[str]:
    """Return each sentence once: topics repeat each other, which would leak into held-out text."""
    from pydoc_data.topics import topics

    pieces = re.split(r"[.?!:]\s|\n\n", "\n\n".join(topics.values()).lower())
    sentences = (re.findall(r"[a-z_]+(?:[-\u2019][a-z]+)*", piece) for piece in pieces)
    return list(dict.fromkeys(" ".join(words) for words in sentences if len(words) >= 4))
