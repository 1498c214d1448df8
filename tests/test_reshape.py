"""Pruning, mixing and compact files."""

import itertools
import pickle
import random

import numpy as np
import pytest
from corpora import THREE_LINES, generated
from test_arpa import arpa_text

import ngramkit
from ngramkit.reshape import mixing
from ngramkit.reshape.linking import linked
from ngramkit.reshape.usage import usage
from ngramkit.smoothing.methods import METHODS

PROBABILITIES = [name for name in METHODS if name != "stupid-backoff"]


def contexts_in(text, order):
    sentences = [["<s>", *line.split()] for line in text]
    return {tuple(s[max(n - order, 0) : n]) for s in sentences for n in range(len(s) + 1)}


def assert_sums_to_one(model, text):
    for context in contexts_in(text, model.order - 1):
        assert model.distribution(context).sum() == pytest.approx(1, abs=2e-5), context


def listed(model, folder):
    model.save(folder / "listed.arpa")
    rows = (line.split("\t") for line in (folder / "listed.arpa").read_text("utf-8").splitlines())
    return {tuple(row[1].split()) for row in rows if len(row) > 1}


@pytest.mark.parametrize("smoothing", PROBABILITIES)
@pytest.mark.parametrize("size", [63, 200, 1500])
def test_pruned_models_have_the_size_and_sum_to_one(smoothing, size, lines, held_out, tmp_path):
    pruned = ngramkit.train(lines, 4, smoothing).prune(size)
    ngrams = listed(pruned, tmp_path)
    assert len(ngrams) == sum(pruned.info()["ngrams"]) == size
    assert all({n[1:], n[:-1]} <= ngrams for n in ngrams if len(n) > 1)
    assert_sums_to_one(pruned, lines[:20] + held_out[:20])


@pytest.mark.parametrize("seed", range(12))
def test_odd_models_prune_and_mix(seed):
    rng = random.Random(seed)
    boundaries = rng.random() < 0.6
    texts = [generated(seed + n, rng.choice([1, 4, 50]), rng.choice([1, 9, 40])) for n in (0, 50)]
    models = [ngramkit.train(text, rng.randint(1, 7), boundaries=boundaries) for text in texts]
    mixed = ngramkit.mix(models, dev=generated(seed, 5))
    for model in (mixed, mixed.prune(len(mixed.vocabulary) + 5), mixed.prune(threshold=1e-3)):
        assert_sums_to_one(model, texts[0][:9] + texts[1][:9])
        assert np.isfinite(model.score_batch(texts[0] + texts[1])).all()


def test_usage_is_what_the_models_own_text_shows():
    model = ngramkit.train(generated(0, 200, 6), 3)
    words = np.arange(len(model.vocabulary), dtype=np.uint32)
    graph, (numbers,) = linked([model._tables], [words], len(words), 1)
    text = model.generate(20_000, seed=0, allow_unk=True)
    lengths = [score.ngram_length for line in text for score in model.token_scores(line)]
    expected = [order.ngrams.sum() for order in usage(graph, numbers, True)]
    assert np.bincount(lengths)[1:] / len(lengths) == pytest.approx(expected, abs=0.005)


def test_smaller_is_worse_and_pruning_beats_count_thresholds(lines, model):
    text = model.generate(3000, seed=0)
    thresholded = ngramkit.train(lines, 4, min_counts=[1, 3])
    size = sum(thresholded.info()["ngrams"])
    models = [model, model.prune(2 * size), model.prune(size), thresholded]
    perplexities = [m.evaluate(text).perplexity for m in models]
    assert perplexities == sorted(perplexities)


def test_thresholds(model, held_out):
    sizes = [sum(model.prune(threshold=t).info()["ngrams"]) for t in (1e-5, 1e-4, 1e-3, 1)]
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] == len(model.vocabulary)
    refitted = model.prune(threshold=1e-20).score_batch(held_out)
    assert refitted == pytest.approx(model.score_batch(held_out), abs=1e-3)


def test_ngrams_with_missing_parts_get_them_back(model, held_out, lines, tmp_path):
    model.save(tmp_path / "m.arpa")
    rows = (tmp_path / "m.arpa").read_text("utf-8").splitlines()
    rng = random.Random(0)
    rows = [r for r in rows if not (r.count("\t") == 2 and " " in r and rng.random() < 0.4)]
    for order in (2, 3):
        count = sum("\t" in r and r.count(" ") == order - 1 for r in rows)
        rows[order] = f"ngram {order}={count}"
    (tmp_path / "holes.arpa").write_text("\n".join(rows), "utf-8")
    holes = ngramkit.load(tmp_path / "holes.arpa")
    assert_sums_to_one(holes.prune(900), lines[:30])
    assert_sums_to_one(ngramkit.mix([holes, holes], [1, 1]), lines[:30])
    holes.save(tmp_path / "holes.ngk", bits=16)
    compact = ngramkit.load(tmp_path / "holes.ngk")
    assert compact.score_batch(held_out) == pytest.approx(holes.score_batch(held_out), abs=2e-3)


def test_listed_ngrams_have_the_weighted_sum(model, lines, tmp_path):
    other_lines = [line.replace("w0", "new") for line in generated(5, 80, 90)]
    other = ngramkit.train(other_lines, 2, "katz")
    mixed = ngramkit.mix([model, other], [3, 1])
    ngrams = listed(mixed, tmp_path)
    assert ngrams == listed(model, tmp_path) | listed(other, tmp_path)
    for *context, word in ngrams - {("<s>",)}:
        probs = [m.prob(word, context) * (word in m.vocabulary) for m in (model, other)]
        assert mixed.prob(word, context) == pytest.approx(np.dot(probs, [0.75, 0.25]), rel=1e-4)
    assert_sums_to_one(mixed, lines[:20] + other_lines[:20])


def test_fitted_weights_find_the_source_of_the_text(model):
    other = ngramkit.train(generated(7), 4)
    dev = model.generate(800, seed=0) + other.generate(200, seed=0)
    fitted = ngramkit.mix([model, other], dev=dev)
    assert fitted.info()["training"]["mixed"]["mean_weights"][0] == pytest.approx(0.8, abs=0.08)
    for weight in (0.5, 0.8, 1):
        fixed = ngramkit.mix([model, other], [weight, 1 - weight])
        assert fitted.evaluate(dev).perplexity < fixed.evaluate(dev).perplexity


def test_the_gradient_for_mixing():
    from scipy.optimize import approx_fprime

    rng = np.random.default_rng(0)
    point, data = rng.normal(size=5), (rng.random((3, 50)), rng.normal(size=(2, 3, 50)))
    slopes = approx_fprime(point, lambda x: mixing.loss(x, *data)[0])
    assert mixing.loss(point, *data)[1] == pytest.approx(slopes, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.prune(), "either a size or a threshold"),
        (lambda m: m.prune(10), "1-grams alone are 63"),
        (lambda m: m.prune(threshold=-1), "threshold is -1"),
        (lambda m: ngramkit.train(THREE_LINES, 2, "stupid-backoff").prune(11), "not probab"),
        (lambda m: ngramkit.mix([m], [1]), "two or more"),
        (lambda m: ngramkit.mix([m, m]), "either weights, or dev"),
        (lambda m: ngramkit.mix([m, m], [1, float("nan")]), "Give 2"),
        (lambda m: ngramkit.mix([m, ngramkit.train(["a"], tokenizer="chars")], [1, 1]), "chars"),
        (lambda m: ngramkit.mix([m, ngramkit.train(["a"], boundaries=False)], [1, 1]), "bounda"),
        (lambda m: m.save("m.arpa", bits=8), "only our format"),
        (lambda m: m.save("m.ngk", bits=1), "from 4 to 16"),
    ],
)
def test_refusals(call, message, model):
    with pytest.raises(ngramkit.OptionError, match=message):
        call(model)


@pytest.mark.parametrize(("smoothing", "order"), list(itertools.product(METHODS, [1, 4])))
def test_a_compact_file_is_the_model_within_rounding(smoothing, order, lines, held_out, tmp_path):
    model = ngramkit.train(lines, order, smoothing)
    model.save(tmp_path / "m.ngk", bits=8)
    compact = pickle.loads(pickle.dumps(ngramkit.load(tmp_path / "m.ngk")))
    assert compact.info() == model.info()
    assert list(compact.vocabulary) == list(model.vocabulary)
    for line in lines[:20] + held_out:
        ours, theirs = (np.array([s[1:] for s in m.token_scores(line)]) for m in (compact, model))
        assert ours == pytest.approx(theirs, abs=0.03)


def test_every_call_works_on_a_compact_file(tmp_path):
    """Its lists are long and skewed, and its twin is its own ARPA."""
    text = generated(3, 4000, 3000)
    ngramkit.train(text, 3).save(tmp_path / "m.ngk", bits=5)
    compact = ngramkit.load(tmp_path / "m.ngk")
    compact.save(tmp_path / "m.arpa")
    twin, other = ngramkit.load(tmp_path / "m.arpa"), generated(4, 500, 3300)
    assert np.array_equal(compact.score_batch(text + other), twin.score_batch(text + other))
    for context in contexts_in(other[:5], 2):
        assert compact.predict(context) == twin.predict(context)
        assert compact.prob("w0", context) == twin.prob("w0", context)
    assert str(compact.explain(other[0])) == str(twin.explain(other[0]))
    assert compact.prune(5000).score(text[0]) == twin.prune(5000).score(text[0])
    starts = [line.split()[:1] == ["w0"] for line in compact.generate(5000, seed=0)]
    assert np.mean(starts) == pytest.approx(twin.prob("w0", "<s>"), abs=0.02)


def test_commands(run, corpus_file, held_out, tmp_path, kenlm):
    run("train", corpus_file, "-o", "a.arpa", "--size", 900)
    run("prune", "a.arpa", "-o", "b.arpa", "--size", 300)
    assert "900 n-grams" in run("mix", "a.arpa", "b.arpa", "-o", "c.arpa", "--weights", 1, 2).stderr
    run("convert", "c.arpa", "c.ngk", "--bits", 8)
    run("prune", "a.arpa", "-o", "a.arpa", "--size", 300, status=2)
    theirs, ours = kenlm.Model(str(tmp_path / "c.arpa")), ngramkit.load(tmp_path / "c.ngk")
    assert ours.score_batch(held_out) == pytest.approx(list(map(theirs.score, held_out)), abs=0.03)


def test_an_absurd_back_off_where_no_word_is_left(tmp_path):
    halves = {(first, word): (-0.301, 0) for first in ("a", "<s>") for word in ("a", "</s>")}
    words = {("<s>",): (-99, 0), ("a",): (-0.301, 99.999), ("</s>",): (-0.301, 0)}
    (tmp_path / "m.arpa").write_text(arpa_text(words | halves, 2))
    model = ngramkit.load(tmp_path / "m.arpa")
    assert model.prune(size=6).prob("a", "a") == pytest.approx(0.5, abs=1e-3)
    mixed = ngramkit.mix([model, ngramkit.train(["a b"], 2, "mle")], [1, 1])
    assert [mixed.prob(word, "a") for word in "ab"] == pytest.approx([0.25, 0.5], abs=1e-3)
