"""Measure decoding, correcting and rescoring; write the tables of their pages."""

import json
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import sacrebleu
from measure import in_turns, publish, row, timed

import ngramkit
from ngramkit.apps import tuning
from ngramkit.apps.ctc.decoder import ALPHAS, BETAS

Decode = Callable[[str, float, float], tuple[list[str], float]]


def plain_sentences(wikitext: Path) -> list[str]:
    """Upper case, with no headings, numbers or punctuation."""
    text = re.sub(r"(?m)^ *=.*|<unk>", " ", wikitext.read_text(encoding="utf-8"))
    sentences = re.split(r"\n| [.?!] ", re.sub(r" ('(?:[stdm]|ll|re|ve)\b)", r"\1", text).upper())
    return list(filter(None, (" ".join(re.findall(r"[A-Z]+(?:'[A-Z]+)*", s)) for s in sentences)))


def peer(python: str, module: str, model: Path, folder: Path) -> Decode:
    command = [python, Path(__file__).with_name("ctc_peer.py"), module, model, folder]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def decode(*request: object) -> tuple[list[str], float]:
        print(json.dumps(request), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return decode


def speech(folder: Path, arpa: Path, python: str) -> list[str]:
    labels, model = json.loads((folder / "labels.json").read_text()), ngramkit.load(arpa)
    references, frames = {}, {}
    for name in ("tune", "test"):
        rows = dict(x.split("\t") for x in (folder / f"{name}.tsv").read_text().splitlines())
        arrays = np.load(folder / f"{name}.npz")
        references[name] = list(rows.values())
        frames[name] = [arrays[key].astype(np.float32) for key in rows]

    def ours(**options: object) -> Decode:
        decoder = ngramkit.CTCDecoder(labels, model, **options)

        def decode(name: str, alpha: float, beta: float) -> tuple[list[str], float]:
            decoder.alpha, decoder.beta, started = alpha, beta, time.perf_counter()
            return [decoder.decode(x).text for x in frames[name]], time.perf_counter() - started

        return decode

    def error_rate(decode: Decode, name: str, alpha: float, beta: float) -> float:
        counts = map(tuning.word_errors, decode(name, alpha, beta)[0], references[name])
        return tuning.error_rate(np.sum(list(counts), axis=0))

    decoders = {
        "pyctcdecode": peer(python, "pyctcdecode", arpa, folder),
        "ctc-beam-decoder": peer(python, "ctc_beam_decoder", arpa, folder),
        "ours": ours(),
        "ours, 200 random hotwords": ours(
            hotwords=random.Random(0).sample(model.vocabulary[3:], 200)
        ),
        "ours, closed vocabulary": ours(closed_vocabulary=True),
    }
    times = in_turns({n: lambda d=d: d("test", 0.5, 1.5)[1] for n, d in decoders.items()}, 9)
    rows = [
        "| decoder | word errors | tuned | frames a second | against the C++ |",
        "|---|--:|--:|--:|--:|",
    ]
    for name, decode in decoders.items():
        weights = [(0.5, 1.5)]
        if name != "ctc-beam-decoder":  # which would reload the model for each
            cost = partial(error_rate, decode, "tune")
            weights.append(tuning.tuned(cost, weights[0], ALPHAS, BETAS)[:2])
        rates = [*(f"{error_rate(decode, 'test', *pair):.1%}" for pair in weights), ""][:2]
        speed = sum(map(len, frames["test"])) / times[name]
        rows.append(
            row(
                name,
                *rates,
                f"{round(speed, -3):,.0f}",
                f"**{times['ctc-beam-decoder'] / times[name]:.1f}x**",
            )
        )
    return rows


def spelling(holbrook: Path, model: ngramkit.Model) -> list[str]:
    pairs = [line.split("\t") for line in holbrook.read_text().splitlines()]
    rows = ["| lines | errors fixed | right words broken | words a second |", "|---|--:|--:|--:|"]
    ngramkit.Corrector(model).correct(pairs[0][0])  # loads the kernels
    for name, part in (("odd, tuned on", pairs[::2]), ("even", pairs[1::2]), ("all", pairs)):
        corrector, started = ngramkit.Corrector(model), time.perf_counter()
        lines = [corrector.correct(typed) for typed, _ in part]
        seconds = time.perf_counter() - started
        typed, meant, found = (
            np.array(" ".join(x).split()) for x in (*zip(*part, strict=True), lines)
        )
        shares = (found == meant)[typed != meant].mean(), (found != meant)[typed == meant].mean()
        rows.append(
            row(name, *(f"{x:.1%}" for x in shares), f"{round(len(typed) / seconds, -3):,.0f}")
        )
    return rows


def translation(folder: Path, model: ngramkit.Model, work: Path) -> list[str]:
    lines = (folder / "nbest.out").read_text(encoding="utf-8").splitlines()
    references = (folder / "reference.100.txt").read_text(encoding="utf-8").splitlines()
    halves = [[x for x in lines if int(x.split("|")[0]) % 2 == half] for half in (0, 1)]
    rescorer = ngramkit.Rescorer(model, alpha=0)

    def bleu(half: int) -> str:
        texts = [best.text for _, (best,) in rescorer.rescore(halves[half], 1)]
        score = sacrebleu.corpus_bleu(texts, [references[half::2]], lowercase=True, force=True)
        return f"{score.score:.2f}"

    before = bleu(0), bleu(1)
    rescorer.tune(halves[0], references[::2])
    (work / "lists").write_text("\n".join(lines * 30), encoding="utf-8")
    (work / "texts").write_text("\n".join(x.split("|||")[1] for x in lines * 30), encoding="utf-8")
    jobs = {
        "rescore": timed(lambda: list(rescorer.rescore(work / "lists", 1))),
        "score": timed(lambda: model.score_batch(work / "texts")),
    }
    rescoring, scoring = (round(30 * len(lines) / t, -4) for t in in_turns(jobs, 5).values())
    speeds = (
        f"Per second: {rescoring:,.0f} hypotheses, or {scoring:,.0f} bare texts by `score_batch`."
    )
    print(speeds)
    return [
        "| BLEU | tuning half | held-out half |",
        "|---|--:|--:|",
        row("the system's own choice", *before),
        row(
            f"rescored, with alpha {rescorer.alpha:g} and beta {rescorer.beta:g}", bleu(0), bleu(1)
        ),
        "",
        speeds,
    ]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("peers_python", type=click.Path(exists=True))
def main(data: Path, peers_python: str) -> None:
    wikitext = data / "wikitext-2" / "train.txt"
    sentences = plain_sentences(wikitext)
    with tempfile.TemporaryDirectory() as folder:
        arpa = Path(folder, "speech.arpa")
        ngramkit.train(sentences, 4, output=arpa)
        publish("speech", speech(data / "speech", arpa, peers_python), page="speech")
        rows = spelling(
            data / "spelling/holbrook.tsv", ngramkit.train(sentences, 4, lowercase=True)
        )
        publish("spelling", rows, page="spelling")
        rows = translation(data / "nbest", ngramkit.train(wikitext, lowercase=True), Path(folder))
        publish("translation", rows, page="rescoring")


if __name__ == "__main__":
    main()
