"""The inputs of every_job.py: a folder per size, with all that its commands and calls read."""

import json
import re
import string
from itertools import accumulate, islice, takewhile
from pathlib import Path

import numpy as np

import ngramkit

SIZES = {"1,000 words": 1000, "1M words": 10**6, "10M words": 10**7}
LABELS = ["<pad>", "|", *string.ascii_lowercase]
_LINES_PER_DOCUMENT = _HYPOTHESES_PER_LIST = 20


def first_words(lines: list[str], words: int) -> list[str]:
    totals = accumulate(line.count(" ") + 1 for line in lines)
    return lines[: 1 + len(list(takewhile(words.__gt__, totals)))]


def write_documents(text: Path, path: Path) -> None:
    with text.open(encoding="utf-8") as lines, path.open("w") as output:
        while document := "".join(islice(lines, _LINES_PER_DOCUMENT)):
            output.write(json.dumps({"id": output.tell(), "text": document.rstrip()}) + "\n")


def logits(line: str, random: np.random.Generator) -> np.ndarray:
    """Return noisy frames that spell a line, with a blank after each letter."""
    letters = "|".join(re.findall("[a-z]+", line.lower()))
    spelled = [label for letter in letters for label in (LABELS.index(letter), 0)]
    noise = random.normal(0, 1.5, (len(spelled), len(LABELS)))
    return (10 * np.eye(len(LABELS))[spelled] + noise).astype(np.float32)


def write_workload(corpora: Path, words: int, folder: Path) -> None:
    """Train on the first words of `large`. Its last ones, as many, are the text to work on."""
    folder.mkdir(parents=True)
    large = (corpora / "large.txt").read_text(encoding="utf-8").splitlines(keepends=True)
    training, text = first_words(large, words), first_words(large[::-1], words)
    short = first_words(text, max(words // 100, 1000))
    n_best = (
        f"{number // _HYPOTHESES_PER_LIST} ||| {line.strip().replace('|', '')} ||| x= 1 ||| -1.5\n"
        for number, line in enumerate(text)
    )
    for name, lines in {"train": training, "text": text, "short": short, "nbest": n_best}.items():
        (folder / f"{name}.txt").write_text("".join(lines), encoding="utf-8")
    write_documents(folder / "text.txt", folder / "documents.jsonl")
    (folder / "labels.json").write_text(json.dumps(LABELS))
    random = np.random.default_rng(0)
    np.savez(folder / "short.npz", *(logits(line, random) for line in short))

    model = ngramkit.train(training)
    for suffix in ("ngk", "arpa", "bin"):
        model.save(folder / f"model.{suffix}")
    ngramkit.train(text).save(folder / "other.ngk")
    ngramkit.count(training).save(folder / "counts.tsv")
