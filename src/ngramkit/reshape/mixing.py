"""Merging models into one that lists all their n-grams.

    p(w|h) = the sum over models of weight_i(h) p_i(w|h)

That holds for the listed n-grams, and back-offs make the rest sum to 1. Given weights are the same
for every history. Fitted ones favour the models that know the history best:

    weight_i(h) ~ exp(a_i + b log p_i(h) + c log backoff_i(h))
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ngramkit.errors import ModelFileError, OptionError
from ngramkit.reshape.graph import Links, Numbers, as_tables
from ngramkit.reshape.linking import linked
from ngramkit.reshape.usage import unlisted_mass
from ngramkit.system.arrays import F32, F64, U32
from ngramkit.system.jit import kernel
from ngramkit.tables.lists import indices_among, ngram_keys
from ngramkit.tables.tables import Tables
from ngramkit.text.collecting import WordCollector
from ngramkit.text.markers import BOS, NO_WORD, UNK
from ngramkit.text.numbering import framed_ids
from ngramkit.text.sources import KeptText
from ngramkit.text.tokenizers import WHITESPACE, Tokenizer
from ngramkit.text.vocabulary import Vocabulary

_LEAST_PROB = 1e-8  # of a step of a history, as when a model lacks the word
_DECAY = 1.0  # in nats per squared parameter


def mix(
    models: Sequence[Tables], weights: F64 | None, dev: KeptText | None, threads: int
) -> Tables:
    tokenizer, (vocabulary, ids) = _shared_tokenizer(models), _all_words(models)
    graph, numbers = linked(models, ids, len(vocabulary), threads)
    shares: Iterable[Any]  # per order: by model, and by context unless they are all alike
    if dev is None:
        assert weights is not None
        shares = [weights[:, None].astype(np.float32)] * len(graph)
        facts = {"weights": weights.tolist()}
    else:
        text = framed_ids(dev, tokenizer, vocabulary.find, models[0].boundaries)
        met = _meet(graph, numbers, _history_features(graph, numbers), text)
        parameters = _fit(*met)
        shares = map(
            partial(_weights, parameters.astype(np.float32)), _history_features(graph, numbers)
        )
        facts = {"mean_weights": _weights(parameters, met[1]).mean(axis=1).round(4).tolist()}
    orders = [_mixed(graph, numbers, depth, own) for depth, own in enumerate(shares)]
    del numbers
    probs, leftovers = map(list, zip(*orders, strict=True))
    like = replace(models[0], vocabulary=vocabulary, tokenizer=tokenizer, training={"mixed": facts})
    return as_tables(graph, probs, leftovers, like, threads)


def _mixed(graph: list[Links], numbers: list[Numbers], depth: int, shares: F32) -> tuple[F32, F32]:
    """Return an order's probabilities, and its contexts' leftovers."""
    links = graph[depth]
    probs, rest = np.zeros(len(links.words), np.float32), np.zeros(links.context_count, np.float32)
    for model, share in zip(numbers, shares, strict=True):
        _add_shares(links.parents, share, model.probs[depth], probs)
        if depth:
            rest += share * model.backoffs[depth] * unlisted_mass(links, model.probs[depth - 1])
    totals = np.maximum(links.sums(probs) + rest, 1e-30).astype(np.float32)  # near 1, if theirs are
    probs /= totals[links.parents]
    return probs, rest / totals


@kernel
def _add_shares(parents: U32, shares: F32, own: F32, probs: F32) -> None:
    for index in range(len(probs)):
        probs[index] += shares[min(parents[index], len(shares) - 1)] * own[index]


def _shared_tokenizer(models: Sequence[Tables]) -> Tokenizer:
    """The two plain rules agree on ordinary text, and other toolkits' models have the second."""
    rules = {(t.name, t.lowercase, t.file) for t in (model.tokenizer for model in models)}
    if len({model.boundaries for model in models}) > 1:
        raise OptionError("some of these models have sentence boundaries, and some have none.")
    if len(rules) > 1 and not all(model.tokenizer.is_plain for model in models):
        names = sorted(name + " in lower case" * lowercase for name, lowercase, _ in rules)
        raise OptionError(
            f"these models split text in different ways: {', '.join(names)}. If their words are "
            "alike all the same, load them with one --tokenizer."
        )
    return models[0].tokenizer if len(rules) == 1 else WHITESPACE


def _all_words(models: Sequence[Tables]) -> tuple[Vocabulary, list[U32]]:
    collector = WordCollector()
    numbers = [collector.add(*model.vocabulary.spans()) for model in models]
    vocabulary, all_ids = collector.finish()
    ids = [all_ids[own] for own in numbers]
    if not all((own[1:] > own[:-1]).all() for own in ids):
        raise ModelFileError("a model is damaged: its words are out of order.")
    return vocabulary, ids


def _history_features(graph: list[Links], numbers: list[Numbers]) -> Iterator[F32]:
    """Yield each order's, by feature, model and context."""
    yield (shorter := np.zeros((2, len(numbers), 1), np.float32))
    for depth, links in enumerate(graph[:-1]):
        own = np.array(
            [[m.probs[depth] for m in numbers], [m.backoffs[depth + 1] for m in numbers]]
        )
        if depth == 0:
            own[0, :, BOS] = 1
        np.log(np.maximum(own, _LEAST_PROB, out=own), out=own)
        own[0] += shorter[0].take(links.parents, axis=1)
        own[1] += shorter[1].take(links.suffixes, axis=1)
        yield (shorter := own)


def _meet(
    graph: list[Links], numbers: list[Numbers], features: Iterator[F32], ids: U32
) -> tuple[F64, F64]:
    """Return each model's probability for each token, and the features of its longest context."""
    is_scored = (ids != BOS) & (ids != NO_WORD)
    probs, met = np.zeros((len(numbers), len(ids))), np.zeros((2, len(numbers), len(ids)))
    tokens = np.flatnonzero(ids != NO_WORD)
    contexts = np.zeros_like(tokens)
    for depth, links in enumerate(graph):
        keys = ngram_keys(links.parents, links.words)
        ngrams = indices_among(keys, ngram_keys(contexts, ids[tokens]))
        is_listed = ngrams >= 0
        for model, own in zip(numbers, probs, strict=True):
            own[tokens] *= model.backoffs[depth][contexts]
            own[tokens[is_listed]] = model.probs[depth][ngrams[is_listed]]
        met[:, :, tokens] = next(features)[:, :, contexts]
        goes_on = is_listed & np.append(is_scored, False)[tokens + 1]
        tokens, contexts = tokens[goes_on] + 1, ngrams[goes_on]
    is_scored &= probs.any(axis=0) & (ids != UNK)  # what models give <unk> is mostly custom
    return probs[:, is_scored], met[:, :, is_scored]


def _weights(parameters: Any, features: Any) -> Any:
    scores = parameters[2:, None] + parameters[0] * features[0] + parameters[1] * features[1]
    weights = np.exp(scores - scores.max(axis=0))
    return weights / weights.sum(axis=0)


def loss(parameters: F64, probs: F64, features: F64) -> tuple[float, F64]:
    weights = _weights(parameters, features)
    mixed = (weights * probs).sum(axis=0) + 1e-300
    slopes = weights * (1 - probs / mixed)
    gradient = np.append((features * slopes).sum(axis=(1, 2)), slopes.sum(axis=1))
    value = _DECAY * np.square(parameters).sum() - np.log(mixed).sum()
    return float(value), gradient + 2 * _DECAY * parameters


def _fit(probs: F64, features: F64) -> F64:
    from scipy.optimize import minimize  # here, as it is slow to import

    start = np.zeros(2 + len(probs))
    return np.asarray(minimize(loss, start, (probs, features), "L-BFGS-B", jac=True).x).round(6)
