"""Against KenLM and published figures. Each test skips when what it needs is not installed."""

import contextlib
import random

import pytest
from corpora import THREE_LINES
from reference import BackOff, read_arpa
from xopen import xopen

import ngramkit
from ngramkit.smoothing.methods import METHODS


def assert_same_scores(ours, theirs, lines):
    for line in lines:
        log_probs, lengths, oovs = zip(*theirs.full_scores(line), strict=True)
        scores = ours.token_scores(line)
        assert [score.log_prob for score in scores] == pytest.approx(log_probs, abs=2e-5)
        assert tuple(score.ngram_length for score in scores) == lengths
        assert tuple(score.oov for score in scores) == oovs


@pytest.mark.parametrize("order", [2, 3, 6])
@pytest.mark.parametrize("name", ["model.arpa", "model.arpa.gz", "model.bin"])
def test_kenlm_reads_our_files_and_gives_our_scores(kenlm, order, name, lines, held_out, tmp_path):
    for text in (lines, THREE_LINES):
        model = ngramkit.train(text, order)
        model.save(tmp_path / name)
        assert_same_scores(model, kenlm.Model(str(tmp_path / name)), text + held_out)


def test_penn_treebank():
    penn = pytest.importorskip("treebank").penn
    model = ngramkit.train(penn["train"].splitlines(), order=5)
    assert model.info()["ngrams"][1:] == [264_990, 586_558, 717_733, 737_952]
    result = model.evaluate(penn["test"].splitlines())
    assert (round(result.perplexity, 2), result.tokens) == (141.19, 82_430)


def test_wikitext_2_has_the_perplexity_that_lmplz_gives(outside_data):
    model = ngramkit.train(outside_data / "wikitext-2/train.txt", order=5)
    result = model.evaluate(outside_data / "wikitext-2/test.txt")
    assert result.perplexity == pytest.approx(224.812, abs=0.01)


def test_opengrm_model_has_its_published_perplexity(outside_data):
    model = ngramkit.load(outside_data / "arpa/opengrm/earnest.arpa")
    result = model.evaluate(outside_data / "arpa/opengrm/earnest.txt")
    assert result.perplexity == pytest.approx(2.3054, abs=1e-4)


@pytest.mark.parametrize("name", METHODS)
def test_kenlm_gives_every_methods_sentence_scores(kenlm, name, lines, held_out, tmp_path):
    model = ngramkit.train(lines, 4, name)
    model.save(tmp_path / "model.arpa")
    theirs = kenlm.Model(str(tmp_path / "model.arpa"))
    for line in lines[:30] + held_out:
        ours = model.score(line)
        assert (
            theirs.score(line) == pytest.approx(ours, abs=1e-4)
            if ours > -99
            else theirs.score(line) < -99
        )


def test_nltk_agrees_where_the_definitions_do(lines, held_out):
    """NLTK predicts <s>, and does not smooth unigrams. So compare without markers, given ours."""
    lm = pytest.importorskip("nltk.lm")
    from nltk.util import everygrams

    sentences = [line.split() for line in lines]
    pairs = [
        ("mle", {}, lm.MLE(3)),
        ("dirichlet", {"alpha": 0.3}, lm.Lidstone(0.3, 3)),
        ("stupid-backoff", {}, lm.StupidBackoff(order=3)),
        ("witten-bell", {}, lm.WittenBellInterpolated(3)),
        ("absolute", {"discount": 0.6}, lm.AbsoluteDiscountingInterpolated(3, discount=0.6)),
    ]
    for name, options, theirs in pairs:
        ours = ngramkit.train(sentences, 3, name, boundaries=False, **options)
        theirs.fit([everygrams(s, max_len=3) for s in sentences], " ".join(lines).split())
        if hasattr(theirs, "estimator"):
            theirs.estimator.unigram_score = ours.prob
        for line in held_out:
            for *context, word in everygrams(line.split(), max_len=3):
                assert ours.prob(word, context) == pytest.approx(
                    theirs.score(word, context), rel=1e-5
                )


def test_every_other_toolkits_model(outside_data, kenlm, tmp_path):
    """All follow the definition. Where KenLM loads one, it agrees, also from our binary of it."""
    paths = [p for p in outside_data.glob("arpa/*/*") if p.suffix not in (".txt", ".perp")]
    assert len(paths) > 15
    for path in paths:
        ours = ngramkit.load(path)
        with xopen(path, encoding="utf-8") as file:
            entries = read_arpa(file.read())
        words = [word for word in ours.vocabulary[3:] if (word,) in entries]
        stored = [[w for w in ngram if w in ours and w not in ("<s>", "</s>")] for ngram in entries]
        rng = random.Random(0)
        lines = [
            " ".join(rng.choice(stored) + rng.choice(stored) + rng.sample(words, 1))
            for _ in range(200)
        ]
        expected = [BackOff(entries).score(line, ours.order) for line in lines]
        assert ours.score_batch(lines) == pytest.approx(expected, abs=1e-3), path

        ngramkit.convert(path, tmp_path / "ours.bin")
        from_binary = kenlm.Model(str(tmp_path / "ours.bin"))
        assert list(map(from_binary.score, lines)) == pytest.approx(expected, abs=1e-3), path
        with contextlib.suppress(OSError):
            theirs = kenlm.Model(str(path))
            lines.append("an-unknown-word")
            assert ours.score_batch(lines) == pytest.approx(
                list(map(theirs.score, lines)), abs=1e-3
            )
