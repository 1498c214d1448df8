"""One utterance's search, fed in any number of pieces, and the readings that it gives."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ngramkit.apps.ctc import prefixes
from ngramkit.apps.ctc.prefixes import LN_10, Rules, Tree
from ngramkit.apps.ctc.search import Beam, search
from ngramkit.errors import OptionError, require_whole
from ngramkit.system.arrays import F64
from ngramkit.system.threads import slices

_WORD = re.compile("[^ ]+")
_FRAMES_AT_ONCE = 2048  # so that Ctrl-C is heard


class TimedWord(NamedTuple):
    word: str
    start: int  # in frames
    end: int  # the frame after its last label begins


@dataclass(frozen=True)
class Transcript:
    """Scores are log10."""

    text: str
    acoustic_score: float  # of all the paths in the beam that spell it
    lm_score: float
    score: float  # what was ranked by
    words: list[TimedWord]
    n_best: list["Transcript"] = field(default_factory=list, repr=False)  # this one's rivals too


class Stream:
    """From `CTCDecoder.stream`. Use it from one thread at a time."""

    def __init__(self, rules: Rules, beam: Beam, texts: list[str]) -> None:
        self._rules, self._beam, self._texts = rules, beam, texts
        self._tree = prefixes.new_tree(4 * len(beam.listed), rules.judge)

    def feed(self, log_probs: ArrayLike) -> None:
        """Take more frames: a row of logits or log-probabilities for each."""
        frames = checked_frames(log_probs, len(self._texts))
        for part in slices(len(frames), _FRAMES_AT_ONCE):
            rest = np.array(frames[part], np.float64, order="C")
            while len(rest := rest[search(self._rules, self._tree, self._beam, rest) :]):
                self._make_room()

    def result(self, n_best: int = 1) -> Transcript:
        """Return the best reading if the speech ended here. More frames may still follow."""
        n_best = require_whole("n_best", n_best, 1)
        log_scale, frames, _, count = self._beam.progress.item()
        live = self._beam.live[:count]
        ended = Tree(np.empty(count, prefixes.PREFIX), self._tree.contexts[live])
        prefixes.finish(self._rules, self._tree, live, ended)
        ends = ended.prefixes
        acoustic = np.log(ends["blank"] + ends["label_mass"]) + log_scale - ends["total"]
        scores = acoustic + ends["settled"]
        path = np.empty((frames, 2), np.int64)
        if scores.max() == -np.inf:
            return self._without_last_word(int(live[np.argmax(acoustic + ends["total"])]), path)

        ranking = np.argsort(-scores, kind="stable")
        _, firsts, texts = np.unique(ends["text"][ranking], return_index=True, return_inverse=True)
        masses = np.bincount(texts, np.exp(scores[ranking] - scores.max()))
        readings = []
        for text in np.argsort(-masses, kind="stable")[: np.count_nonzero(masses)][:n_best]:
            index, score = ranking[firsts[text]], math.log(masses[text]) + float(scores.max())
            words = self._timed(path[prefixes.trace(self._tree, live[index], path) :])
            acoustic_score = (score - float(ends["settled"][index])) / LN_10
            spelled, lm_score = " ".join(w.word for w in words), float(ends["log_prob"][index])
            readings.append(Transcript(spelled, acoustic_score, lm_score, score / LN_10, words))
        return replace(readings[0], n_best=readings)

    def _without_last_word(self, node: int, path: Any) -> Transcript:
        """In a closed vocabulary, the speech may end where no word does."""
        words = self._timed(path[prefixes.trace(self._tree, node, path) :])[:-1]
        log_prob = float(self._tree.prefixes["log_prob"][node])
        only = Transcript(" ".join(w.word for w in words), -math.inf, log_prob, -math.inf, words)
        return replace(only, n_best=[only])

    def _timed(self, steps: Any) -> list[TimedWord]:
        """Each label has the frame where most mass entered it; but before the next label's."""
        places = np.arange(len(steps))
        frames = np.minimum.accumulate((steps[:, 1] - places)[::-1])[::-1]
        frames = np.maximum(frames, 0) + places
        texts = list(map(self._texts.__getitem__, steps[:, 0].tolist()))
        by_letter = frames.repeat(list(map(len, texts))).tolist()
        return [
            TimedWord(word[0], by_letter[word.start()], by_letter[word.end() - 1] + 1)
            for word in _WORD.finditer("".join(texts))
        ]

    def _make_room(self) -> None:
        _, _, size, count = self._beam.progress.item()
        moved = np.zeros(size, np.int64)
        size = prefixes.compact(self._tree, size, self._beam.live[:count], moved)
        self._beam.progress["size"] = size
        if 2 * size > len(self._tree.prefixes):
            self._tree = Tree(*(np.concatenate([array, array]) for array in self._tree))


def checked_frames(log_probs: ArrayLike, labels: int) -> F64:
    try:
        frames = np.asarray(log_probs)
    except (ValueError, TypeError, RuntimeError) as cause:
        raise OptionError(f"the frames are not an array ({cause}).") from cause
    if frames.ndim != 2 or frames.shape[1] != labels or frames.dtype.kind not in "fi":
        raise OptionError(
            f"the frames are {frames.dtype} of shape {frames.shape}. Give one utterance, with a "
            f"row per frame and a number for each of the {labels} labels."
        )
    highest = frames.astype(np.float32, copy=False).max(axis=1)
    if not np.isfinite(highest).all():
        raise OptionError(f"frame {np.isfinite(highest).argmin()} has NaN or infinity as its best.")
    if len(frames) and highest[0] > 0 and frames.min() >= 0 and np.allclose(frames.sum(1), 1, 0.01):
        raise OptionError("the frames are probabilities. Give their logarithms, or logits.")
    return frames
