import itertools
import math
import multiprocessing
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import ngramkit
from ngramkit.bayes import drawn as drawn_module

WORDS = ["call", "me", "Ishmael"]
TEXT = ["call me Ishmael", "call me", "me me", "call Ishmael"]


def test_a_context_keeps_its_distribution_whatever_the_order_of_visits(monkeypatch):
    prior = ngramkit.DirichletPrior(WORDS, order=3)
    contexts = [["<s>"], *itertools.product(["<s>", *WORDS], WORDS)]
    first = [prior.draw(0).distribution(context).tolist() for context in contexts]
    monkeypatch.setattr(drawn_module, "_CACHE_BYTES", 1)
    again = ngramkit.DirichletPrior(WORDS[::-1], order=3).draw(0)
    assert [again.distribution(c).tolist() for c in contexts[::-1] * 2] == first[::-1] * 2
    assert again._scores_after.cache_info().currsize == 1
    assert len({tuple(probs) for probs in first}) == len(contexts)
    assert prior.draw(1).distribution("<s>").tolist() != first[0]
    assert again.prob("me", "Ishmael Ishmael call me") == again.prob("me", "call me")


def test_draws_are_the_same_in_other_processes_and_releases():
    model = ngramkit.DirichletPrior(WORDS, alpha=0.5).posterior(TEXT).draw()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(model.score, ("me call me",)) == model.score("me call me")
    pinned = ngramkit.DirichletPrior(WORDS, alpha=[0.5, 1, 2, 3]).draw(0)
    assert pinned.score("call me Ishmael") == pytest.approx(-4.87045028)


@pytest.mark.parametrize("alpha", [0.05, 1.0, 7.5])
def test_draws_have_the_dirichlets_marginals(alpha):
    prior = ngramkit.DirichletPrior(WORDS, 2, {"call": alpha, "me": 2, "Ishmael": 0.3, "</s>": 1})
    probs = [prior.draw(seed).prob("call", "me") for seed in range(3000)]
    assert stats.kstest(probs, stats.beta(alpha, 3.3).cdf).pvalue > 1e-3


@pytest.mark.parametrize("alpha", [0.001, 1, 1e6])
def test_trillions_of_contexts_and_extreme_alphas(alpha):
    words = [f"w{number}" for number in range(500)]
    model = ngramkit.DirichletPrior(words, order=6, alpha=alpha).draw(seed=3)
    assert model.distribution(words[:5]).sum() == pytest.approx(1)
    assert -math.inf < model.score(words) < 0
    assert len(model.generate(seed=0, max_words=50)) == 1


def test_a_drawn_model_scores_through_the_usual_calls():
    model = ngramkit.DirichletPrior(WORDS, order=3).draw(0)
    factors = [("call", "<s>"), ("me", "<s> call"), ("me", "call me"), ("</s>", "me me")]
    bits = [-math.log2(model.prob(*factor)) for factor in factors]
    assert [score.surprisal for score in model.token_scores("call me me")] == pytest.approx(bits)
    assert model.score("call me me", base=2) == pytest.approx(-sum(bits))
    assert model.score_batch(["", "call me me"])[1] == model.score("call me me")
    assert model.evaluate(["call me me", ""]).perplexity == pytest.approx(2 ** np.mean(bits))
    assert model.score("call zebra") == -math.inf


def test_posterior_draws_average_to_the_mean_and_fill_the_interval():
    posterior = ngramkit.DirichletPrior([*WORDS, "unused"], 3, 0.5).posterior(TEXT)
    mean = posterior.mean()
    assert mean.prob("me", "<s> call") == pytest.approx((2 + 0.5) / (3 + 5 * 0.5))
    for context in ("<s>", "<s> call", "Ishmael me", "me", ""):
        draws = np.array([posterior.draw(seed).distribution(context) for seed in range(2000)])
        assert draws.mean(axis=0) == pytest.approx(mean.distribution(context), abs=0.02)
        low, high = posterior.interval("me", context, level=0.8)
        probs = draws[:, mean.vocabulary.index("me")]
        assert [np.mean(probs < low), np.mean(probs > high)] == pytest.approx([0.1, 0.1], abs=0.025)
    assert posterior.interval("zebra", "<s>") == (0, 0)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_evidence_is_the_product_of_each_words_prediction_from_those_before(order):
    alpha = {"call": 0.2, "me": 1, "Ishmael": 3, "</s>": 0.7}
    counts, totals, expected = Counter(), Counter(), 0
    for line in TEXT:
        tokens = ("<s>", *line.split(), "</s>")
        for at, word in enumerate(tokens[1:], 1):
            context = tokens[max(at + 1 - order, 0) : at]
            expected += math.log10((counts[context, word] + alpha[word]) / (totals[context] + 4.9))
            counts[context, word] += 1
            totals[context] += 1
    posterior = ngramkit.DirichletPrior(WORDS, order, alpha).posterior(TEXT)
    assert posterior.log_evidence == pytest.approx(expected)


def test_text_from_a_draw_recovers_the_draw_and_its_order():
    truth = ngramkit.DirichletPrior(WORDS, order=2).draw(seed=4)
    text = truth.generate(4000, seed=0)
    posteriors = {n: ngramkit.DirichletPrior(WORDS, n).posterior(text) for n in (1, 2, 3)}
    assert max(posteriors, key=lambda order: posteriors[order].log_evidence) == 2
    for context in ["<s>", *WORDS]:
        recovered = posteriors[2].mean().distribution(context)
        assert recovered == pytest.approx(truth.distribution(context), abs=0.03)


def test_bad_input_is_refused():
    for vocabulary, message in (("call me", "one str"), ([], "is empty")):
        with pytest.raises(ngramkit.OptionError, match=message):
            ngramkit.DirichletPrior(vocabulary)
    for word in ("zebra", "<unk>"):
        with pytest.raises(ngramkit.TextError, match=f"the word '{word}'"):
            ngramkit.DirichletPrior(WORDS).posterior([f"call {word}"])
