"""The user's choice of smoothing: checked before the counting, and carried out after it."""

from typing import Any, NamedTuple

import numpy as np

from ngramkit.counting.columns import ShardedCounts
from ngramkit.counting.shards import count_ngrams
from ngramkit.counting.thresholds import Pruning, prune
from ngramkit.errors import OptionError, require_positive, warn
from ngramkit.smoothing.interpolation import estimate
from ngramkit.smoothing.methods import METHODS
from ngramkit.smoothing.rules import Alpha, Leftover, Settings, Smoothing
from ngramkit.system.arrays import F32, F64, frozen
from ngramkit.system.logarithms import logarithms
from ngramkit.system.workshop import Workshop
from ngramkit.tables import layout
from ngramkit.tables.assembly import assemble, require_few_enough
from ngramkit.tables.lists import Ngrams
from ngramkit.tables.tables import Tables
from ngramkit.text.collecting import WordCollector
from ngramkit.text.corpus import Corpus
from ngramkit.text.holding_out import hold_out
from ngramkit.text.numbering import framed_ids
from ngramkit.text.sources import Text, kept_text
from ngramkit.text.tokenizers import Tokenizer
from ngramkit.text.vocabulary import Vocabulary

DEFAULT_SMOOTHING = "modified-kneser-ney"

_HELD_OUT_NGRAMS, _MOST_HELD_OUT = 400_000, 0.1
_REHEARSED_TOKENS, _LEAST_REHEARSED = 5_000_000, 0.25  # networks carry over to more text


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
        self._networks: list[F32] | None = None

    def reserve_memory(self, order: int, tokenizer: Tokenizer, shop: Workshop) -> None:
        """Fitting holds what each token of the dev text meets. Refuse too many before counting."""
        if self._dev is not None:
            tokens = len(framed_ids(self._dev, tokenizer, WordCollector().add, True))
            size = tokens * order * self._method.fitting_bytes
            shop.hold(f"fitting to {self._dev.name}", size, f"it has {tokens:,} tokens")

    def count(self, corpus: Corpus, order: int, shop: Workshop) -> ShardedCounts:
        """Count a corpus. A method that lacks dev text is first fitted to a slice of it."""
        if self._method.needs_dev and self._dev is None:
            share = min(_HELD_OUT_NGRAMS / max(order, 5) / corpus.tokens, _MOST_HELD_OUT)
            rest_share = max(_REHEARSED_TOKENS / corpus.tokens, _LEAST_REHEARSED)
            shop.depend_on(self._name)
            rest, held = hold_out(corpus, share, rest_share, shop)
            size = len(held) * order * self._method.fitting_bytes
            shop.hold("fitting", size, f"it holds out {len(held):,} tokens")
            if len(held):
                settings = Settings(None, None, held, shop)
                self._networks = self._method.smooth(
                    count_ngrams(rest, order, shop), settings
                ).networks
            else:
                warn(f"no sentence can be held out, so this is {DEFAULT_SMOOTHING}. Give --dev.")
                self._name, self._method = DEFAULT_SMOOTHING, METHODS[DEFAULT_SMOOTHING]
        return count_ngrams(corpus, order, shop)

    def estimate(
        self, counts: ShardedCounts, tokenizer: Tokenizer, min_counts: list[int], shop: Workshop
    ) -> "Estimate":
        if self._method.needs_dev and self._dev is None and self._networks is None:
            raise OptionError(f"{self._name} needs dev text: counts have no sentences to hold out.")
        shop.depend_on((self._name, min_counts))
        pruning = prune(counts, [1, *min_counts[1:]], shop)  # rare words are <unk> by now
        kept = (
            [o.lists for o in pruning.orders] if pruning else [o.lists for o in counts.orders[1:]]
        )
        for order, lists in enumerate(kept, 2):
            require_few_enough(order, len(lists.words))
        find = counts.vocabulary.find
        dev = (
            None if self._dev is None else framed_ids(self._dev, tokenizer, find, counts.boundaries)
        )
        settings = Settings(self._alpha, self._discount, dev, shop, self._networks)
        shop.depend_on(settings.dev)
        rule = self._method.smooth(counts, settings)
        if max(min_counts) > 1:
            rule.parameters["min_counts"] = min_counts
        return smoothed(counts, self._name, rule, shop, pruning)


class Estimate(NamedTuple):
    """A model as columns. The counts can be dropped before it is laid out."""

    vocabulary: Vocabulary
    orders: list[Ngrams]
    floor: F64
    factor: float
    is_probability: bool
    training: dict[str, Any]
    boundaries: bool

    def tables(self, tokenizer: Tokenizer, shop: Workshop) -> Tables:
        trie, counts = assemble(self.orders, shop, take_logarithms=True)
        floor = logarithms(self.floor)
        unseen_backoff = logarithms(np.array([self.factor])).item()
        return Tables(
            self.vocabulary,
            layout.finished(trie.cells, trie.levels, floor, unseen_backoff),
            tuple(len(order.probs) for order in self.orders),
            tokenizer,
            self.training,
            self.boundaries,
            is_probability=self.is_probability,
            counts=None if counts is None else frozen(counts),
        )


def smoothed(
    counts: ShardedCounts,
    name: str,
    rule: Smoothing,
    shop: Workshop,
    pruning: Pruning | None = None,
) -> Estimate:
    training = {"smoothing": name, "sentences": counts.sentences, "tokens": counts.tokens}
    vocabulary = pruning.vocabulary if pruning else counts.vocabulary
    shop.depend_on((rule.parameters, rule.floor, rule.base))
    orders = estimate(counts, rule, pruning, shop)
    floor = np.empty(0) if rule.floor is None else rule.floor
    training |= rule.parameters
    is_probability = rule.leftover is not Leftover.NOWHERE
    return Estimate(
        vocabulary, orders, floor, rule.factor, is_probability, training, counts.boundaries
    )
