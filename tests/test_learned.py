import random
from collections import Counter

import numpy as np
import pytest
from corpora import THREE_LINES, generated

import ngramkit
from ngramkit.smoothing.learned import features, lessons
from ngramkit.smoothing.learned.optimising import Objective
from ngramkit.smoothing.methods import modified_kneser_ney
from ngramkit.smoothing.rules import Settings
from ngramkit.system.workshop import Workshop
from ngramkit.text import holding_out
from ngramkit.text.corpus import read_corpus
from ngramkit.text.tokenizers import WHITESPACE


def gathered(lines, dev):
    counts, shop = ngramkit.count(lines, 3)._counts, Workshop(1)
    base = features.baseline(
        counts, modified_kneser_ney(counts, Settings(None, None, None, shop)), shop
    )
    ids = counts.vocabulary.ids_of(" ".join(f"<s> {line} </s>" for line in dev).split(), 0)
    return lessons.gather(counts, base, ids, shop)


@pytest.mark.parametrize("samples", [1, 1000])
def test_the_loss_starts_at_the_defaults_and_has_the_right_gradient(
    samples, lines, held_out, monkeypatch
):
    monkeypatch.setattr(lessons, "_SAMPLES", samples)
    monkeypatch.setattr(lessons, "_SAMPLES_OF_SHORT_TEXT", 0)
    objective = Objective(gathered(lines, held_out), 1)
    default = ngramkit.train(lines, 3).evaluate(held_out).log_prob * -np.log(10)
    assert objective(np.zeros(objective.size))[0] == pytest.approx(default, rel=1e-5)

    rng = np.random.default_rng(0)
    point = rng.normal(0, 0.05, objective.size)
    gradient = objective(point)[1]
    for index in range(0, objective.size, 3):
        step = 0.003 * (np.arange(objective.size) == index)
        slope = (objective(point + step)[0] - objective(point - step)[0]) / 0.006
        assert gradient[index] == pytest.approx(slope, rel=0.02, abs=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_it_is_never_worse_on_its_dev_text(seed):
    rng = random.Random(seed)
    text = generated(seed, rng.choice([1, 3, 30, 400]), rng.choice([2, 60]))
    dev = generated(seed + 99, rng.choice([1, 2, 40]), 70)
    options = {"order": rng.randint(1, 6), "boundaries": rng.random() < 0.7}
    learned = ngramkit.train(text, smoothing="learned", dev=dev, **options)
    assert (
        learned.evaluate(dev).perplexity <= ngramkit.train(text, **options).evaluate(dev).perplexity
    )


@pytest.mark.parametrize("boundaries", [True, False])
def test_held_out_sentences_are_whole_and_go_by_content(boundaries, lines, monkeypatch):
    def split(text, share=1):
        corpus = read_corpus(text, WHITESPACE, Workshop(1), boundaries=boundaries)
        rest, held = holding_out.hold_out(corpus, 0.2, share, Workshop(1))
        spelled = (
            " ".join(corpus.vocabulary[n] if 2 < n < 999 else "|" for n in ids).split("|")
            for ids in (rest.text.ids(slice(None)), held)
        )
        return [Counter(filter(None, map(str.strip, part))) for part in spelled]

    rest, held = split(lines)
    assert rest + held == Counter(lines)
    assert 30 < held.total() < 90
    half = split(lines, 0.6)
    assert half[0] < rest
    monkeypatch.setattr(holding_out, "_READ_AT_ONCE", 50)
    monkeypatch.setattr(holding_out, "_LONGEST", 20)
    assert split(lines[::-1], 0.6) == half
    assert split(lines[::-1]) == [rest, held]


def test_the_slice_is_put_back_and_line_order_does_not_matter(lines, model, saved_bytes):
    learned = ngramkit.train(lines, 4, "learned")
    assert learned.info()["ngrams"] == model.info()["ngrams"]
    assert saved_bytes(learned) == saved_bytes(ngramkit.train(lines[::-1], 4, "learned", threads=1))


def test_with_nothing_to_hold_out_it_says_so():
    with pytest.warns(ngramkit.NgramkitWarning) as caught:
        ngramkit.train(THREE_LINES[:1], 2, "learned")
    assert "no sentence can be held out" in str(caught[0].message)
    with pytest.raises(ngramkit.OptionError, match="needs dev text"):
        ngramkit.count(THREE_LINES).estimate("learned")


def test_penn_treebank():
    penn = pytest.importorskip("treebank").penn
    train, test = (penn[part].splitlines() for part in ("train", "test"))
    model = ngramkit.train(train, smoothing="learned")
    assert model.evaluate(test).perplexity < 137  # the default has 141.2
    assert model.prune(250_000).evaluate(test).perplexity < 151
