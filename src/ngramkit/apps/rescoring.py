"""Reranking n-best lists by their own score + alpha x the model's log10 score + beta x words."""

from collections.abc import Iterable, Iterator
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ngramkit.apps import tuning
from ngramkit.errors import OptionError, TextError, quoted, require_between
from ngramkit.model import Model
from ngramkit.system.arrays import F64, I64
from ngramkit.system.threads import map_in_order, thread_count
from ngramkit.text.blocks import PADDING, Block
from ngramkit.text.diagnosis import UnknownWords
from ngramkit.text.markers import Framing
from ngramkit.text.records import read_records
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
    line: str  # as it was read


class NBest(NamedTuple):
    """One source sentence's list."""

    id: Any
    texts: list[bytes]
    lines: list[bytes]
    features: F64  # rows of own scores, the model's scores, and numbers of words

    def ranked(self, alpha: float, beta: float, k: int | None) -> list[Hypothesis]:
        own, lm_scores, words = self.features
        scores = own + alpha * np.maximum(lm_scores, _LEAST_LOG_PROB) + beta * words
        return [
            Hypothesis(
                self.texts[n].decode().strip(),
                float(scores[n]),
                float(own[n]),
                float(lm_scores[n]),
                self.lines[n].decode(errors="replace"),
            )
            for n in np.argsort(-scores, kind="stable")[:k].tolist()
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
            _, texts, lines, features = zip(*group, strict=True)
            yield NBest(name, _chained(texts), _chained(lines), np.concatenate(features, axis=1))
        unknown.warn_if_most(self._model._tokenizer, self._model)

    def _runs(self, block: Block, unknown: UnknownWords) -> list[NBest]:
        """Return a block's runs of lines with one id."""
        is_json = block.data[:1000].lstrip().startswith(b"{")
        lines, ids, texts, own = (_json_fields if is_json else _moses_fields)(block)
        if not lines:
            return []
        sentences = block._replace(data=b"\n".join([*texts, PADDING]), line_count=len(texts))
        model = self._model
        framed, _, totals = model._score_block(sentences, Framing(boundaries=model.boundaries))
        unknown.add(sentences, framed, len(totals))
        words: I64 = np.diff(framed.starts[: len(totals) + 1]) - 1 - model.boundaries
        features, runs, start = np.array([own, totals, words]), [], 0
        for name, run in groupby(ids):
            part = slice(start, start := start + len(list(run)))
            name = name if is_json else name.strip().decode(errors="replace")
            runs.append(NBest(name, texts[part], lines[part], features[:, part]))
        return runs


_Fields = tuple[list[bytes], list[Any], list[bytes], F64]


def _chained(parts: tuple[list[bytes], ...]) -> list[bytes]:
    return parts[0] if len(parts) == 1 else [item for part in parts for item in part]


def _moses_fields(block: Block) -> _Fields:
    every = block.data.split(b"\n")[:-1]
    lines = list(filter(bytes.strip, every))
    try:
        return (lines, *_split_moses(lines))
    except (ValueError, IndexError):
        for index, line in enumerate(every):
            try:
                _split_moses([line] if line.strip() else [])
            except (ValueError, IndexError):
                raise TextError(
                    f"{block.place(index)} is not `id ||| text ||| features ||| score`, with a "
                    f"finite score: {quoted(line, 60)}"
                ) from None
        raise


def _split_moses(lines: list[bytes]) -> tuple[list[bytes], list[bytes], F64]:
    rows = list(map(bytes.split, lines, repeat(b"|||")))
    scores = np.fromiter(map(float, map(itemgetter(3), rows)), np.float64, len(rows))
    if not np.isfinite(scores).all():
        raise ValueError
    return list(map(itemgetter(0), rows)), list(map(itemgetter(1), rows)), scores


def _json_fields(block: Block) -> _Fields:
    records = read_records(block, "text")
    for line, record in zip(records.lines, records.objects, strict=True):
        score: Any = record.get("score")
        if "id" not in record or type(score) not in (int, float) or not abs(score) < 1e300:
            place = block.place(block.data.split(b"\n").index(line))
            raise TextError(f"{place} needs an id, and a finite number as its score.")
    objects = records.objects
    texts = [record["text"].replace("\n", " ").encode(errors="replace") for record in objects]
    scores = np.array(list(map(itemgetter("score"), objects)), np.float64)
    return records.lines, list(map(itemgetter("id"), objects)), texts, scores
