"""The Counts that users hold: to look up, rank, export, and estimate models from."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ngramkit.counting.from_text import Counting
from ngramkit.counting.index import CountIndex, listed, ngrams_at, parts_of, shown_counts
from ngramkit.counting.thresholds import checked_min_counts
from ngramkit.errors import ModelFileError, OptionError, require_whole
from ngramkit.formats.counts_tsv import read_counts, write_counts
from ngramkit.limits import MAX_ORDER
from ngramkit.model import Model
from ngramkit.smoothing.recipe import DEFAULT_SMOOTHING, Recipe
from ngramkit.smoothing.rules import Alpha
from ngramkit.system.arrays import I64, U32
from ngramkit.system.inputs import PathLike, open_input
from ngramkit.system.outputs import output_stream
from ngramkit.system.threads import thread_count
from ngramkit.system.workshop import Workshop
from ngramkit.text.restricting import listed_words
from ngramkit.text.sources import Text, with_options
from ngramkit.text.spelling import phrases
from ngramkit.text.tokenizers import chosen_tokenizer
from ngramkit.text.vocabulary import visible_words


class Counts(CountIndex):
    """How often each n-gram occurs, from `ngramkit.count` or `ngramkit.load_counts`."""

    @property
    def vocabulary(self) -> Sequence[str]:
        """The words, in the order that a model estimated from these counts has them."""
        return visible_words(self._counts.vocabulary, self._counts.boundaries)

    @property
    def sentences(self) -> int:
        return self._counts.sentences

    @property
    def tokens(self) -> int:
        """The number of words, plus one `</s>` per sentence if there are boundaries."""
        return self._counts.tokens

    def __repr__(self) -> str:
        return f"<ngramkit.Counts of order {self.order}, from {self.tokens:,} tokens>"

    def __len__(self) -> int:
        words = shown_counts(self._counts, 1, slice(0, len(self._counts.vocabulary)))
        return int(np.count_nonzero(words)) + sum(len(o.raw) for o in self._counts.orders[1:])

    def keys(self) -> Iterator[str]:
        return iter(self)

    def __iter__(self) -> Iterator[str]:
        return (ngram for ngram, _ in self.items())

    def items(self, order: int | None = None) -> Iterator[tuple[str, int]]:
        """Yield each n-gram with its count: those of one order, or all, the shortest first."""
        for length in range(1, self.order + 1) if order is None else [self._checked(order)]:
            for part in parts_of(self._counts, length):
                yield from self._spelled(*listed(self._counts, length, part))

    def most_common(self, k: int | None = None, order: int | None = None) -> list[tuple[str, int]]:
        """Return the `k` most frequent n-grams of one order, by default the highest."""
        return list(self._spelled(*self._ranked(k, self._checked(order))))

    def save(self, path: PathLike, threads: int | None = None) -> None:
        """Write each n-gram, a tab and its count. A name such as `counts.tsv.gz` compresses."""
        with output_stream(Path(path)) as stream:
            write_counts(self._counts, stream, thread_count(threads))

    def estimate(
        self,
        smoothing: str = DEFAULT_SMOOTHING,
        *,
        order: int | None = None,
        alpha: Alpha | None = None,
        discount: float | None = None,
        dev: Text | None = None,
        min_counts: int | Sequence[int] = 1,
        threads: int | None = None,
    ) -> Model:
        """Return a model, as `ngramkit.train` would. `order` may be lower than the counts'."""
        recipe = Recipe(smoothing, alpha, discount, dev)
        counts = self._counts.up_to(self._checked(order))
        min_counts = checked_min_counts(min_counts, counts.order)
        if min_counts[0] > 1:
            raise OptionError(
                "rare words can only become <unk> before counting. Make the first minimum count 1, "
                "or train from the text."
            )
        shop = Workshop(thread_count(threads))
        estimate = recipe.estimate(counts, self._tokenizer, min_counts, shop)
        return Model(estimate.tables(self._tokenizer, shop))

    def _checked(self, order: int | None) -> int:
        return self.order if order is None else require_whole("order", order, 1, self.order)

    def _ranked(self, k: int | None, order: int) -> tuple[U32, I64]:
        """Return the most frequent n-grams, from the top down. Ties go by their ids."""
        limit = None if k is None else require_whole("k", k, 0)
        rows, counts = [], []
        for part in parts_of(self._counts, order):
            found = shown_counts(self._counts, order, part)
            chosen = np.sort(np.argsort(-found, kind="stable")[: np.count_nonzero(found)][:limit])
            rows.append(ngrams_at(self._counts, order, chosen + part.start))
            counts.append(found[chosen])
        chosen = np.argsort(-np.concatenate(counts), kind="stable")[:limit]
        return np.concatenate(rows)[chosen], np.concatenate(counts)[chosen]

    def _spelled(self, rows: U32, counts: I64) -> Iterator[tuple[str, int]]:
        ends = np.arange(1, len(rows) + 1) * rows.shape[1]
        ngrams = phrases(self._counts.vocabulary.table, rows.ravel(), ends)
        return zip(ngrams, counts.tolist(), strict=True)


def count(
    text: Text,
    order: int = 3,
    *,
    boundaries: bool = True,
    tokenizer: PathLike | None = None,
    lowercase: bool = False,
    encoding: str | None = None,
    field: str | None = None,
    vocabulary: PathLike | Iterable[str] | None = None,
    max_vocabulary: int | None = None,
    threads: int | None = None,
) -> Counts:
    """Count the n-grams of a text, of every length up to `order`. Options are as for `train`."""
    order, threads = require_whole("order", order, 1, MAX_ORDER), thread_count(threads)
    rule = chosen_tokenizer(tokenizer, lowercase)
    words = None if vocabulary is None else listed_words(vocabulary, rule, encoding)
    text = with_options(text, encoding, field)
    options = Counting(order, rule, bool(boundaries), words, max_vocabulary)
    return Counts(options.count(text, Workshop(threads)), rule)


def load_counts(
    path: PathLike,
    *,
    tokenizer: PathLike | None = None,
    lowercase: bool = False,
    threads: int | None = None,
) -> Counts:
    """Read what `Counts.save` wrote, or another toolkit's counts. The table has no tokenizer."""
    rule = chosen_tokenizer(tokenizer, lowercase)
    with open_input(path, ModelFileError) as source:
        return Counts(read_counts(source, thread_count(threads)), rule)
