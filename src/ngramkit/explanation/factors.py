"""Reading from a model's tables where each factor of the chain rule comes from."""

from collections.abc import Sequence
from typing import NamedTuple

from ngramkit.results import BITS_PER_LOG10, TokenScore, power_of_ten
from ngramkit.system.arrays import U32
from ngramkit.tables import layout
from ngramkit.tables.listing import find_record
from ngramkit.tables.tables import Tables
from ngramkit.text.markers import BOS, RESERVED_WORDS, UNK


class Factor(NamedTuple):
    token: str
    context: tuple[str, ...]
    log_prob: float
    oov: bool
    working: str  # a ratio of counts, or the back-off steps

    @property
    def surprisal(self) -> float:
        """In bits."""
        return 0.0 - self.log_prob * BITS_PER_LOG10


def conditional(words: Sequence[str]) -> str:
    """Return `P(w | h)` for the n-gram `h w`."""
    return f"P({words[-1]} | {' '.join(words[:-1])})" if len(words) > 1 else f"P({words[0]})"


def factors_of(tables: Tables, scores: Sequence[TokenScore]) -> list[Factor]:
    opening = [RESERVED_WORDS[BOS]] if tables.boundaries else []
    typed = opening + [score.token for score in scores]
    known = opening + [RESERVED_WORDS[UNK] if score.oov else score.token for score in scores]
    ids = tables.vocabulary.ids_of(known, UNK)
    factors = []
    for end, score in enumerate(scores, len(opening) + 1):
        start = max(end - len(tables.ngrams), 0)
        if len(tables.trie.floor):
            working = _ratio(tables, ids[start:end]) or conditional(known[start:end])
        else:
            working = _back_off_steps(tables, known[start:end], ids[start:end], score.ngram_length)
        context = tuple(typed[start : end - 1])
        factors.append(Factor(score.token, context, score.log_prob, score.oov, working))
    return factors


def _back_off_steps(tables: Tables, words: Sequence[str], ids: U32, matched: int) -> str:
    trie = tables.trie
    steps = []
    for skip in range(len(ids) - matched):
        context = ids[skip:-1]
        record = find_record(trie, context)
        weight = record.backoff if record else trie.unseen_backoff
        label = "back off from" if record else "unseen"
        steps.append(f"{power_of_ten(weight):.4g} [{label} {' '.join(words[skip:-1])}]")
    record = find_record(trie, ids[-matched:])
    value = _ratio(tables, ids[-matched:]) or f"{power_of_ten(record.prob) if record else 0:.4g}"
    return " * ".join([*steps, f"{value} [{conditional(words[-matched:])}]"])


def _ratio(tables: Tables, ids: U32) -> str | None:
    """Return `c(h w) / c(h)` in numbers, with a Dirichlet's alphas, if the counts were kept."""
    if tables.counts is None:
        return None
    trie = tables.trie
    depth = len(ids) - 1
    starts = layout.record_starts(trie.levels)
    counts = tables.counts[starts[depth] : starts[depth + 1]]
    record = find_record(trie, ids)
    seen = int(counts[record.slot]) if record else 0
    if depth:
        context = find_record(trie, ids[:-1])
        counts = counts[context.first_child : context.end_child] if context else counts[:0]
    total = int(counts.sum())
    if alpha_sum := tables.training.get("alpha_sum"):
        alpha = power_of_ten(trie.floor[ids[-1]]) * alpha_sum
        return f"({seen} + {alpha:.4g})/({total} + {alpha_sum:.6g})"
    return f"{seen}/{total}"
