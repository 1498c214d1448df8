"""Fixing or capping a corpus's vocabulary. Every other word becomes `<unk>`."""

import os
from collections.abc import Iterable

import numpy as np

from ngramkit.errors import OptionError
from ngramkit.system.inputs import PathLike
from ngramkit.text.blocks import PADDING
from ngramkit.text.collecting import subset
from ngramkit.text.corpus import Corpus
from ngramkit.text.markers import RESERVED_WORDS, UNK
from ngramkit.text.sources import read_text, with_options
from ngramkit.text.tokenizers import Tokenizer


def listed_words(
    vocabulary: PathLike | Iterable[str], tokenizer: Tokenizer, encoding: str | None
) -> list[str]:
    """Return the words in a collection, or in a file that has white space between them."""
    if isinstance(vocabulary, str | os.PathLike):
        plain = Tokenizer(
            "exact" if tokenizer.name == "exact" else "whitespace", tokenizer.lowercase
        )
        blocks = read_text(with_options(vocabulary, encoding), None)
        texts = (plain.prepare(block)[0][: -len(PADDING)].decode() for block in blocks)
        words = [word for text in texts for word in plain.split(text)]
    else:
        words = tokenizer.split(list(vocabulary))
    if not words:
        raise OptionError("the vocabulary is empty. Give some words, or leave it out.")
    return words


def restricted(
    corpus: Corpus, words: list[str] | None, most: int | None, least_count: int
) -> Corpus:
    """Keep only `words`, of those only the `most` frequent, and only ones seen so often."""
    if words is None and most is None and least_count == 1:
        return corpus
    size = len(corpus.vocabulary)
    counts = corpus.word_counts()
    keep = np.ones(size, np.bool_)
    if words is not None:
        keep[:] = False
        keep[corpus.vocabulary.ids_of(words, UNK)] = True
    keep &= (counts >= least_count) | (least_count == 1)
    keep[: len(RESERVED_WORDS)] = False
    ranked = np.argsort(-counts, kind="stable")  # ties go by id, so not by the order of the text
    keep[ranked[keep[ranked]][most:] if most else []] = False
    keep[: len(RESERVED_WORDS)] = True
    vocabulary, new_ids = subset(corpus.vocabulary, keep)
    text = corpus.text._replace(ids_by_number=new_ids[corpus.text.ids_by_number])
    return corpus._replace(vocabulary=vocabulary, text=text)
