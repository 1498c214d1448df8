"""Time one Python call in a workload's folder: every_call.py NAME

Prints microseconds per call. every_job.py starts this as a process of its own, to see its memory.
"""

import statistics
import sys
import time
from collections import deque
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from workloads import LABELS

import ngramkit
from ngramkit import kenlm

SECONDS, MOST_CALLS = 0.5, 20_000


class Case:
    """What the calls need, made on first use. `line` moves on with each call."""

    def __init__(self) -> None:
        self.model = ngramkit.load("model.ngk")
        self.lines = Path("short.txt").read_text(encoding="utf-8").splitlines()
        self.line = self.context = self.word = ""

    @cached_property
    def probing(self) -> ngramkit.Model:
        return ngramkit.load("model.bin")

    @cached_property
    def module(self) -> kenlm.Model:
        return kenlm.Model("model.bin")

    @cached_property
    def counts(self) -> ngramkit.Counts:
        return ngramkit.count("train.txt")

    @cached_property
    def prior(self) -> ngramkit.DirichletPrior:
        return ngramkit.DirichletPrior(self.model.vocabulary[3:])

    @cached_property
    def posterior(self) -> ngramkit.Posterior:
        return self.prior.posterior("train.txt")

    @cached_property
    def drawn(self) -> ngramkit.DrawnModel:
        return self.posterior.draw(0)

    @cached_property
    def corrector(self) -> ngramkit.Corrector:
        return ngramkit.Corrector(self.model)

    @cached_property
    def decoder(self) -> ngramkit.CTCDecoder:
        return ngramkit.CTCDecoder(LABELS, self.model)

    @cached_property
    def frames(self) -> cycle:
        return cycle(list(np.load("short.npz").values()))


CALLS = {
    "`load`": lambda c: ngramkit.load("model.ngk"),
    "`load(verify=False)`": lambda c: ngramkit.load("model.ngk", verify=False),
    "`score`": lambda c: c.model.score(c.line),
    "`score` of tokens": lambda c: c.model.score(c.line.split()),
    "`score_batch` of one": lambda c: c.model.score_batch([c.line]),
    "`score_stream` of one": lambda c: list(c.model.score_stream([c.line])),
    "`evaluate` of one": lambda c: c.model.evaluate([c.line]),
    "`token_scores`": lambda c: c.model.token_scores(c.line),
    "`advance`": lambda c: c.model.advance(c.model.start(), c.word),
    "`in`": lambda c: c.word in c.model,
    "`prob`": lambda c: c.model.prob(c.word, c.context),
    "`distribution`": lambda c: c.model.distribution(c.context),
    "`predict`": lambda c: c.model.predict(c.context),
    "`predict` with a prefix": lambda c: c.model.predict(c.context, prefix=c.word[:3]),
    "`generate`": lambda c: c.model.generate(),
    "`generate(top_k=40)`": lambda c: c.model.generate(top_k=40),
    "`generate(top_p=0.9)`": lambda c: c.model.generate(top_p=0.9),
    "`explain`": lambda c: str(c.model.explain(c.line)),
    "`in`, of probing": lambda c: c.word in c.probing,
    "`predict`, of probing": lambda c: c.probing.predict(c.context, prefix=c.word[:1]),
    "`generate`, of probing": lambda c: c.probing.generate(),
    "`kenlm.Model.full_scores`": lambda c: list(c.module.full_scores(c.line)),
    "`kenlm.Model.BaseFullScore`": lambda c: c.module.BaseFullScore(
        kenlm.State(), c.word, kenlm.State()
    ),
    "`counts[ngram]`": lambda c: c.counts[c.context],
    "`counts.most_common(10)`": lambda c: c.counts.most_common(10),
    "`counts.items()`": lambda c: deque(c.counts.items(), 0),
    "`counts.estimate()`": lambda c: c.counts.estimate(),
    "`DirichletPrior`": lambda c: ngramkit.DirichletPrior(c.model.vocabulary[3:]),
    "`posterior`": lambda c: c.prior.posterior("train.txt"),
    "`posterior.mean()`": lambda c: c.posterior.mean(),
    "`posterior.interval`": lambda c: c.posterior.interval(c.word, c.context),
    "`prob`, of a draw": lambda c: c.drawn.prob(c.word, c.context),
    "`Corrector`": lambda c: ngramkit.Corrector(c.model),
    "`correct`": lambda c: c.corrector.correct(c.line),
    "`CTCDecoder`": lambda c: ngramkit.CTCDecoder(LABELS, c.model),
    "`decode`": lambda c: c.decoder.decode(next(c.frames)),
}


def main(name: str) -> None:
    case, times, deadline = Case(), [], np.inf
    for line in islice(cycle(case.lines), MOST_CALLS):
        *context, case.word = line.split()[:3]
        case.line, case.context = line, " ".join(context)
        started = time.perf_counter()
        CALLS[name](case)
        times.append(time.perf_counter() - started)
        if started > deadline:
            break
        deadline = min(deadline, time.perf_counter() + SECONDS)
    print(statistics.median(times[1:]) * 1e6)  # the first call makes what later ones use


if __name__ == "__main__":
    main(sys.argv[1])
