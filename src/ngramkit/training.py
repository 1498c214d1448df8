"""Training: text -> word ids -> counts -> a smoothing rule -> tables -> Model."""

from numbers import Integral

from ngramkit.errors import OptionError
from ngramkit.estimate.counting import count_ngrams
from ngramkit.estimate.interpolation import estimate
from ngramkit.estimate.smoothing import METHODS
from ngramkit.limits import MAX_ORDER
from ngramkit.model import Model
from ngramkit.system.threads import thread_count
from ngramkit.tables.tables import Tables
from ngramkit.text.corpus import read_corpus
from ngramkit.text.sources import Text, warn_if_file_names
from ngramkit.text.tokenizers import WHITESPACE


def train(
    text: Text,
    order: int = 5,
    smoothing: str = "modified-kneser-ney",
    *,
    threads: int | None = None,
) -> Model:
    """Learn a model from text with one sentence a line. Blank lines are skipped.

    `text` is a path, a list of `Path`s, an open file or an iterable of sentences. The model is the
    same whatever the order of the lines and the number of `threads` (by default, all cores).
    """
    if not isinstance(order, Integral) or not 1 <= order <= MAX_ORDER:
        raise OptionError(f"the order is {order!r}. Give a whole number from 1 to {MAX_ORDER}.")
    if smoothing not in METHODS:
        raise OptionError(
            f"there is no smoothing {smoothing!r}. Choose from: {', '.join(METHODS)}."
        )
    threads = thread_count(threads)
    warn_if_file_names(text)

    counts = count_ngrams(read_corpus(text, WHITESPACE, threads), int(order), threads)
    rule = METHODS[smoothing](counts)
    trie = estimate(counts, rule, threads)
    ngrams = tuple(sum(len(part.raw) for part in counts.of_order(n + 1)) for n in range(order))
    training = {
        "smoothing": smoothing,
        "sentences": counts.sentences,
        "tokens": counts.tokens,
        **rule.parameters,
    }
    return Model(Tables(counts.vocabulary, trie, ngrams, WHITESPACE, training))
