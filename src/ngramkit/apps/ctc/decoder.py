"""The CTCDecoder that users hold."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ngramkit.apps import tuning
from ngramkit.apps.ctc.labels import Labels
from ngramkit.apps.ctc.prefixes import Rules
from ngramkit.apps.ctc.search import new_beam
from ngramkit.apps.ctc.stream import Stream, Transcript
from ngramkit.apps.judge import judge_of
from ngramkit.apps.lexicon import Lexicon, lexicon_of
from ngramkit.errors import OptionError, quoted, require_between, require_whole
from ngramkit.limits import MAX_BEAM
from ngramkit.model import Model
from ngramkit.system.threads import map_in_order, thread_count
from ngramkit.text.cleaning import nfc

_UNKNOWN_WORD, _UNKNOWN_LETTER = -4.0, -0.55  # in log10
_MARGINS = {False: (10.0, 5.5), True: (20.0, 12.0)}  # by whether the vocabulary is closed
ALPHAS = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1, 1.25, 1.5, 2]
BETAS = [-3, -1.5, 0, 0.75, 1.5, 2.25, 3, 4.5, 6]


class CTCDecoder:
    """Finds the text with the best ln P(frames | text) + alpha ln P(text) + beta words.

    `labels` are the acoustic model's, in order or mapped to their numbers, and `blank` is one's
    number. Each of the `hotwords` adds `hotword_weight`. With `closed_vocabulary`, only those and
    the model's words are written. Readings more than `margin` behind the best are dropped, and
    so are labels more than `label_margin` behind their frame's best. All of these are in nats.
    """

    def __init__(
        self,
        labels: Sequence[str] | Mapping[str, int],
        model: Model,
        blank: int = 0,
        alpha: float = 0.5,
        beta: float = 1.5,
        *,
        beam: int = 100,
        hotwords: Iterable[str] = (),
        hotword_weight: float = 5.0,
        closed_vocabulary: bool = False,
        margin: float | None = None,
        label_margin: float | None = None,
    ) -> None:
        self.alpha, self.beta, self.beam, self.hotword_weight = alpha, beta, beam, hotword_weight
        self._judge, self._is_closed = judge_of(model), bool(closed_vocabulary)
        self._labels = Labels(labels, blank, model)
        if self._is_closed and not self._labels.known.has_words:
            raise OptionError("a closed vocabulary needs a model of words.")
        usual = _MARGINS[self._is_closed]
        self._margins = (
            require_between("margin", usual[0] if margin is None else margin, 1, 200),
            require_between(
                "label_margin", usual[1] if label_margin is None else label_margin, 0, 200
            ),
        )
        self._hotwords = self._lexicon_of(hotwords)
        self.stream()  # which checks the weights

    @property
    def label_count(self) -> int:
        """How many numbers a frame has."""
        return len(self._labels.texts)

    def decode(
        self, log_probs: ArrayLike, n_best: int = 1, *, hotwords: Iterable[str] | None = None
    ) -> Transcript:
        """Decode one utterance: a row of logits or log-probabilities per frame."""
        stream = self.stream(hotwords=hotwords)
        stream.feed(log_probs)
        return stream.result(n_best)

    def decode_batch(
        self, utterances: Iterable[ArrayLike], n_best: int = 1, *, threads: int | None = None
    ) -> list[Transcript]:
        """Decode many utterances, on all cores by default."""
        return list(
            map_in_order(lambda u: self.decode(u, n_best), utterances, thread_count(threads))
        )

    def stream(self, *, hotwords: Iterable[str] | None = None) -> Stream:
        """Start an utterance that comes in pieces. `hotwords` replace the decoder's own."""
        return self._stream(self.alpha, self.beta, hotwords)

    def tune(
        self,
        utterances: Iterable[ArrayLike],
        references: Iterable[str],
        *,
        threads: int | None = None,
    ) -> tuning.Tuned:
        """Set `alpha` and `beta` for the fewest word errors. Return them, and the error rates."""
        frames, texts = list(utterances), list(references)
        if not 0 < len(frames) == len(texts):
            raise OptionError(f"there are {len(frames)} utterances and {len(texts)} references.")

        def error_rate(alpha: float, beta: float) -> float:
            def errors(index: int) -> list[int]:
                stream = self._stream(alpha, beta, None)
                stream.feed(frames[index])
                return tuning.word_errors(stream.result().text, texts[index])

            counts = map_in_order(errors, range(len(frames)), thread_count(threads))
            return tuning.error_rate(np.sum(list(counts), axis=0))

        tuned = tuning.tuned(error_rate, (self.alpha, self.beta), ALPHAS, BETAS)
        self.alpha, self.beta = tuned[:2]
        return tuned

    def _stream(self, alpha: float, beta: float, hotwords: Iterable[str] | None) -> Stream:
        labels = self._labels
        rules = Rules(
            self._judge,
            labels.spelling,
            labels.known,
            self._hotwords if hotwords is None else self._lexicon_of(hotwords),
            require_between("alpha", alpha, 0, 10),
            require_between("beta", beta, -50, 50),
            require_between("hotword_weight", self.hotword_weight, -50, 50),
            -math.inf if self._is_closed else _UNKNOWN_WORD,
            _UNKNOWN_LETTER,
        )
        width = require_whole("beam", self.beam, 1, MAX_BEAM)
        return Stream(rules, new_beam(width, *self._margins, len(labels.texts)), labels.texts)

    def _lexicon_of(self, hotwords: Iterable[str]) -> Lexicon:
        """A phrase counts as each of its words."""
        text = nfc(hotwords if isinstance(hotwords, str) else " ".join(hotwords))
        words = sorted(self._labels.folded(text).split(), key=len)
        for word in words:
            if not self._labels.letters.issuperset(word):
                raise OptionError(f"the labels cannot spell the hotword {quoted(word)}.")
        return lexicon_of(words, 1 / np.array(list(map(len, words)), np.float64))
