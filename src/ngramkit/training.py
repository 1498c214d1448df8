"""Training: text -> word ids -> counts -> a smoothing rule -> tables -> Model."""

from ngramkit.errors import require_whole
from ngramkit.estimate.counting import count_ngrams
from ngramkit.estimate.recipe import DEFAULT_SMOOTHING, Recipe
from ngramkit.estimate.rules import Alpha
from ngramkit.limits import MAX_ORDER
from ngramkit.model import Model
from ngramkit.system.threads import thread_count
from ngramkit.text.corpus import read_corpus
from ngramkit.text.sources import Text
from ngramkit.text.tokenizers import WHITESPACE


def train(
    text: Text,
    order: int = 5,
    smoothing: str = DEFAULT_SMOOTHING,
    *,
    boundaries: bool = True,
    alpha: Alpha | None = None,
    discount: float | None = None,
    dev: Text | None = None,
    threads: int | None = None,
) -> Model:
    """Learn a model from text with one sentence a line. Blank lines are skipped.

    `text` is a path, a list of `Path`s, an open file or an iterable of sentences. A method's
    `alpha` or `discount` is fitted to `dev` text if there is some, or estimated from the counts.
    The model is the same whatever the order of the lines and the number of `threads`.
    """
    order, threads = require_whole("order", order, 1, MAX_ORDER), thread_count(threads)
    recipe = Recipe(smoothing, alpha, discount, dev)
    counts = count_ngrams(
        read_corpus(text, WHITESPACE, threads, boundaries=bool(boundaries)), order, threads
    )
    return Model(recipe.tables(counts, WHITESPACE, threads))
