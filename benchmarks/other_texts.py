"""Race KenLM on kinds of text that nothing was tuned to; write the table in docs/timings.md."""

import json
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import click
import sentencepiece
from measure import NGRAMKIT, in_turns, kenlm_program, making, publish, row, run
from workloads import first_words
from xopen import xopen

KENLM_CALLS = Path(__file__).with_name("kenlm_calls.py")
KENLM_MAX_ORDER = 6
CALLS = {
    "batch 1": "score",
    "score": "score",
    "token_scores": "full_scores",
    "advance": "BaseScore",
}


class Case(NamedTuple):
    name: str
    training: Path
    held_out: Path
    order: int = 5


def write_case(work: Path, name: str, lines: list[str], order: int = 5, suffix: str = "") -> Case:
    """Both toolkits get the same tokens, with spaces between. Every twentieth line is held out."""
    case = Case(name, work / f"{name}.txt{suffix}", work / f"{name}.test", order)
    case.held_out.write_text("".join(f"{line}\n" for line in lines[::20]), encoding="utf-8")
    with xopen(case.training, "wt", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for number, line in enumerate(lines) if number % 20)
    return case


def characters(lines: list[str]) -> list[str]:
    return [" ".join(line.replace(" ", "_")) for line in lines]


def subword_ids(lines: list[str], work: Path) -> list[str]:
    options = {"model_prefix": work / "pieces", "vocab_size": 8000, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(lines[:20_000]), **options)
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(work / "pieces.model"))
    return [" ".join(map(str, ids)) for ids in pieces.encode(lines)]


def write_cases(corpora: Path, work: Path) -> list[Case]:
    def read(name: str) -> list[str]:
        return (corpora / f"{name}.txt").read_text(encoding="utf-8").splitlines()

    english = first_words(read("medium"), 2 * 10**6)
    long_lines = [" ".join(english[start::40]) for start in range(40)]
    return [
        write_case(work, "Russian", read("Russian")),
        write_case(work, "Hindi", read("Hindi")),
        write_case(work, "Chinese characters", characters(read("Chinese"))),
        write_case(work, "English characters", characters(english[:30_000]), KENLM_MAX_ORDER),
        write_case(work, "English characters, order 12", characters(english[:30_000]), 12),
        write_case(work, "subword ids", subword_ids(english, work)),
        write_case(work, "lines of 50,000 words", long_lines),
        *(
            write_case(work, f"English in .{name}", english, 5, f".{name}")
            for name in ("gz", "bz2", "xz")
        ),
    ]


def cells(case: Case, work: Path, rounds: int) -> Iterator[str]:
    ours, arpa, binary = work / "ours.ngk", work / "theirs.arpa", work / "theirs.bin"
    train = [NGRAMKIT, "train", case.training, "-n", str(case.order), "-o", ours]
    lmplz = [kenlm_program("lmplz"), "-o", str(case.order), "-S", "1G", "--discount_fallback"]
    lmplz += ["-T", work, "--text", case.training, "--arpa", arpa]
    making(ours, train)  # compiles
    peak = making(ours, train).peak_bytes
    yield f"{json.loads(run([NGRAMKIT, 'info', ours, '--json']).output)['training']['tokens']:,}"
    jobs = {
        "ours": lambda: making(ours, train).seconds,
        "lmplz": lambda: making(arpa, lmplz).seconds,
    }
    seconds = in_turns(jobs, rounds)
    yield f"{seconds['ours']:.2f} s, {peak / 1e6:.0f} MB"
    yield f"{seconds['lmplz'] / seconds['ours']:.1f}x"
    if case.order > KENLM_MAX_ORDER or case.training.suffix != ".txt":
        yield from [""] * len(CALLS)
        return
    run([kenlm_program("build_binary"), arpa, binary])
    output = run([sys.executable, KENLM_CALLS, ours, binary, case.held_out]).output
    times = json.loads(output.splitlines()[-1])
    yield from (f"{times[f'kenlm {peer}'] / times[call]:.1f}x" for call, peer in CALLS.items())


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=3, help="Runs of each job; the median counts.")
def main(corpora: Path, rounds: int) -> None:
    rows = [
        "| text | tokens | `train` | against `lmplz` | `score_batch`, one thread | `score` "
        "| `token_scores` | `advance` |",
        "|---|" + "--:|" * 7,
    ]
    with tempfile.TemporaryDirectory(dir=corpora) as folder:
        with ProcessPoolExecutor(1) as pool:  # or our own peak would count as every child's
            cases = pool.submit(write_cases, corpora, Path(folder)).result()
        rows += [row(case.name, *cells(case, Path(folder), rounds)) for case in cases]
    publish("other texts", rows, page="timings")


if __name__ == "__main__":
    main()
