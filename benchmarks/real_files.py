"""Time KenLM's binaries, `filter` and the tokenizers; write their tables in docs/performance.md."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import click
import kenlm
import numpy as np
from measure import NGRAMKIT, Command, in_turns, kenlm_program, making, publish, row, run, timed
from workloads import write_documents

import ngramkit

HERE = Path(__file__).parent


def seconds(output: Path, command: Command) -> float:
    return making(output, command).seconds


def ratio(job: str, peer: str, theirs: float, ours: float, unit: str = "s") -> str:
    shown = (f"{value:.{2 * (unit == 's')}f} {unit}" for value in (theirs, ours))
    return row(job, peer, *shown, f"**{theirs / ours:.1f}x**")


def writing(work: Path, rounds: int) -> list[str]:
    arpa, ours, theirs = work / "m.arpa", work / "ours.bin", work / "theirs.bin"
    jobs = {
        "theirs": partial(seconds, theirs, [kenlm_program("build_binary"), arpa, theirs]),
        "ARPA": partial(seconds, ours, [NGRAMKIT, "convert", arpa, ours]),
        "our file": partial(seconds, ours, [NGRAMKIT, "convert", work / "m.ngk", ours]),
    }
    jobs["our file"]()  # compiles
    times = in_turns(jobs, rounds)
    return [
        ratio(f"{name} to probing", "`build_binary`", times["theirs"], times[name])
        for name in ("ARPA", "our file")
    ]


def scoring_in_place(binary: Path, lines: list[str]) -> list[str]:
    ours, theirs = ngramkit.load(binary), kenlm.Model(str(binary))
    jobs = {
        "theirs": timed(lambda: [theirs.score(line) for line in lines]),
        "`score`": timed(lambda: [ours.score(line) for line in lines]),
        "`score_batch`, one thread,": timed(lambda: ours.score_batch(lines, threads=1)),
    }
    tokens = sum(len(line.split()) + 1 for line in lines)
    times = {name: value / tokens * 1e9 for name, value in in_turns(jobs, 7).items()}
    peer = times.pop("theirs")
    return [ratio(f"{n} of probing", "`Model.score`", peer, t, "ns") for n, t in times.items()]


def filtering(corpora: Path, work: Path, rounds: int) -> tuple[list[str], str]:
    documents, output = work / "documents.jsonl", work / "output.jsonl"
    ours = [NGRAMKIT, "filter", work / "m.ngk", documents, "-o", output]
    peaks = []
    for name in ("medium", "large"):
        write_documents(corpora / f"{name}.txt", documents)
        peaks.append(making(output, ours).peak_bytes / 1e6)
    theirs = [sys.executable, HERE / "kenlm_filter.py", work / "theirs.bin", documents, output]
    commands = {"theirs": theirs, "our file": ours}
    commands["probing"] = [*ours[:2], work / "theirs.bin", *ours[3:]]
    times = in_turns({name: partial(seconds, output, c) for name, c in commands.items()}, rounds)
    rows = [
        ratio(f"`filter` of `large`, with {name}", "a Python loop", times["theirs"], times[name])
        for name in ("our file", "probing")
    ]
    note = "- `filter` peaks at {:.0f} MB on `medium` and {:.0f} MB on `large`, model included."
    return rows, note.format(*peaks)


def tokenizing(text: Path, rounds: int) -> list[str]:
    lines = text.read_text(encoding="utf-8").splitlines()
    numbers: dict[str, int] = {}
    arrays = [np.array([numbers.setdefault(w, len(numbers)) for w in x.split()]) for x in lines]
    cases = {
        "`whitespace`": (lines, {}),
        "`whitespace`, lower case": (lines, {"lowercase": True}),
        "`words`": (lines, {"tokenizer": "words"}),
        "`chars`": (lines, {"tokenizer": "chars"}),
        "integer arrays": (arrays, {}),
    }
    rows = ["| tokens | training, per token | `score_batch`, per token |", "|---|--:|--:|"]
    for name, (sentences, options) in cases.items():
        train = partial(ngramkit.train, sentences, **options)
        model = train()
        jobs = {"train": timed(train), "score": timed(partial(model.score_batch, sentences))}
        tokens = model.info()["training"]["tokens"]
        rows.append(
            row(name, *(f"{t / tokens * 1e9:.0f} ns" for t in in_turns(jobs, rounds).values()))
        )
    return rows


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=3, help="Runs of each job; the median counts.")
def main(corpora: Path, rounds: int) -> None:
    speeds = ["| job | peer | peer's | ours | speed-up |", "|---|---|--:|--:|--:|"]
    with tempfile.TemporaryDirectory(dir=corpora) as folder:
        work = Path(folder)
        for name in ("m.ngk", "m.arpa"):
            run([NGRAMKIT, "train", corpora / "medium.txt", "-o", work / name])
        speeds += writing(work, rounds)
        rows, memory = filtering(corpora, work, rounds)
        held_out = (corpora / "test.txt").read_text(encoding="utf-8").splitlines()
        speeds += rows + scoring_in_place(work / "theirs.bin", held_out)
    publish("real files", speeds, [memory], tokenizing(corpora / "medium.txt", rounds))


if __name__ == "__main__":
    main()
