"""Training: text -> word ids -> counts -> a smoothing rule -> tables -> Model."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from pathlib import Path

from ngramkit import formats
from ngramkit.counting.from_text import Counting
from ngramkit.counting.thresholds import checked_min_counts
from ngramkit.errors import OptionError, require_whole
from ngramkit.limits import MAX_ORDER
from ngramkit.model import Model
from ngramkit.smoothing.recipe import DEFAULT_SMOOTHING, Recipe
from ngramkit.smoothing.rules import Alpha
from ngramkit.system.inputs import PathLike
from ngramkit.system.outputs import folder_of, require_writable, split_compression
from ngramkit.system.threads import thread_count
from ngramkit.system.workshop import Workshop, open_workshop
from ngramkit.text.restricting import listed_words
from ngramkit.text.sources import Text, describe, with_options
from ngramkit.text.tokenizers import chosen_tokenizer


def train(
    text: Text,
    order: int = 5,
    smoothing: str | None = None,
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
    size: int | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    scratch: PathLike | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    output: PathLike | None = None,
) -> Model:
    """Learn a model from text with one sentence a line. Blank lines are skipped.

    `text` is a path, a list of `Path`s, an open file or an iterable of sentences. A method's
    `alpha` or `discount` is fitted to `dev` text if there is some, or estimated from the counts.
    `tokenizer` is a name or a file, and `field` that of JSON Lines. Words outside `vocabulary`, or
    past `max_vocabulary`, become `<unk>`. `min_counts` are the least counts to keep, per order.
    `size` prunes to so many n-grams. The `smoothing` is then `learned` by default, and otherwise
    `modified-kneser-ney`.

    What does not fit in `memory` goes through files in `scratch`. A Dask `scheduler` or any
    `executor` runs the same tasks. With an `output`, the model is also saved there. The model is
    the same whatever the order of the lines, the memory, and the number of threads or workers.
    """
    order, threads = require_whole("order", order, 1, MAX_ORDER), thread_count(threads)
    min_counts = checked_min_counts(min_counts, order)
    rule = chosen_tokenizer(tokenizer, lowercase)
    size = None if size is None else require_whole("size", size, 1)
    if smoothing is None:
        smoothing = "learned" if size else DEFAULT_SMOOTHING
    recipe = Recipe(
        smoothing, alpha, discount, None if dev is None else with_options(dev, encoding, field)
    )
    words = None if vocabulary is None else listed_words(vocabulary, rule, encoding)
    text = with_options(text, encoding, field)
    counting = Counting(order, rule, bool(boundaries), words, max_vocabulary, min_counts)
    if output is not None:
        _require_savable(Path(output), memory)
        scratch = scratch or folder_of(Path(output))
    name = (describe(text), output and os.path.realpath(output))
    with open_workshop(name, threads, memory, scratch, scheduler, executor) as shop:
        recipe.reserve_memory(order, rule, shop)
        estimate = recipe.estimate(
            recipe.count(counting.read(text, shop), order, shop), rule, min_counts, shop
        )
        model = Model(estimate.tables(rule, shop))
        del estimate
        if size:
            model = _pruned(model, size, shop)
        if output is not None:
            model.save(output, shop.threads)
    return model


def _pruned(model: Model, size: int, shop: Workshop) -> Model:
    from ngramkit.reshape.pruning import BYTES_PER_NGRAM  # here, to start quickly

    count = sum(model.info()["ngrams"])
    advice = f"it starts from all {count:,} n-grams, unless --min-counts drops some"
    shop.hold("pruning to a size", count * BYTES_PER_NGRAM * (count > size), advice)
    return model.prune(size, threads=shop.threads)


def _require_savable(output: Path, memory: int | str | None) -> None:
    require_writable(output)
    if memory is not None and split_compression(output)[0] in formats.KENLM_SUFFIXES:
        raise OptionError(
            "KenLM's hash tables are built in memory, at 22 bytes per n-gram, so no budget can "
            "hold for them. Save as .ngk or .arpa, and convert that."
        )
