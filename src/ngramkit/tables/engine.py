"""What scoring needs of a model, whether that is our trie or KenLM's hash tables."""

import zlib
from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import U32
from ngramkit.system.jit import by_class
from ngramkit.tables import lookup, probing
from ngramkit.tables.access import AnyTrie
from ngramkit.tables.layout import Trie
from ngramkit.tables.packed import PackedTrie
from ngramkit.tables.probing import Probing
from ngramkit.text import word_table
from ngramkit.text.tokenizers import Tokenizer
from ngramkit.text.word_table import WordTable

find_words = by_class({WordTable: word_table.find_words, Probing: probing.find_words})
find_word = by_class({WordTable: word_table.find_word, Probing: probing.find_word})
score_ids = by_class(
    {Trie: lookup.score_ids, PackedTrie: lookup.score_ids, Probing: probing.score_ids}
)
step = by_class({Trie: lookup.step_alone, PackedTrie: lookup.step_alone, Probing: probing.step})


class Engine(NamedTuple):
    words: WordTable | Probing
    ngrams: AnyTrie | Probing
    tokenizer: Tokenizer
    boundaries: bool

    def no_contexts(self) -> U32:
        """Return the `contexts` of `step` before any word."""
        if isinstance(self.ngrams, AnyTrie):
            return lookup.no_contexts(self.ngrams)
        return probing.no_contexts(self.ngrams)

    def signature(self) -> int:
        """Return a number that tells this model's states from those of others."""
        return zlib.crc32(
            self.ngrams.levels.tobytes() + np.asarray(self.ngrams.values[:1024]).tobytes()
        )
