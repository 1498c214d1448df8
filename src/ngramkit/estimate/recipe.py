"""The user's choice of smoothing: checked before the counting, and carried out after it."""

import numpy as np

from ngramkit.errors import OptionError, TextError, require_positive, warn
from ngramkit.estimate.counting import ShardedCounts
from ngramkit.estimate.interpolation import estimate
from ngramkit.estimate.rules import Alpha, Leftover, Settings, Smoothing
from ngramkit.estimate.smoothing import METHODS
from ngramkit.estimate.thresholds import Pruning, prune
from ngramkit.system.arrays import U32
from ngramkit.tables.tables import Tables
from ngramkit.text.markers import Framing
from ngramkit.text.numbering import frame_block
from ngramkit.text.sources import Text, kept_text
from ngramkit.text.tokenizers import Tokenizer

DEFAULT_SMOOTHING = "modified-kneser-ney"


class Recipe:
    def __init__(
        self, smoothing: str, alpha: Alpha | None, discount: float | None, dev: Text | None
    ) -> None:
        if not isinstance(smoothing, str) or smoothing not in METHODS:
            raise OptionError(
                f"there is no smoothing {smoothing!r}. Choose from: {', '.join(METHODS)}."
            )
        self._name, self._alpha, self._discount = smoothing, alpha, discount
        self._method = METHODS[smoothing]
        for option, value in (("alpha", alpha), ("discount", discount)):
            if value is not None and option not in self._method.options:
                users = [name for name, method in METHODS.items() if option in method.options]
                raise OptionError(f"{smoothing} takes no {option}. These do: {', '.join(users)}.")
        if isinstance(alpha, int | float):
            require_positive("alpha", alpha)
        if discount is not None:
            self._discount = require_positive("discount", discount, most=1)
        if dev is not None and ("dev" not in self._method.options or alpha is not None or discount):
            warn(f"the dev text is not used: {smoothing} has no parameter left to fit.")
            dev = None
        self._dev = None if dev is None else kept_text(dev)

    def tables(
        self, counts: ShardedCounts, tokenizer: Tokenizer, min_counts: list[int], threads: int
    ) -> Tables:
        settings = Settings(self._alpha, self._discount, self._dev_ids(counts, tokenizer), threads)
        rule = self._method.smooth(counts, settings)
        if max(min_counts) > 1:
            rule.parameters["min_counts"] = min_counts
        pruning = prune(counts, [1, *min_counts[1:]], threads)  # rare words are <unk> by now
        return smoothed_tables(counts, tokenizer, self._name, rule, threads, pruning)

    def _dev_ids(self, counts: ShardedCounts, tokenizer: Tokenizer) -> U32 | None:
        if self._dev is None:
            return None
        framing = Framing(skip_blank=True, boundaries=counts.boundaries)
        parts = [
            frame_block(b, tokenizer, counts.vocabulary.find, framing)[0].ids
            for b in self._dev.blocks
        ]
        if not sum(map(len, parts)):
            raise TextError(f"{self._dev.name} is empty, so nothing can be fitted to it.")
        return np.concatenate(parts)


def smoothed_tables(
    counts: ShardedCounts,
    tokenizer: Tokenizer,
    name: str,
    rule: Smoothing,
    threads: int,
    pruning: Pruning | None = None,
) -> Tables:
    trie, record_counts = estimate(counts, rule, pruning, threads)
    shapes = pruning.shapes if pruning else [[level.shape for level in s] for s in counts.shards]
    ngrams = tuple(sum(len(shard[n].words) for shard in shapes) for n in range(counts.order))
    training = {"smoothing": name, "sentences": counts.sentences, "tokens": counts.tokens}
    return Tables(
        pruning.vocabulary if pruning else counts.vocabulary,
        trie,
        ngrams,
        tokenizer,
        training | rule.parameters,
        counts.boundaries,
        is_probability=rule.leftover is not Leftover.NOWHERE,
        counts=record_counts,
    )
