"""Training with lmplz's options and its reading of text, on our own steps."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ngramkit.counting.from_text import Counting
from ngramkit.counting.thresholds import Mask, checked_min_counts, prune
from ngramkit.errors import OptionError
from ngramkit.smoothing.methods import modified_kneser_ney
from ngramkit.smoothing.recipe import DEFAULT_SMOOTHING, smoothed
from ngramkit.smoothing.rules import Settings
from ngramkit.system.workshop import Workshop
from ngramkit.tables.tables import Tables
from ngramkit.text.blocks import Block, Reading
from ngramkit.text.markers import UNK
from ngramkit.text.sources import Text, TextWithOptions, read_text
from ngramkit.text.splitting import SplitRule, split
from ngramkit.text.tokenizers import UNCHECKED, Unchecked
from ngramkit.text.vocabulary import Vocabulary

KENLM_READING = Reading(cr_ends_lines=False)

_SYMBOL = re.compile(rb"<(?<!\S<)(?:/?s|unk)>(?=\s)")


class _WithoutSymbols(Unchecked):
    def __init__(self) -> None:
        super().__init__("exact")
        self.cuts_at_spaces = False  # it would drop the stubs

    def prepare(self, block: Block) -> tuple[bytes, SplitRule]:
        return _SYMBOL.sub(b"", block.data), self.lines


def train_as_lmplz(
    text: Text,
    order: int,
    thresholds: Sequence[int] | None,
    allowed_words: Path | None,
    fallback: Sequence[float] | None,
    skip_symbols: bool,
    interpolate_unigrams: bool,
    vocab_pad: int,
    shop: Workshop,
) -> Tables:
    min_counts = checked_min_counts([count + 1 for count in thresholds or [0]], order)
    if fallback:
        fallback = [*fallback, *[fallback[-1]] * (3 - len(fallback))]
        if len(fallback) > 3 or not all(0 <= d <= k for k, d in enumerate(fallback, 1)):
            raise OptionError(
                f"the fallback is {fallback}. Give D1, D2 and D3, each from 0 to its count."
            )
    if vocab_pad and not interpolate_unigrams:
        raise OptionError("--vocab_pad needs --interpolate_unigrams 1.")
    allowed_blocks = list(read_text(allowed_words, None)) if allowed_words else None

    tokenizer = _WithoutSymbols() if skip_symbols else UNCHECKED
    text = TextWithOptions(text, KENLM_READING)
    least = (1, min_counts[-1])  # lmplz drops rare words after counting, and makes no <unk> of them
    counting = Counting(order, tokenizer, min_counts=least, keep_empty=True, keep_blank=True)
    counts = counting.count(text, shop)
    allowed = None if allowed_blocks is None else _listed(counts.vocabulary, allowed_blocks)
    shop.depend_on((min_counts, allowed))
    pruning = prune(counts, min_counts, shop, allowed)
    rule = modified_kneser_ney(counts, Settings(None, None, None, shop, fallback=fallback))

    takers = counts.predictable & (pruning.words if pruning else True)
    if not interpolate_unigrams:
        takers = np.arange(len(takers)) == UNK
    rule = rule._replace(base=takers / max(int(takers.sum()), vocab_pad))
    estimate = smoothed(counts, DEFAULT_SMOOTHING, rule, shop, pruning)
    del counts
    return estimate.tables(UNCHECKED, shop)


def _listed(vocabulary: Vocabulary, blocks: list[Block]) -> Mask:
    mask = np.zeros(len(vocabulary), np.bool_)
    for block in blocks:
        starts, ends, _ = split(block.data, UNCHECKED.lines, block.line_count)
        mask[vocabulary.find(block.data, starts, ends)] = True
    return mask
