import itertools
import math
import pickle
import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from corpora import THREE_LINES, generated
from reference import Textbook

import ngramkit
from ngramkit.smoothing import fitting
from ngramkit.smoothing.methods import METHODS
from ngramkit.system.workshop import Workshop
from ngramkit.tables import grouping

SAM = ["I am Sam", "Sam I am", "I do not like green eggs and ham"]
TEXT = generated(11, lines=150, words=30, longest=8)
OTHER = generated(12, lines=25, words=34, longest=8)
FROM_COUNTS = [name for name, method in METHODS.items() if not method.needs_dev]


def formula(name, reference, model):
    """Return P(word | context) as the reference has it, with the model's parameters."""
    found = model.info()["training"]
    if name in ("dirichlet", "laplace"):
        return lambda w, h: reference.dirichlet(w, h, defaultdict(lambda: found["alpha"]))
    if name == "katz":
        return lambda w, h: reference.katz(h, found["discounts"])[w]
    parameters = [found[key] for key in ("alpha", "discounts") if key in found]
    return lambda w, h: getattr(reference, name.replace("-", "_"))(w, h, *parameters)


@pytest.mark.parametrize("boundaries", [True, False])
@pytest.mark.parametrize("order", [1, 2, 4])
@pytest.mark.parametrize(
    "name", [name for name in METHODS if name not in ("modified-kneser-ney", "learned")]
)
def test_every_call_agrees_with_the_formula(name, order, boundaries, monkeypatch):
    monkeypatch.setattr(grouping, "SHARD_POSITIONS", 100)
    model = pickle.loads(pickle.dumps(ngramkit.train(TEXT, order, name, boundaries=boundaries)))
    reference = Textbook(TEXT, order, boundaries)
    prob = formula(name, reference, model)
    for line, bos in itertools.product(TEXT[:5] + OTHER, [True, False]):
        opening = ["<s>"] * (bos and boundaries)
        words = [word if word in reference.words else "<unk>" for word in line.split()]
        tokens = (*opening, *words, *["</s>"] * boundaries)
        contexts = [tokens[max(at + 1 - order, 0) : at] for at in range(len(opening), len(tokens))]
        pairs = list(zip(tokens[len(opening) :], contexts, strict=True))
        expected = pytest.approx([prob(*pair) for pair in pairs], rel=2e-5, abs=0)
        assert [10**score.log_prob for score in model.token_scores(line, bos)] == expected
        assert [model.prob(*pair) for pair in pairs] == expected
        assert [model.distribution(h)[model.vocabulary.index(w)] for w, h in pairs] == expected


@pytest.mark.parametrize("boundaries", [True, False])
@pytest.mark.parametrize("text", [TEXT, ["a"], ["a a <unk> a"] * 9 + ["<unk> <unk>"], THREE_LINES])
@pytest.mark.parametrize("name", [name for name in METHODS if name != "stupid-backoff"])
def test_every_context_sums_to_one(name, text, boundaries):
    model = ngramkit.train(text, 3, name, boundaries=boundaries)
    seen = Textbook(text, 3, boundaries).after
    for context in [*seen, ("unseen",), ("a", "unseen"), ("w0", "call")]:
        known = tuple(word if word in model.vocabulary else "<unk>" for word in context)
        total = 0 if name == "mle" and known not in seen else 1
        assert model.distribution(context).sum() == pytest.approx(total, abs=3e-6)


def test_katz_sums_to_one_when_a_shorter_context_has_almost_nothing_left():
    model = ngramkit.train(["x a b"] * 300_000 + ["y a b"], 3, "katz")
    assert model.distribution("y a").sum() == pytest.approx(1, abs=3e-6)


def test_hand_worked_values():
    mle = ngramkit.train(SAM, 2, "mle")
    assert [mle.prob("I", "<s>"), mle.prob("Sam", "am")] == pytest.approx([2 / 3, 1 / 2])
    assert 10 ** mle.score("I am Sam") == pytest.approx(2 / 3 * 2 / 3 * 1 / 2 * 1 / 2)
    assert ngramkit.train(SAM, 2, "laplace").prob("am", "I") == pytest.approx((2 + 1) / (3 + 12))
    assert ngramkit.train(SAM, 3, "stupid-backoff").prob("I", "ham am") == pytest.approx(
        0.16 * 3 / 17
    )
    unigram = (2 + 11 / 12) / (17 + 11)
    assert ngramkit.train(SAM, 2, "witten-bell").prob("am", "I") == pytest.approx(
        (2 + 2 * unigram) / 5
    )


def test_with_no_boundaries_there_are_no_markers(tmp_path):
    ngramkit.train(SAM, 1, "mle", boundaries=False).save(tmp_path / "model.ngk")
    model = ngramkit.load(tmp_path / "model.ngk")
    assert model.prob("I") == pytest.approx(3 / 14)
    assert model.score("<s> I am </s>") == pytest.approx(math.log10(3 / 14 * 2 / 14))
    assert model.evaluate(SAM).tokens == 14
    assert not {"<s>", "</s>"} & {*model.vocabulary}
    assert "</s>" not in model
    assert len(model.vocabulary) == len(model.distribution()) == 11
    assert len(model.generate(max_words=7)[0].split()) == 7


def test_unseen_events_are_minus_infinity_and_are_counted():
    model = ngramkit.train(SAM, 3, "mle")
    assert model.score("am I Sam") == model.score("zebra") == -math.inf
    result = model.evaluate(["I am Sam", "I am ham"])
    assert (result.perplexity, result.zero_probability_tokens) == (math.inf, 2)


def test_stupid_backoff_has_no_perplexity():
    model = pickle.loads(pickle.dumps(ngramkit.train(SAM, 2, "stupid-backoff")))
    with pytest.raises(ngramkit.OptionError, match="not probabilities"):
        model.evaluate(SAM)


def test_an_alpha_for_each_word():
    counts, reference = ngramkit.count(SAM, 2), Textbook(SAM, 2)
    alpha = {word: 0.1 * len(word) for word in counts.vocabulary}
    for given in (alpha, list(alpha.values())):
        model = counts.estimate("dirichlet", alpha=given)
        for word, context in itertools.product(reference.words, [("I",), ("<unk>",)]):
            assert model.prob(word, context) == pytest.approx(
                reference.dirichlet(word, context, alpha), rel=1e-5
            )


@pytest.mark.parametrize("order", [1, 3])
def test_the_default_alpha_maximises_the_evidence(order):
    best = ngramkit.train(TEXT, order, "dirichlet").info()["training"]["alpha"]
    words = {"<unk>", *" ".join(TEXT).split()}
    evidence = [
        ngramkit.DirichletPrior(words, order, best * scale).posterior(TEXT).log_evidence
        for scale in (0.99, 1, 1.01)
    ]
    assert np.argmax(evidence) == 1


def test_estimated_discounts_follow_ney_and_good_and_turing():
    lines = generated(5, lines=4000, words=3000)
    t = Counter(count for _, count in ngramkit.count(lines, 2).items(2))
    found = {
        m: ngramkit.train(lines, 2, m).info()["training"]["discounts"][1]
        for m in ("absolute", "katz")
    }
    assert found["absolute"] == pytest.approx([t[1] / (t[1] + 2 * t[2])])
    largest = np.count_nonzero(found["katz"])
    common = (largest + 1) * t[largest + 1] / t[1]
    ratios = [
        ((k + 1) * t[k + 1] / (k * t[k]) - common) / (1 - common) for k in range(1, largest + 1)
    ]
    assert largest >= 2
    assert found["katz"][:largest] == pytest.approx([k * (1 - r) for k, r in enumerate(ratios, 1)])


@pytest.mark.parametrize("boundaries", [True, False])
@pytest.mark.parametrize("name", [name for name in FROM_COUNTS if "dev" in METHODS[name].options])
def test_fitting_lowers_the_perplexity_of_the_dev_text(name, boundaries, monkeypatch):
    monkeypatch.setattr(grouping, "SHARD_POSITIONS", 100)
    counts = ngramkit.count(TEXT, 3, boundaries=boundaries)
    fitted = counts.estimate(name, dev=iter(OTHER))
    best = fitted.evaluate(OTHER).perplexity
    assert best < counts.estimate(name).evaluate(OTHER).perplexity
    if alpha := fitted.info()["training"].get("alpha"):
        for scale in (0.9, 1.1):
            assert (
                best
                < counts.estimate(name, alpha=np.multiply(alpha, scale).tolist())
                .evaluate(OTHER)
                .perplexity
            )


def test_the_fitted_loss_is_the_models_and_has_the_right_gradient():
    counts = ngramkit.count(TEXT, 3)
    model = counts.estimate()
    tokens = [word for line in OTHER for word in ["<s>", *line.split(), "</s>"]]
    met = fitting.gather(
        counts._counts, counts._counts.vocabulary.ids_of(tokens, 0), "adjusted", 3, Workshop(1)
    )
    point = [np.array(model.info()["training"]["discounts"]), np.zeros(3)]
    loss, *gradients = fitting.loss(met, *point)
    assert math.exp(loss) == pytest.approx(model.evaluate(OTHER).perplexity, rel=1e-5)
    for values, gradient in zip(point, gradients, strict=True):
        for at in np.ndindex(values.shape):
            values[at] += 1e-7
            assert (fitting.loss(met, *point)[0] - loss) / 1e-7 == pytest.approx(
                gradient[at], abs=1e-5
            )
            values[at] -= 1e-7


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("name", METHODS)
def test_arpa_gives_the_same_sentence_scores(name, order, tmp_path):
    model = ngramkit.train(TEXT, order, name)
    model.save(tmp_path / "model.arpa")
    lines = [line for line in TEXT + OTHER if len(line.split()) >= order - 3]
    loaded = ngramkit.load(tmp_path / "model.arpa")
    assert loaded.info()["is_probability"] == (name != "stupid-backoff")
    assert loaded.score_batch(lines) == pytest.approx(model.score_batch(lines), abs=1e-5)


@pytest.mark.parametrize("name", METHODS)
def test_arpa_with_no_boundaries_is_exact_or_refused(name, tmp_path):
    model = ngramkit.train(TEXT, 3, name, boundaries=False)
    if name in ("laplace", "dirichlet", "stupid-backoff"):
        with pytest.raises(ngramkit.ModelFileError, match="cannot hold"):
            model.save(tmp_path / "model.arpa")
        return
    model.save(tmp_path / "model.arpa")
    assert ngramkit.load(tmp_path / "model.arpa").evaluate(OTHER) == model.evaluate(OTHER)


@pytest.mark.parametrize("name", FROM_COUNTS)
def test_one_count_serves_every_order_and_ignores_line_order(name, saved_bytes, monkeypatch):
    expected = saved_bytes(ngramkit.train(TEXT, 2, name, threads=1))
    monkeypatch.setattr(grouping, "SHARD_POSITIONS", 50)
    counts = ngramkit.count(random.Random(0).sample(TEXT, len(TEXT)), 4, threads=3)
    assert saved_bytes(counts.estimate(name, order=2)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 1}, "modified-kneser-ney takes no alpha"),
        ({"smoothing": "dirichlet", "alpha": 0}, "alpha is 0"),
        ({"smoothing": "dirichlet", "alpha": math.nan}, "alpha is nan"),
        ({"smoothing": "dirichlet", "alpha": {"I": 1}}, "no number for '<unk>'"),
        ({"smoothing": "dirichlet", "alpha": [1, 2]}, "has 2 numbers"),
        ({"smoothing": "hierarchical-dirichlet", "alpha": [1, 2]}, "one per order"),
        ({"smoothing": "absolute", "discount": 1.5}, "to 1"),
        ({"smoothing": "absolute", "dev": [""]}, "is empty"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(ngramkit.NgramkitError, match=message):
        ngramkit.train(SAM, **options)


def test_unused_dev_text_gets_a_warning():
    with pytest.warns(ngramkit.NgramkitWarning, match="dev text is not used"):
        ngramkit.train(SAM, 2, "witten-bell", dev=SAM)
