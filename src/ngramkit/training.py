"""Training: text -> word ids -> counts -> a smoothing rule -> tables -> Model."""

from collections.abc import Iterable, Sequence

from ngramkit.errors import require_whole
from ngramkit.estimate.counting import ShardedCounts, count_ngrams
from ngramkit.estimate.recipe import DEFAULT_SMOOTHING, Recipe
from ngramkit.estimate.rules import Alpha
from ngramkit.estimate.thresholds import checked_min_counts
from ngramkit.limits import MAX_ORDER
from ngramkit.model import Model
from ngramkit.system.inputs import PathLike
from ngramkit.system.threads import thread_count
from ngramkit.text.corpus import read_corpus
from ngramkit.text.restricting import listed_words, restricted
from ngramkit.text.sources import Text, with_options
from ngramkit.text.tokenizers import Tokenizer, chosen_tokenizer


def train(
    text: Text,
    order: int = 5,
    smoothing: str = DEFAULT_SMOOTHING,
    *,
    boundaries: bool = True,
    alpha: Alpha | None = None,
    discount: float | None = None,
    dev: Text | None = None,
    tokenizer: PathLike | None = None,
    lowercase: bool = False,
    encoding: str | None = None,
    field: str | None = None,
    vocabulary: PathLike | Iterable[str] | None = None,
    max_vocabulary: int | None = None,
    min_counts: int | Sequence[int] = 1,
    threads: int | None = None,
) -> Model:
    """Learn a model from text with one sentence a line. Blank lines are skipped.

    `text` is a path, a list of `Path`s, an open file or an iterable of sentences. A method's
    `alpha` or `discount` is fitted to `dev` text if there is some, or estimated from the counts.
    `tokenizer` is a name or a file, and `field` that of JSON Lines. Words outside `vocabulary`, or
    past `max_vocabulary`, become `<unk>`. `min_counts` are the least counts to keep, per order.
    The model is the same whatever the order of the lines and the number of `threads`.
    """
    order, threads = require_whole("order", order, 1, MAX_ORDER), thread_count(threads)
    min_counts = checked_min_counts(min_counts, order)
    rule = chosen_tokenizer(tokenizer, lowercase)
    recipe = Recipe(
        smoothing, alpha, discount, None if dev is None else with_options(dev, encoding, field)
    )
    words = None if vocabulary is None else listed_words(vocabulary, rule, encoding)
    text = with_options(text, encoding, field)
    counts = count_text(
        text, order, rule, boundaries, words, max_vocabulary, min_counts[0], threads
    )
    return Model(recipe.tables(counts, rule, min_counts, threads))


def count_text(
    text: Text,
    order: int,
    tokenizer: Tokenizer,
    boundaries: bool,
    words: list[str] | None,
    most_words: int | None,
    least_count: int,
    threads: int,
) -> ShardedCounts:
    most_words = None if most_words is None else require_whole("max_vocabulary", most_words, 1)
    corpus = read_corpus(text, tokenizer, threads, boundaries=bool(boundaries), words=words or ())
    return count_ngrams(restricted(corpus, words, most_words, least_count), order, threads)
