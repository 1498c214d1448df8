"""Timing rivals side by side, and publishing the tables."""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

NGRAMKIT = str(Path(sys.executable).with_name("ngramkit"))
DOCS = Path(__file__).parents[1] / "docs"
_KEPT_OUTPUT_BYTES = 1 << 20

# As `pip install` does. An editable install may otherwise parse its sources on every run.
compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)

Command = Sequence[str | Path]


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


def run(command: Command, stdin: Path | None = None, env: Mapping[str, str] | None = None) -> Run:
    """Time a whole process. Every file that it names is read first, so that none waits for disk."""
    for path in [*command, stdin]:
        if isinstance(path, Path) and path.is_file():
            warm(path)
    with tempfile.TemporaryFile() as log, open(stdin or os.devnull, "rb") as source:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=source, stdout=log, stderr=log, env={**os.environ, **(env or {})}
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(max(log.tell() - _KEPT_OUTPUT_BYTES, 0))
        output = log.read().decode(errors="replace")
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{output}")
    return Run(seconds, usage.ru_maxrss * 1024, output)


def making(output: Path, command: Command) -> Run:
    output.unlink(missing_ok=True)
    os.sync()  # so that nobody pays for a rival's unwritten output
    return run(command)


def kenlm_program(name: str) -> str:
    return shutil.which(name, path=os.environ.get("KENLM_BIN")) or sys.exit(
        f"KenLM's {name} was not found. Put it on PATH, or set KENLM_BIN to its folder."
    )


def warm(path: Path) -> None:
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass


def in_turns(jobs: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Return each job's median. They take turns, so that a noisy minute slows them all."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            times[name].append(job())
    return {name: statistics.median(values) for name, values in times.items()}


def timed(call: Callable[[], object]) -> Callable[[], float]:
    def job() -> float:
        started = time.perf_counter()
        call()
        return time.perf_counter() - started

    return job


def row(*cells: str) -> str:
    """Return a row of a table, and show it now."""
    line = f"| {' | '.join(cells)} |"
    print(line, file=sys.stderr)
    return line


def publish(section: str, *paragraphs: Sequence[str], page: str = "performance") -> None:
    """Replace what stands between a section's two comments in a page of the manual."""
    start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
    path = DOCS / f"{page}.md"
    text = path.read_text()
    body = "\n\n".join(map("\n".join, paragraphs))
    path.write_text(f"{text.split(start)[0]}{start}\n{body}\n{end}{text.split(end)[1]}")
