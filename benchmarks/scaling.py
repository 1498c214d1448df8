"""Time training within a memory budget and on Dask; write the tables in docs/scaling.md."""

import contextlib
import os
import shutil
import statistics
import string
import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
from distributed import LocalCluster
from measure import NGRAMKIT, Command, Run, in_turns, kenlm_program, making, publish, row

GIB = 1 << 30
COPIES = 10


def write_relabelled(text: Path, path: Path) -> None:
    """Each copy has its alphabet shifted, so nearly all its words and n-grams are new."""
    letters = string.ascii_letters.replace("s", "").encode()  # so that no word becomes <s>
    data = text.read_bytes()
    with path.open("wb") as file:
        for shift in range(COPIES):
            file.write(data.translate(bytes.maketrans(letters, letters[shift:] + letters[:shift])))


@contextlib.contextmanager
def disk_use(folder: Path) -> Iterator[list[int]]:
    """Yield a list that grows with samples of the bytes that are newly in use on a disk."""
    samples, done, before = [0], threading.Event(), shutil.disk_usage(folder).used

    def sample() -> None:
        while not done.wait(0.1):
            samples.append(shutil.disk_usage(folder).used - before)

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def measured(output: Path, command: Command) -> tuple[Run, int]:
    output.unlink(missing_ok=True)
    with disk_use(output.parent) as samples:
        result = making(output, command)
    return result, max(samples)


def budgets(large: Path, work: Path, rounds: int) -> list[str]:
    ours, arpa, longer = work / "m.ngk", work / "m.arpa", work / "longer.txt"
    train = [NGRAMKIT, "train", "--memory"]
    lmplz = [kenlm_program("lmplz"), "-o", "5", "-S", "1G", "-T", str(work / "t")]
    jobs = {
        "`lmplz -S 1G`, to ARPA": (arpa, [*lmplz, "--text", large, "--arpa", arpa]),
        "`--memory 1G`, to ARPA": (arpa, [*train, "1G", large, "-o", arpa]),
        "`--memory 1G`": (ours, [*train, "1G", large, "-o", ours]),
        "`--memory 4G`, ten times the text": (ours, [*train, "4G", longer, "-o", ours]),
    }
    write_relabelled(large, longer)
    making(*jobs["`--memory 1G`, to ARPA"])  # compiles
    runs: dict[str, list[tuple[Run, int]]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            runs[name].append(measured(*job))
            job[0].unlink()

    with large.open("rb") as lines:
        words = sum(len(line.split()) for line in lines)
    seconds = [statistics.median(run.seconds for run, _ in found) for found in runs.values()]
    rows = [
        "| job | words | time | per word | against `lmplz` | peak memory | peak disk, per word |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for (name, found), time, copies in zip(runs.items(), seconds, (1, 1, 1, COPIES), strict=True):
        count = words * copies
        rows.append(
            row(
                *(name, f"{count / 1e6:.1f}M", f"{time:.1f} s", f"{time / count * 1e9:.0f} ns"),
                f"**{seconds[0] / time:.1f}x**" if copies == 1 else "",
                f"{max(run.peak_bytes for run, _ in found) / GIB:.2f} GiB",
                f"{max(disk for _, disk in found) / count:.0f} B",
            )
        )
    return rows


def workers(large: Path, work: Path, rounds: int) -> list[str]:
    """Each cluster has as many cores as workers, and the command runs on those cores too."""
    output, cores = work / "m.ngk", sorted(os.sched_getaffinity(0))

    def seconds(cluster: LocalCluster, count: int) -> float:
        os.sched_setaffinity(0, cores[:count] if count else cores)
        options = ["--memory", "1G", "--scheduler", cluster.scheduler_address]
        return making(output, [NGRAMKIT, "train", large, "-o", output, *options]).seconds

    with contextlib.ExitStack() as stack:
        jobs = {}
        for count in (1, 2):
            os.sched_setaffinity(0, cores[:count])
            cluster = LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # of its health checks
                memory_limit=None,
            )
            stack.enter_context(cluster)
            jobs[f"{count}, with as many cores"] = partial(seconds, cluster, count)
            jobs[f"{count}, with all cores for the command"] = partial(seconds, cluster, 0)
            seconds(cluster, count)  # workers load their kernels
        del jobs["2, with as many cores"]
        times = in_turns(jobs, rounds)
    os.sched_setaffinity(0, cores)
    best = min(times.values())
    return [
        "| Dask workers | time | against two workers |",
        "|---|--:|--:|",
        *(row(name, f"{time:.1f} s", f"**{time / best:.2f}x**") for name, time in times.items()),
    ]


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("tables", nargs=-1, type=click.Choice(["budgets", "workers"]))
@click.option("--rounds", default=3, help="Runs of each job; the median counts.")
def main(corpora: Path, tables: tuple[str, ...], rounds: int) -> None:
    for table in (budgets, workers):
        if table.__name__ in tables or not tables:
            with tempfile.TemporaryDirectory(dir=corpora) as folder:
                rows = table(corpora / "large.txt", Path(folder), rounds)
            publish(table.__name__, rows, page="scaling")


if __name__ == "__main__":
    main()
