"""From a text to its counts: reading, restricting the vocabulary, and going to disk if need be."""

from collections.abc import Sequence
from dataclasses import dataclass

from zlib_ng.zlib_ng import crc32

from ngramkit.counting.columns import ShardedCounts
from ngramkit.counting.forecast import Forecast
from ngramkit.counting.shards import count_ngrams
from ngramkit.errors import require_whole
from ngramkit.system.workshop import Workshop
from ngramkit.text.corpus import Corpus, read_corpus
from ngramkit.text.restricting import restricted
from ngramkit.text.sources import Text
from ngramkit.text.tokenizers import Tokenizer

# The most that training in memory takes per token: if no n-gram came twice.
_BYTES_PER_TOKEN, _BYTES_PER_NGRAM = 24, 40
_TOKENS_PER_JOB, _MOST_JOBS = 1 << 22, 1024


@dataclass(frozen=True)
class Counting:
    order: int
    tokenizer: Tokenizer
    boundaries: bool = True
    words: list[str] | None = None  # a fixed vocabulary
    most_words: int | None = None
    min_counts: Sequence[int] = (1,)  # of words first, and of the longest n-grams last
    keep_empty: bool = False  # as in `read_corpus`
    keep_blank: bool = False

    def count(self, text: Text, shop: Workshop) -> ShardedCounts:
        return count_ngrams(self.read(text, shop), self.order, shop)

    def read(self, text: Text, shop: Workshop) -> Corpus:
        if self.most_words is not None:
            require_whole("max_vocabulary", self.most_words, 1)
        has_all_words = self.words is None and self.most_words is None and self.min_counts[0] == 1
        corpus = read_corpus(
            text,
            self.tokenizer,
            shop,
            bytes_per_token=_BYTES_PER_TOKEN + _BYTES_PER_NGRAM * (self.order - 1),
            boundaries=self.boundaries,
            words=self.words or (),
            keep_empty=self.keep_empty,
            keep_blank=self.keep_blank,
            watch=Forecast(self.order, self.min_counts[-1]) if has_all_words else None,
        )
        corpus = restricted(corpus, self.words, self.most_words, self.min_counts[0])
        if corpus.is_on_disk:
            rule, (_, spellings, offsets) = self.tokenizer, corpus.vocabulary.table
            checksums = [crc32(rule.file), crc32(spellings.data), crc32(offsets.data)]
            settings = (self.order, self.boundaries, self.keep_empty, self.keep_blank)
            everything = (corpus.digest, rule.name, rule.lowercase, checksums, settings)
            shop.move_to_disk(everything, min(corpus.tokens // _TOKENS_PER_JOB, _MOST_JOBS))
        return corpus
