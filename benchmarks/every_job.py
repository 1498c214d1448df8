"""Time every command and call on three sizes of input; write the tables of docs/timings.md."""

import contextlib
import re
import shlex
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
from every_call import CALLS
from measure import NGRAMKIT, Run, publish, row, run
from workloads import SIZES, write_workload

EVERY_CALL = Path(__file__).with_name("every_call.py").resolve()
COMMANDS = [
    "train train.txt -o out.ngk",
    "train train.txt -o out.arpa",
    "train train.txt -o out.arpa.gz",
    "train train.txt -o out.bin",
    "train train.txt -o out.ngk --smoothing learned",
    "train train.txt -o out.ngk --dev short.txt",
    "train --counts counts.tsv -o out.ngk",
    "lmplz -o 5 --text train.txt --arpa out.arpa",
    "count train.txt -o out.tsv",
    "count train.txt --top 10",
    "compare train.txt --test short.txt -n 3",
    "info model.ngk",
    "convert model.arpa out.ngk",
    "convert model.ngk out.arpa",
    "convert model.ngk out.bin",
    "convert model.ngk out.ngk --bits 8",
    "prune model.ngk -o out.ngk --threshold 1e-7",
    "mix model.ngk other.ngk -o out.ngk --weights 1 1",
    "mix model.ngk other.ngk -o out.ngk --dev short.txt",
    "perplexity model.ngk text.txt",
    "score model.ngk text.txt",
    "score model.ngk text.txt --tokens",
    "query model.bin < text.txt",
    "filter model.ngk documents.jsonl",
    "rescore model.ngk nbest.txt",
    "predict model.ngk of the",
    "generate model.ngk --count LINES",
    "generate model.ngk --count 1000 --top-k 40",
    "generate model.ngk --count 1000 --top-p 0.9",
    "explain model.ngk < short.txt",
    "correct model.ngk short.txt",
    "decode model.ngk short.npz --labels labels.json",
]


def run_command(command: str) -> tuple[str, Run]:
    for output in Path().glob("out.*"):
        output.unlink()
    with open("text.txt", "rb") as text:
        lines = sum(1 for _ in text) if "LINES" in command else 0
    arguments, _, stdin = command.replace("LINES", str(lines)).partition(" < ")
    words = [Path(word) if "." in word else word for word in shlex.split(arguments)]
    result = run([NGRAMKIT, *words], stdin=Path(stdin) if stdin else None)
    return f"{result.seconds:.2f} s", result


def run_call(name: str) -> tuple[str, Run]:
    result = run([sys.executable, EVERY_CALL, name])
    micros = float(result.output.splitlines()[-1])
    return f"{micros:.1f} us" if micros < 1000 else f"{micros / 1000:,.1f} ms", result


def table(
    heading: str, jobs: dict[str, str], time: Callable[[str], tuple[str, Run]], folders: list[Path]
) -> list[str]:
    rows = [f"| {heading} | {' | '.join(SIZES)} |", "|---|" + "--:|" * len(SIZES)]
    for label, job in jobs.items():
        cells = []
        for folder in [folders[0], *folders]:  # the first run compiles
            with contextlib.chdir(folder):
                shown, result = time(job)
            cells.append(f"{shown}, {result.peak_bytes / 1e6:,.0f} MB")
        rows.append(row(label, *cells[1:]))
    return rows


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", metavar="PATTERN", help="Time the jobs that match, and write no table.")
@click.option("--keep", type=Path, metavar="DIR", help="Keep the inputs here, for later runs.")
def main(corpora: Path, only: str | None, keep: Path | None) -> None:
    wanted = re.compile(only or "").search
    with tempfile.TemporaryDirectory(dir=corpora) as temporary:
        folders = [Path(keep or temporary, str(words)).resolve() for words in SIZES.values()]
        with ProcessPoolExecutor(1) as pool:  # or our own peak would count as every child's
            for words, folder in zip(SIZES.values(), folders, strict=True):
                if not folder.exists():
                    pool.submit(write_workload, corpora, words, folder).result()
        commands = {f"`{command}`": command for command in filter(wanted, COMMANDS)}
        tables = {
            "commands": table("command", commands, run_command, folders),
            "calls": table(
                "call", {name: name for name in filter(wanted, CALLS)}, run_call, folders
            ),
        }
    for section, rows in tables.items() if only is None else ():
        publish(section, rows, page="timings")


if __name__ == "__main__":
    main()
