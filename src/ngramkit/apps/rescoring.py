"""Reranking n-best lists by their own score + alpha x the model's log10 score + beta x words."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ngramkit.apps import tuning
from ngramkit.errors import OptionError, require_between
from ngramkit.model import Model
from ngramkit.system.arrays import F64
from ngramkit.system.threads import map_in_order, thread_count
from ngramkit.text.blocks import Block
from ngramkit.text.diagnosis import UnknownWords
from ngramkit.text.markers import Framing
from ngramkit.text.n_best import read_hypotheses
from ngramkit.text.sources import Text, read_text, with_options

_GRID = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2]  # times the spread of a list's own scores
_LEAST_LOG_PROB = -1e6
_METRICS = {
    "bleu": (tuning.bleu_counts, tuning.bleu, -1),
    "wer": (tuning.word_errors, tuning.error_rate, 1),
}


class Hypothesis(NamedTuple):
    text: str
    score: float  # the new one
    own_score: float
    lm_score: float
    place: int  # in the list as it was read, from 0


class NBest(NamedTuple):
    """One source sentence's list."""

    id: Any
    texts: bytes  # a line each
    features: F64  # rows of own scores, the model's scores, and numbers of words

    def ranked(self, alpha: float, beta: float, k: int | None) -> list[Hypothesis]:
        own, lm_scores, words = self.features
        scores = own + alpha * np.maximum(lm_scores, _LEAST_LOG_PROB) + beta * words
        texts, best = self.texts.split(b"\n"), np.argsort(-scores, kind="stable")[:k].tolist()
        return [
            Hypothesis(
                texts[n].decode(errors="replace").strip(),
                scores.item(n),
                own.item(n),
                lm_scores.item(n),
                n,
            )
            for n in best
        ]


class Rescorer:
    """Takes Moses's `id ||| text ||| features ||| score`, or JSON Lines with those three keys.

    The lines of one id must stand together.
    """

    def __init__(self, model: Model, alpha: float = 0.5, beta: float = 0.0) -> None:
        self._model = model
        self.alpha = require_between("alpha", alpha, -1e6, 1e6)
        self.beta = require_between("beta", beta, -1e6, 1e6)

    def rescore(
        self,
        n_best: Text,
        k: int | None = None,
        *,
        encoding: str | None = None,
        threads: int | None = None,
    ) -> Iterator[tuple[Any, list[Hypothesis]]]:
        """Yield each id with its `k` best hypotheses, or all of them, in constant memory."""
        for found in self._lists(with_options(n_best, encoding), threads):
            yield found.id, found.ranked(self.alpha, self.beta, k)

    def tune(
        self,
        n_best: Text,
        references: Iterable[str],
        metric: str = "bleu",
        *,
        encoding: str | None = None,
        threads: int | None = None,
    ) -> tuning.Tuned:
        """Set the weights for the best `bleu` or `wer`, given a reference for each list in turn."""
        if metric not in _METRICS:
            raise OptionError(f"the metric is {metric!r}. Choose from: {', '.join(_METRICS)}.")
        count, measure, sign = _METRICS[metric]
        lists, wanted = list(self._lists(with_options(n_best, encoding), threads)), list(references)
        if len(wanted) > len(lists):  # then blank lines are not empty references
            wanted = list(filter(str.strip, wanted))
        if not 0 < len(lists) == len(wanted):
            raise OptionError(f"there are {len(lists)} lists and {len(wanted)} references.")
        known: dict[tuple[int, str], list[int]] = {}

        def cost(alpha: float, beta: float) -> float:
            picks = list(enumerate(found.ranked(alpha, beta, 1)[0].text for found in lists))
            known.update({p: count(p[1], wanted[p[0]]) for p in picks if p not in known})
            return sign * measure(np.sum([known[pick] for pick in picks], axis=0))

        spread = float(np.mean([found.features[0].std() for found in lists])) or 1.0
        steps = [float(f"{step * spread:.2g}") for step in _GRID]
        betas = [*(-2 * step for step in steps[::-1]), 0, *(2 * step for step in steps)]
        tuned = tuning.tuned(cost, (self.alpha, self.beta), [0, *steps], betas)
        self.alpha, self.beta = tuned[:2]
        return tuned._replace(before=sign * tuned.before, after=sign * tuned.after)

    def _lists(self, text: Text, threads: int | None) -> Iterator[NBest]:
        unknown = UnknownWords()
        blocks = read_text(text, "rescoring")
        scored = map_in_order(lambda b: self._runs(b, unknown), blocks, thread_count(threads))
        for name, group in groupby((run for runs in scored for run in runs), itemgetter(0)):
            _, texts, features = zip(*group, strict=True)
            yield NBest(name, b"".join(texts), np.concatenate(features, axis=1))
        unknown.warn_if_most(self._model._tokenizer, self._model)

    def _runs(self, block: Block, unknown: UnknownWords) -> list[NBest]:
        """Return a block's runs of lines with one id."""
        texts, own, runs = read_hypotheses(block)
        if not runs:
            return []
        model = self._model
        framed, _, totals = model._score_block(texts, Framing(boundaries=model.boundaries))
        unknown.add(texts, framed, len(totals))
        words = np.diff(framed.starts[: len(totals) + 1]) - 1 - model.boundaries
        features = np.array([own, totals, words])
        ends = np.append(0, np.flatnonzero(np.frombuffer(texts.data, np.uint8) == ord("\n")) + 1)
        bounds = pairwise(accumulate((size for _, size in runs), initial=0))
        return [
            NBest(name, texts.data[ends[first] : ends[end]], features[:, first:end])
            for (name, _), (first, end) in zip(runs, bounds, strict=True)
        ]
