"""Everything that a model consists of: what training and readers make, and writers take."""

from dataclasses import dataclass
from typing import Any

from ngramkit.system.arrays import Unsigned
from ngramkit.tables.access import AnyTrie
from ngramkit.text.tokenizers import Tokenizer
from ngramkit.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Tables:
    vocabulary: Vocabulary
    trie: AnyTrie  # read-only
    ngrams: tuple[int, ...]  # how many of each order
    tokenizer: Tokenizer
    training: dict[str, Any]  # how the model was made, as JSON values; empty if that is not known
    boundaries: bool = True  # whether sentences have <s> and </s>
    is_probability: bool = True
    counts: Unsigned | None = None  # per record, for the methods whose scores are ratios of counts
    mapped_file: tuple[str, int] | None = None  # the path and checksum of the arrays' file
