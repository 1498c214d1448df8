import math
import random

import numpy as np
import pytest
from corpora import THREE_LINES, generated
from reference import KneserNey

import ngramkit
from ngramkit.system.logarithms import logarithms
from ngramkit.tables import grouping
from ngramkit.text import blocks, sentences


def assert_matches_reference(lines, order, held_out):
    model, reference = ngramkit.train(lines, order), KneserNey(lines, order)
    sizes = [sum(len(ngram) == n for ngram in reference.counts) for n in range(2, order + 1)]
    assert model.info()["ngrams"] == [len(reference.words) + 1, *sizes]
    assert np.allclose(model.info()["training"]["discounts"], reference.discounts)
    for line in lines[:20] + held_out:
        log_probs, lengths = zip(*reference.token_scores(line), strict=True)
        scores = model.token_scores(line)
        assert [score.log_prob for score in scores] == pytest.approx(log_probs, abs=1e-5)
        assert tuple(score.ngram_length for score in scores) == lengths


@pytest.mark.parametrize("order", [1, 2, 3, 5, 8, 32])
@pytest.mark.parametrize("words", [3, 40, 900])
def test_agrees_with_the_reference(order, words):
    lines = generated(order + words, words=words, longest=max(12, order + 5))
    assert_matches_reference(lines, order, generated(0, lines=15, words=words + 2))


@pytest.mark.parametrize(
    "lines",
    [THREE_LINES, ["a"], ["a b"] * 50, ["a <unk> b", "<unk> <unk>", "b a"], ["a " * 500]],
)
@pytest.mark.parametrize("order", [1, 2, 6])
def test_odd_corpora_agree_with_the_reference(lines, order):
    assert_matches_reference(lines, order, ["a b c", "call me", "<unk> b"])


def test_character_text_trains():
    lines = [" ".join(line.replace(" ", "_")) for line in generated(3, lines=80)]
    assert_matches_reference(lines, 7, lines[-3:])


def test_hand_worked_bigram():
    model = ngramkit.train(["a b", "a"], order=2)
    # a and b each follow one word and </s> two. The fallback discounts take 2 of those 4.
    unigram_b = 0.5 / 4 + (2 / 4) / 4
    assert model.prob("b") == pytest.approx(unigram_b)
    assert model.prob("b", "a") == pytest.approx(0.5 / 2 + (1 / 2) * unigram_b)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_every_context_sums_to_one(order):
    lines = generated(4, lines=60, words=25)
    model = ngramkit.train(lines, order)
    contexts = [*KneserNey(lines, order).after, ("unseen",), ("w0", "unseen", "w0"), ("</s>",)]
    for context in contexts:
        total = math.fsum(model.prob(word, context) for word in model.vocabulary)
        assert total == pytest.approx(1, abs=2e-6)


def test_every_ngram_is_found_in_long_lists():
    rng = random.Random(0)
    lines = [f"c{size} w{w}" for size in range(1, 400) for w in rng.sample(range(5000), size)]
    model = ngramkit.train(lines, order=2)
    assert {score.ngram_length for line in lines for score in model.token_scores(line)} == {2}
    seen = set(lines)
    unseen = [line for word in range(5000) if (line := f"c399 w{word}") not in seen]
    assert {model.token_scores(line)[1].ngram_length for line in unseen} == {1}


@pytest.mark.parametrize("part", [slice(3, 200), slice(-200, None), slice(2000, 2200)])
def test_lists_whose_ids_bunch_together_are_searched_in_full(part):
    words = [f"w{number}" for number in range(4000)]
    bunched = ngramkit.train(words, order=1).vocabulary[part]
    model = ngramkit.train(words + [f"w0 {word}" for word in bunched], order=2)
    found = [word for word in words if model.token_scores(f"w0 {word}")[1].ngram_length == 2]
    assert sorted(found) == sorted(bunched)


def test_fallback_warns_once_and_names_the_orders():
    with pytest.warns(ngramkit.NgramkitWarning, match="order 1, 2, 3 cannot") as caught:
        ngramkit.train(THREE_LINES, order=3)
    assert len(caught) == 1
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_enough_text_needs_no_fallback():
    model = ngramkit.train(generated(5, lines=2000, words=3000), order=2)
    assert [0.5, 1.0, 1.5] not in model.info()["training"]["discounts"]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_file_is_the_same_however_the_work_is_divided(threads, saved_bytes, monkeypatch):
    lines = generated(6, lines=3000, words=2000)
    expected = saved_bytes(ngramkit.train(lines, threads=1))
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(sentences, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(grouping, "SHARD_POSITIONS", 300)
    monkeypatch.setattr(grouping, "_KEY_BITS", 27)  # as in a corpus of billions of words
    random.Random(threads).shuffle(lines)
    assert saved_bytes(ngramkit.train(lines, threads=threads)) == expected


def test_logarithms_are_right_to_the_last_bit_or_its_neighbour():
    rng = np.random.default_rng(0)
    probs = np.concatenate(
        [10 ** rng.uniform(-40, 0, 50_000), 1 - 10 ** rng.uniform(-7, 0, 50_000)]
    )
    probs = probs.astype(np.float32)
    expected = np.log10(probs.astype(np.float64)).astype(np.float32)
    np.testing.assert_array_max_ulp(logarithms(probs), expected, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 0}, "order is 0"),
        ({"order": 33}, "from 1 to 32"),
        ({"order": 2.5}, "whole number"),
        ({"smoothing": "magic"}, "'magic'.*modified-kneser-ney"),
        ({"threads": 0}, "threads is 0"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ngramkit.OptionError, match=message):
        ngramkit.train(THREE_LINES, **options)
