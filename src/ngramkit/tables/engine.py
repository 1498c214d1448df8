"""What scoring needs of a model, whether that is our trie or KenLM's hash tables."""

import zlib
from typing import Any, NamedTuple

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


def _of_words(name: str) -> Any:
    return by_class({WordTable: getattr(word_table, name), Probing: getattr(probing, name)})


def _of_ngrams(name: str) -> Any:
    ours = getattr(lookup, name)
    return by_class({Trie: ours, PackedTrie: ours, Probing: getattr(probing, name)})


find_words = _of_words("find_words")
find_word = _of_words("find_word")
score_ids = _of_ngrams("score_ids")
prefetch_step = _of_ngrams("prefetch_step")
step = _of_ngrams("step")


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
