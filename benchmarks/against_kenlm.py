"""Run ngramkit and KenLM side by side, and write the tables in docs/performance.md."""

import json
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import click
import treebank
from chart import draw_speed_ups
from measure import DOCS, NGRAMKIT, Command, in_turns, kenlm_program, making, publish, row, run

HERE = Path(__file__).parent
LMPLZ_MEMORY_SIZES = ("1G", "4G")
MB = 1e6


class Report:
    def __init__(self) -> None:
        self.speeds = [
            "| job | text | peer | peer's | ours | speed-up |",
            "|---|---|---|--:|--:|--:|",
        ]
        self.sizes = [
            "| text | n-grams | our file, bytes each | KenLM probing, bytes each "
            "| our peak memory in training | 3 x file + 300 MB | `lmplz` peak |",
            "|---|--:|--:|--:|--:|--:|--:|",
        ]
        self.notes: list[str] = []

    def speed(self, job: str, text: str, peer: str, theirs: float, ours: float, unit: str) -> None:
        shown = [f"{value:.2f} s" if unit == "s" else f"{value:.0f} ns" for value in (theirs, ours)]
        self.speeds.append(row(job, text, peer, *shown, f"**{theirs / ours:.1f}x**"))


class Contest:
    """All jobs on one training text."""

    def __init__(self, name: str, text: Path, work: Path, report: Report, rounds: int) -> None:
        self.name, self.text, self.report, self.rounds = name, text, report, rounds
        self.native, self.our_arpa = work / "ours.ngk", work / "ours.arpa"
        self.arpa, self.probing = work / "theirs.arpa", work / "theirs.bin"
        self.work = work
        self.peaks: dict[Path, int] = {}

    def making(self, output: Path, command: Command) -> Callable[[], float]:
        def job() -> float:
            result = making(output, command)
            self.peaks[output] = result.peak_bytes
            return result.seconds

        return job

    def lmplz(self, memory: str) -> Callable[[], float]:
        files = ["-T", self.work, "--text", self.text, "--arpa", self.arpa]
        return self.making(self.arpa, [kenlm_program("lmplz"), "-o", "5", "-S", memory, *files])

    def train(self, with_binary: bool) -> None:
        memory = min(LMPLZ_MEMORY_SIZES, key=lambda size: self.lmplz(size)())
        binary = self.making(self.probing, [kenlm_program("build_binary"), self.arpa, self.probing])
        jobs = {
            "lmplz": self.lmplz(memory),
            "native": self.making(self.native, [NGRAMKIT, "train", self.text, "-o", self.native]),
            "arpa": self.making(self.our_arpa, [NGRAMKIT, "train", self.text, "-o", self.our_arpa]),
        }
        seconds = in_turns(jobs | ({"binary": binary} if with_binary else {}), self.rounds)
        peer = f"`lmplz -S {memory}`"
        if with_binary:
            both = (f"{peer} + `build_binary`", seconds["lmplz"] + seconds["binary"])
        else:
            both = (peer, seconds["lmplz"])
            binary()
        self.report.speed("text to our file", self.name, *both, seconds["native"], "s")
        self.report.speed("text to ARPA", self.name, peer, seconds["lmplz"], seconds["arpa"], "s")

        ngrams = sum(json.loads(run([NGRAMKIT, "info", self.native, "--json"]).output)["ngrams"])
        size = self.native.stat().st_size
        memories = (self.peaks[self.native], 3 * size + 300 * MB, self.peaks[self.arpa])
        sizes = row(
            self.name,
            f"{ngrams:,}",
            *(f"{file.stat().st_size / ngrams:.1f}" for file in (self.native, self.probing)),
            *(f"{amount / MB:,.0f} MB" for amount in memories),
        )
        self.report.sizes.append(sizes)

    def load_arpa(self) -> None:
        def loading(module: str, call: str) -> Callable[[], float]:
            program = f"import sys, {module}; {module}.{call}(sys.argv[1])"
            return lambda: run([sys.executable, "-c", program, self.arpa]).seconds

        jobs = {"theirs": loading("kenlm", "Model"), "ours": loading("ngramkit", "load")}
        times = in_turns(jobs, self.rounds).values()
        self.report.speed("load ARPA", self.name, "`kenlm.Model`", *times, "s")

    def perplexity(self, ten_million_words: Path) -> None:
        query = [kenlm_program("query"), "-v", "summary", self.probing]
        jobs = {
            "theirs": lambda: run(query, stdin=ten_million_words).seconds,
            "ours": lambda: run([NGRAMKIT, "perplexity", self.native, ten_million_words]).seconds,
        }
        times = in_turns(jobs, self.rounds).values()
        self.report.speed("`ngramkit perplexity`, 10M words", self.name, "`query`", *times, "s")

    def calls(self, held_out: Path) -> None:
        result = run([sys.executable, HERE / "kenlm_calls.py", self.native, self.probing, held_out])
        times = json.loads(result.output.splitlines()[-1])
        for job, ours, theirs in [
            ("`score_batch`, one thread", "batch 1", "score"),
            ("`score_batch`, two threads", "batch 2", "score"),
            ("`score_batch` of token lists, one thread", "token lists", "score"),
            ("`score`", "score", "score"),
            ("`token_scores`", "token_scores", "full_scores"),
            ("`advance`", "advance", "BaseScore"),
        ]:
            peer = f"`Model.{theirs}`"
            self.report.speed(job, self.name, peer, times[f"kenlm {theirs}"], times[ours], "ns")


def write_inputs(corpora: Path, work: Path) -> None:
    for part in ("train", "test"):
        text = treebank.penn[part].replace("<unk>", "<rare>")  # lmplz refuses <unk>
        (work / f"penn.{part}").write_text(text.rstrip("\n") + "\n")
    with (corpora / "large.txt").open("rb") as large, (work / "last.txt").open("wb") as last:
        large.seek(-(corpora / "medium.txt").stat().st_size, os.SEEK_END)
        large.readline()
        shutil.copyfileobj(large, last)


def start_up(work: Path, report: Report) -> None:
    """Time the first run, with nothing compiled. Then compile all that is timed later."""
    first = run([NGRAMKIT, "demo"], env={"NUMBA_CACHE_DIR": str(work / "cold")}).seconds
    usage = in_turns({"help": lambda: run([NGRAMKIT, "--help"]).seconds}, 5)["help"]
    run([NGRAMKIT, "train", work / "penn.test", "-o", work / "warm.arpa"])
    run([NGRAMKIT, "perplexity", work / "warm.arpa", work / "penn.test"])
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "kenlm"))
    report.notes += [
        f"- `ngramkit --help` takes {usage:.2f} s. The first `ngramkit demo`, which compiles, "
        f"takes {first:.1f} s.",
        f"- Machine: {os.cpu_count()} cores of {processor[1] if processor else 'a CPU'}; "
        f"Python {platform.python_version()}, {versions}.",
    ]


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=3, help="Runs of each job; the median counts.")
def main(corpora: Path, rounds: int) -> None:
    report = Report()
    with tempfile.TemporaryDirectory(dir=corpora) as folder:
        work = Path(folder)
        write_inputs(corpora, work)
        start_up(work, report)

        penn = Contest("Penn Treebank", work / "penn.train", work, report, 2 * rounds + 1)
        penn.train(with_binary=True)
        penn.load_arpa()
        penn.calls(work / "penn.test")
        for name in ("medium", "large"):
            contest = Contest(name, corpora / f"{name}.txt", work, report, rounds)
            contest.train(with_binary=False)
            contest.load_arpa()
            contest.perplexity(work / "last.txt")
            contest.calls(corpora / "test.txt")
    publish("kenlm", report.speeds, report.sizes, report.notes)
    draw_speed_ups(report.speeds, "medium", DOCS / "speed.svg")


if __name__ == "__main__":
    main()
