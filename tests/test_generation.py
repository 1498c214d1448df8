import itertools
from collections import Counter

import numpy as np
import pytest
from corpora import THREE_LINES, generated
from scipy.stats import chisquare
from test_arpa import arpa_text

import ngramkit

TEXT = generated(21, lines=400, words=45, longest=6)
KINDS = ["modified-kneser-ney", "katz", "mle", "dirichlet", "stupid-backoff", "drawn"]
CONTEXTS = ["", "<s>", "w0", "<s> w0", "w0 w0", "w5 w0 w10", "w40 w35", "zebra", "w0 zebra"]


@pytest.fixture(scope="module", params=KINDS)
def any_model(request):
    text = [*TEXT, "w0 <unk>", "<unk>"] * 2
    if request.param == "drawn":
        return ngramkit.DirichletPrior(" ".join(text).split(), 3, 0.5).draw(seed=1)
    return ngramkit.train(text, 3, request.param)


def assert_drawn_from(observed, expected):
    """A chi-squared test, with the rare outcomes pooled."""
    assert all(expected[outcome] > 0 for outcome in observed)
    scale = observed.total() / sum(expected.values())
    common = [outcome for outcome, weight in expected.items() if weight * scale >= 8]
    table = np.array([(observed[outcome], expected[outcome] * scale) for outcome in common])
    rest = observed.total() - table.sum(axis=0)
    table = np.vstack([table, rest]) if rest[1] > 1e-6 else table
    assert len(table) == 1 or chisquare(*table.T).pvalue > 1e-4


@pytest.mark.parametrize("context", CONTEXTS)
def test_distribution_and_predict_equal_brute_force(any_model, context):
    probs = {word: any_model.prob(word, context) for word in any_model.vocabulary}
    assert any_model.distribution(context) == pytest.approx(list(probs.values()), rel=1e-12, abs=0)
    ranked = sorted((pair for pair in probs.items() if pair[1]), key=lambda pair: -pair[1])
    for k, prefix in itertools.product(
        [1, 3, 10, 10**9], ["", "w", "сло", "a-word-with-a-long", "?"]
    ):
        best = any_model.predict(context, k, prefix)
        expected = [pair for pair in ranked if pair[0].startswith(prefix)][:k]
        assert [word for word, _ in best] == [word for word, _ in expected]
        assert [prob for _, prob in best] == pytest.approx([prob for _, prob in expected])
    known = [word for word, _ in any_model.predict(context, 99, allow_unk=False)]
    assert known == [word for word, _ in ranked if word != "<unk>"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"allow_unk": True},
        {"temperature": 0.5},
        {"temperature": 3},
        {"top_k": 5},
        {"top_p": 0.7},
        {"top_p": 1e-9},
        {"top_p": 0.95, "temperature": 1.5, "allow_unk": True},
        {"temperature": 2, "top_k": 9, "top_p": 0.8},
    ],
    ids=str,
)
@pytest.mark.parametrize("prompt", ["", "w0", "w0 w0"])
def test_words_follow_the_distribution(any_model, prompt, options):
    probs = dict(zip(any_model.vocabulary, any_model.distribution(f"<s> {prompt}"), strict=True))
    probs["<unk>"] *= options.get("allow_unk", False)
    ranked = sorted(probs, key=lambda word: -probs[word])[: options.get("top_k")]
    weights = np.array([probs[word] for word in ranked]) ** (1 / options.get("temperature", 1))
    weights[np.cumsum(weights) - weights >= options.get("top_p", 2) * weights.sum()] = 0
    quick = isinstance(any_model, ngramkit.Model)
    drawn = any_model.generate(40_000 if quick else 1500, prompt, seed=0, max_words=1, **options)
    observed = Counter(sentence.removeprefix(prompt).strip() or "</s>" for sentence in drawn)
    assert_drawn_from(observed, Counter(dict(zip(ranked, weights, strict=True))))


@pytest.mark.parametrize("name", ["modified-kneser-ney", "katz", "laplace"])
def test_whole_sentences_follow_their_scores(name):
    model = ngramkit.train(generated(3, lines=40, words=3, longest=3), 3, name)
    observed = Counter(model.generate(100_000, seed=1, allow_unk=True))
    words = [word for word in model.vocabulary if word not in ("<s>", "</s>")]
    short = [" ".join(s) for n in range(5) for s in itertools.product(words, repeat=n)]
    expected = Counter(dict(zip(short, 10 ** model.score_batch(short), strict=True)))
    expected["longer"] = 1 - expected.total()
    assert_drawn_from(
        Counter(s if s in expected else "longer" for s in observed.elements()), expected
    )


def test_a_model_whose_mass_is_nearly_all_shadowed(tmp_path):
    entries = {
        ("<s>",): (-99, 6),
        ("a",): (0, 0),
        ("b",): (-6.5, 0),
        ("</s>",): (-7, 0),
        ("<s>", "a"): (-0.3, 0),
    }
    (tmp_path / "odd.arpa").write_text(arpa_text(entries, 2))
    drawn = ngramkit.load(tmp_path / "odd.arpa").generate(2000, seed=0, max_words=1)
    assert_drawn_from(Counter(drawn), Counter({"a": 10**-0.3, "b": 10**-0.5, "": 0.1}))


def test_seeds_prompts_and_limits(any_model):
    sentences = any_model.generate(30, "w0", seed=5, max_words=4)
    assert sentences == any_model.generate(30, ["<s>", "w0"], seed=5, max_words=4)
    assert sentences != any_model.generate(30, "w0", seed=6, max_words=4)
    assert {sentence.split()[0] for sentence in sentences} == {"w0"}
    assert max(len(sentence.split()) for sentence in sentences) == 5
    assert not {"<s>", "</s>", "<unk>"} & {*" ".join(any_model.generate(300, seed=0)).split()}
    best = any_model.predict("<s> w0", 1, allow_unk=False)[0][0]
    for temperature in (0, 1e-6):
        greedy = any_model.generate(1, "w0", temperature=temperature, max_words=1)
        assert greedy == [f"w0 {best}".removesuffix(" </s>")]
    assert any_model.generate(0) == []


def test_maximum_likelihood_only_repeats_what_it_saw():
    model = ngramkit.train(THREE_LINES, 3, "mle")
    assert set(model.generate(200, seed=0)) == set(THREE_LINES)
    assert model.generate(1, "me call") == model.generate(1, "me call", top_k=2) == ["me call"]


def test_top_p_at_an_exact_boundary():
    model = ngramkit.train(["a"] * 9 + ["b"], 2, "mle")
    assert set(model.generate(200, top_p=0.9, seed=0)) == {"a"}


def test_a_loop_that_is_cut_off_gets_a_warning():
    with pytest.warns(ngramkit.NgramkitWarning, match="cut off"):
        ngramkit.train(["a a a a"], 2, "mle").generate(temperature=0)


def test_a_sentence_longer_than_one_batch_of_words():
    model = ngramkit.train(["a b a"], 2, "mle", boundaries=False)
    assert model.generate(2, "a", max_words=40_000) == ["a" + " b a" * 20_000] * 2


@pytest.mark.parametrize(
    "options",
    [
        {"count": -1},
        {"temperature": -1},
        {"top_k": 0},
        {"top_p": 1.5},
        {"seed": -1},
        {"max_words": 0},
        {"prompt": "a </s> b"},
    ],
)
def test_bad_options_are_refused(model, options):
    with pytest.raises(ngramkit.OptionError, match=next(iter(options))):
        model.generate(**options)


@pytest.mark.parametrize("prefix", ["ΚΟΣ", "ΚΟΣΜΟΣ"])
def test_a_prefix_that_ends_in_sigma(prefix):
    model = ngramkit.train(["ΚΟΣΜΟΣ"], 1, lowercase=True)
    assert [word for word, _ in model.predict(prefix=prefix)] == ["κοσμος"]
