"""Measure learned smoothing, pruning, mixing and compact files; write docs/quality.md's tables."""

import os
import shlex
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import click
import kenlm
import treebank
from measure import NGRAMKIT, Command, in_turns, kenlm_program, making, publish, row, run, timed

import ngramkit

IRSTLM_PRUNE = "/usr/lib/irstlm/bin/prune-lm"  # where Debian puts it
PRUNED_SIZE = 500_000


def lines_of(path: Path) -> list[str]:
    return list(filter(str.strip, path.read_text(encoding="utf-8").splitlines()))


def seconds(output: Path, command: Command) -> float:
    return making(output, command).seconds


def perplexity(model: ngramkit.Model, test: list[str], work: Path, *, oovs: bool) -> float:
    """KenLM's figure for our ARPA, once KenLM agrees that some contexts sum to 1."""
    model.save(work / "judged.arpa")
    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    judge = kenlm.Model(str(work / "judged.arpa"), config)
    state, after = kenlm.State(), kenlm.State()
    words = [word for word in model.vocabulary if word != "<s>"]
    judge.BeginSentenceWrite(state)
    for word in " ".join(test[:3]).split()[:8]:
        total = sum(10 ** judge.BaseScore(state, other, after) for other in words)
        if abs(total - 1) > 1e-4:
            sys.exit(f"a context sums to {total}")
        judge.BaseScore(state, word, after)
        state, after = after, state
    scores = [s for line in test for s, _, oov in judge.full_scores(line) if oovs or not oov]
    return 10 ** (-sum(scores) / len(scores))


def smoothing(texts: dict[str, list[list[str]]], work: Path) -> list[str]:
    rows = ["| text | default | `learned` | `learned`, with `--dev` |", "|---|--:|--:|--:|"]
    for name, (train, dev, test) in texts.items():
        options = [{}, {"smoothing": "learned"}, {"smoothing": "learned", "dev": dev}]
        default, *others = (
            perplexity(ngramkit.train(train, **given), test, work, oovs=name == "Penn Treebank")
            for given in options
        )
        gains = (f"{value:.1f} (**{value / default - 1:.1%}**)" for value in others)
        rows.append(row(name, f"{default:.1f}", *gains))
    return rows


def sizes(train: list[str], test: list[str], work: Path) -> list[str]:
    rows = ["| n-grams | `train --size` | `prune` of the default model |", "|--:|--:|--:|"]
    for size in (100_000, 250_000, 500_000):
        models = ngramkit.train(train, size=size), ngramkit.train(train).prune(size)
        rows.append(
            row(f"{size:,}", *(f"{perplexity(m, test, work, oovs=True):.1f}" for m in models))
        )
    return rows


def mixing(
    small: list[str], general: list[str], dev: list[str], test: list[str], work: Path
) -> list[str]:
    words = ngramkit.count(small + general, 1).vocabulary[3:]
    both = [ngramkit.train(text, vocabulary=words) for text in (small, general)]
    mixed = ngramkit.mix(both, dev=dev)
    models = {
        "in-domain text alone": both[0],
        "general text alone": both[1],
        "both texts, concatenated": ngramkit.train(small + general),
        "`mix`, with the fitted weights held at their mean": ngramkit.mix(
            both, mixed.info()["training"]["mixed"]["mean_weights"]
        ),
        "`mix --dev`": mixed,
    }
    return [
        "| model | perplexity |",
        "|---|--:|",
        *(row(name, f"{perplexity(m, test, work, oovs=False):.1f}") for name, m in models.items()),
    ]


def compact(corpora: Path, work: Path) -> list[str]:
    model, test = ngramkit.train(corpora / "medium.txt"), lines_of(corpora / "test.txt")
    model.save(work / "m.arpa")
    model.save(work / "m.ngk", bits=8)
    options = ["-q", "8", "-b", "8", "-a", "255", "-T", str(work), "trie"]
    run([kenlm_program("build_binary"), *options, work / "m.arpa", work / "m.bin"])
    ours, theirs = ngramkit.load(work / "m.ngk"), kenlm.Model(str(work / "m.bin"))
    jobs = {
        "KenLM's array trie, `Model.score`": timed(lambda: list(map(theirs.score, test))),
        "ours, `score`": timed(lambda: list(map(ours.score, test))),
        "ours, `score_batch` on one thread": timed(lambda: ours.score_batch(test, threads=1)),
    }
    full, times = model.evaluate(test), in_turns(jobs, 5)
    rows = [
        "| 8 bits | bytes per n-gram | perplexity | per token | speed-up |",
        "|---|--:|--:|--:|--:|",
    ]
    for (name, time), file in zip(times.items(), ("m.bin", "m.ngk", "m.ngk"), strict=True):
        total = sum(map((theirs if file == "m.bin" else ours).score, test))
        change = 10 ** ((full.log_prob - total) / full.tokens) - 1
        size = (work / file).stat().st_size / sum(model.info()["ngrams"])
        speed = (
            f"{time / full.tokens * 1e9:.0f} ns",
            f"**{next(iter(times.values())) / time:.1f}x**",
        )
        rows.append(row(name, f"{size:.2f}", f"{change:+.2%}", *speed))
    return rows


def opengrm(script: str) -> Command:
    folder = os.environ.get("OPENGRM_BIN", "")
    if not shutil.which("ngramread", path=folder or None):
        sys.exit("OpenGrm was not found. Put it on PATH, or set OPENGRM_BIN to its folder.")
    return ["bash", "-ceo", "pipefail", f"PATH={shlex.quote(folder)}:$PATH; {script}"]


def speeds(corpora: Path, work: Path, rounds: int) -> list[str]:
    os.chdir(work)
    medium, out = corpora / "medium.txt", Path("out.arpa")
    lines = lines_of(medium)
    ngramkit.train(lines[:85_000], output="a.arpa")
    ngramkit.train(lines[-10_000:], output="b.arpa")
    train = [NGRAMKIT, "train", medium, "-o", "m.ngk"]
    read = "ngramread --ARPA {0}.arpa {0}.fst; ".format
    write = " | ngramprint --ARPA - out.arpa"
    shrink = f"ngramshrink --method=relative_entropy --target_number_of_ngrams={PRUNED_SIZE} a.fst"
    merge = "ngrammerge --method=model_merge --normalize --alpha=.5 --beta=.5 a.fst b.fst"
    prune, mix = ([NGRAMKIT, name, "-o", out, "a.arpa"] for name in ("prune", "mix"))
    dev = corpora / "dev.txt"
    contests = [
        ("`train --smoothing learned`", "our default", train, [*train, "--smoothing", "learned"]),
        (
            "the same with `--dev`",
            "our default",
            train,
            [*train, "--smoothing", "learned", "--dev", dev],
        ),
        (
            "`prune --threshold 1e-7`",
            "IRSTLM",
            [IRSTLM_PRUNE, "-t=1e-7", "a.arpa", out],
            [*prune, "--threshold", "1e-7"],
        ),
        (
            f"`prune --size {PRUNED_SIZE}`",
            "OpenGrm",
            opengrm(read("a") + shrink + write),
            [*prune, "--size", str(PRUNED_SIZE)],
        ),
        (
            "`mix --weights`",
            "OpenGrm",
            opengrm(read("a") + read("b") + merge + write),
            [*mix, "b.arpa", "--weights", "1", "1"],
        ),
    ]
    rows = ["| job | against | its time | ours | speed-up |", "|---|---|--:|--:|--:|"]
    for job, peer, *commands in contests:
        seconds(out, commands[1])  # compiles
        jobs = {str(n): partial(seconds, out, command) for n, command in enumerate(commands)}
        theirs, ours = in_turns(jobs, rounds).values()
        rows.append(row(job, peer, f"{theirs:.1f} s", f"{ours:.1f} s", f"**{theirs / ours:.2f}x**"))
    return rows


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("wikitext", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("only", nargs=-1)
@click.option("--rounds", default=3, help="Runs of each timed job; the median counts.")
def main(corpora: Path, wikitext: Path, only: tuple[str, ...], rounds: int) -> None:
    parts = ("train", "valid", "test")
    penn = [treebank.penn[part].splitlines() for part in parts]
    wiki = [lines_of(wikitext / f"{part}.txt") for part in parts]
    rfcs = [lines_of(corpora / f"{part}.txt") for part in ("medium", "dev", "test")]
    texts = {"Penn Treebank": penn, "WikiText-2": wiki, "`medium`": rfcs}
    with tempfile.TemporaryDirectory(dir=corpora) as folder:
        work = Path(folder)
        for table in (
            partial(smoothing, texts),
            partial(sizes, penn[0], penn[2]),
            partial(mixing, rfcs[0][:10_000], wiki[0], *rfcs[1:]),
            partial(compact, corpora),
            partial(speeds, corpora, rounds=rounds),
        ):
            if (name := table.func.__name__) in only or not only:
                publish(name, table(work), page="quality")


if __name__ == "__main__":
    main()
