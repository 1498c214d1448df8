"""Time the other methods, prediction and generation; write their tables in docs/performance.md."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import click
import markovify
import numpy as np
import treebank
from measure import NGRAMKIT, in_turns, publish, row, run, timed

import ngramkit
from ngramkit.smoothing.methods import METHODS
from ngramkit.smoothing.recipe import DEFAULT_SMOOTHING

SENTENCES = 20_000


def training(text: Path, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory(dir=text.parent) as folder:
        output = Path(folder, "model.ngk")

        def train(name: str) -> float:
            output.unlink(missing_ok=True)
            return run([NGRAMKIT, "train", text, "--smoothing", name, "-o", output]).seconds

        jobs = {name: partial(train, name) for name in METHODS}
        in_turns(jobs, 1)  # compiles
        seconds = in_turns(jobs, rounds)
    return [
        "| smoothing | training on `medium` | against the default |",
        "|---|--:|--:|",
        *(
            row(name, f"{s:.2f} s", f"{s / seconds[DEFAULT_SMOOTHING]:.2f}")
            for name, s in seconds.items()
        ),
    ]


def per_token(generate: Callable[[], list[int]]) -> Callable[[], float]:
    """`generate` returns the length of each sentence. Its end counts as a token too."""

    def job() -> float:
        started = time.perf_counter()
        lengths = generate()
        return (time.perf_counter() - started) / (sum(lengths) + len(lengths)) * 1e9

    return job


def generation(name: str, lines: list[str], rounds: int) -> str:
    model = ngramkit.train(lines, order=3)
    chain = markovify.Chain([line.split() for line in lines], state_size=2).compile(inplace=True)
    jobs = {
        "theirs": per_token(lambda: [len(chain.walk()) for _ in range(SENTENCES)]),
        "ours": per_token(lambda: [s.count(" ") + bool(s) for s in model.generate(SENTENCES)]),
        "single": per_token(lambda: [len(model.generate()[0].split()) for _ in range(SENTENCES)]),
    }
    times = in_turns(jobs, rounds)
    return row(
        name,
        f"{len(model.vocabulary):,}",
        f"{times['theirs']:.0f} ns",
        f"{times['ours']:.0f} ns",
        f"**{times['theirs'] / times['ours']:.1f}x**",
        f"{times['theirs'] / times['single']:.1f}x",
    )


def prediction(corpora: Path) -> str:
    model = ngramkit.train(corpora / "medium.txt")
    with (corpora / "test.txt").open(encoding="utf-8") as file:
        sentences = [["<s>", *line.split()] for line in islice(file, 300)]
    cases = [
        (" ".join(s[max(at - 4, 0) : at]), s[at]) for s in sentences for at in range(1, len(s))
    ]

    def median(letters: int) -> float:
        calls = (partial(model.predict, context, 10, word[:letters]) for context, word in cases)
        return statistics.median(timed(call)() for call in calls) * 1e6

    return (
        f"- `predict(k=10)` on the `medium` model takes {median(0):.0f} us at the median, and "
        f"{median(2):.0f} us with a prefix of two letters."
    )


def drawn_contexts(rounds: int) -> str:
    words = [f"w{number}" for number in range(500)]
    random = np.random.default_rng(0)

    def scoring(alpha: float) -> float:
        model = ngramkit.DirichletPrior(words, order=6, alpha=alpha).draw()
        sentences = random.choice(words, (100, 199)).tolist()
        return timed(lambda: [model.score(sentence) for sentence in sentences])() / 20_000

    seconds = in_turns({str(alpha): partial(scoring, alpha) for alpha in (1, 0.001)}, rounds)
    rates = " and ".join(f"{1 / s:,.0f} at alpha {alpha}" for alpha, s in seconds.items())
    return f"- New contexts that a drawn 6-gram over 500 words scores in a second: {rates}."


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=5, help="Runs of each job; the median counts.")
def main(corpora: Path, rounds: int) -> None:
    methods = training(corpora / "medium.txt", rounds)
    medium = (corpora / "medium.txt").read_text(encoding="utf-8").splitlines()
    generating = [
        "| trigram text | words | markovify | ours | speed-up | one sentence a call |",
        "|---|--:|--:|--:|--:|--:|",
        generation("Penn Treebank", treebank.penn["train"].strip().splitlines(), rounds),
        generation("a tenth of `medium`", medium[: len(medium) // 10], rounds),
        generation("`medium`", medium, rounds),
    ]
    publish("textbook", methods, generating, [prediction(corpora), drawn_contexts(rounds)])


if __name__ == "__main__":
    main()
