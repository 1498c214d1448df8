import itertools
import json
import math
from collections import defaultdict

import numpy as np
import pytest
from scipy.special import log_softmax

import ngramkit
from ngramkit.apps.ctc import decoder as decoder_module
from ngramkit.apps.tuning import word_errors

TEXT = ["a b", "ab a", "b ab ba", "a ab", "bab"]
CAT = ["the cat sat", "the cat ran", "a cat sat", "the hat"] * 3
LETTERS = ["<pad>", "<s>", "|", *"THECASRNKZ"]
EXACT = {"beam": 5000, "margin": 200, "label_margin": 200}


@pytest.fixture(scope="module")
def cats():
    return ngramkit.train(CAT, 3)


def spoken(text, doubts=(), seed=None):
    """Each letter has a frame and a blank. A doubt gives a place a likelier wrong letter."""
    frames = np.full((2 * len(text), len(LETTERS)), -12.0)
    frames[1::2, 0] = 0
    for place, letter in enumerate(text.replace(" ", "|")):
        frames[2 * place, LETTERS.index(letter)] = 0
    for place, letter in doubts:
        frames[2 * place, LETTERS.index(letter)] = 1
    return (
        frames
        if seed is None
        else frames / 2 + np.random.default_rng(seed).normal(size=frames.shape)
    )


def every_text(frames, texts):
    masses = defaultdict(float)
    for path in itertools.product(range(len(texts)), repeat=len(frames)):
        text = "".join(texts[label] for label, _ in itertools.groupby(path))
        masses[" ".join(text.split())] += math.exp(frames[range(len(frames)), path].sum())
    return masses


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize(
    ("labels", "blank", "texts"),
    [
        (["_", "|", "A", "B"], 0, ["", " ", "A", "B"]),
        (["\u2581a", "b", "\u2581b"], 3, [" a", "b", " b", ""]),
        ({"##b": 1, "a": 0, "[PAD]": 3, "b": 2}, -1, [" a", "b", " b", ""]),
    ],
)
def test_it_agrees_with_exhaustive_search(seed, closed, labels, blank, texts):
    model, alpha, beta = ngramkit.train(TEXT, 3), 0.7, 0.9
    frames = log_softmax(np.random.default_rng(seed).normal(0, 2, (6, 4)), axis=1)
    hot = ["bb"] * (seed % 2)

    def total(text, mass):
        words, score = text.lower().split(), model.score(text.lower())
        for word in (word for word in words if word not in model):
            score -= math.log10(model.prob("<unk>"))
            if word not in hot:
                cost = decoder_module._UNKNOWN_WORD + decoder_module._UNKNOWN_LETTER * len(word)
                score += -math.inf if closed else cost
        bonus = beta * len(words) + 2 * sum(word in hot for word in words)
        return math.log10(mass) + alpha * score + bonus / math.log(10)

    masses = every_text(frames, texts)
    expected = sorted(masses, key=lambda text: -total(text, masses[text]))[:4]
    options = {"closed_vocabulary": closed, "hotwords": hot, "hotword_weight": 2, **EXACT}
    decoder = ngramkit.CTCDecoder(labels, model, blank, alpha, beta, **options)
    assert decoder.decode(frames).text == expected[0]
    found = decoder.decode(frames, 4).n_best
    assert [reading.text for reading in found] == expected
    for reading in found:
        assert reading.acoustic_score == pytest.approx(math.log10(masses[reading.text]))
        assert reading.lm_score == pytest.approx(model.score(reading.text.lower()))
        assert reading.score == pytest.approx(total(reading.text, masses[reading.text]))


@pytest.mark.parametrize("form", ["m.ngk", "m.arpa", "m.bin", "compact", "chars", "no markers"])
def test_any_model_settles_a_doubt(form, tmp_path):
    options = {"chars": {"tokenizer": "chars"}, "no markers": {"boundaries": False}}.get(form, {})
    ngramkit.train(CAT, 3, **options).save(tmp_path / form, bits=8 if form == "compact" else None)
    model, frames = ngramkit.load(tmp_path / form), spoken("THE CAT SAT", [(4, "K")])
    assert ngramkit.CTCDecoder(LETTERS, model, alpha=0).decode(frames).text == "THE KAT SAT"
    result = ngramkit.CTCDecoder(LETTERS, model).decode(frames)
    assert result.words == [("THE", 0, 5), ("CAT", 8, 13), ("SAT", 16, 21)]
    assert result.lm_score == pytest.approx(model.score("the cat sat"))


@pytest.mark.parametrize("beam", [1, 4, 50])
def test_streams_batches_and_logits_give_the_same(beam, cats):
    decoder = ngramkit.CTCDecoder(LETTERS, cats, beam=beam)
    frames = spoken("THE CAT SAT " * 60, seed=beam)
    whole, stream = decoder.decode(frames, 3), decoder.stream()
    for piece in np.split(frames, [0, 1, 7, 7, 500]):
        stream.feed(piece)
        stream.result()
    assert stream.result(3) == whole
    assert decoder.decode_batch([frames, frames[:0], frames], 3)[::2] == [whole, whole]
    assert decoder.decode(frames[:0]).text == ""
    normal = decoder.decode(log_softmax(frames + 50, axis=1))
    assert (normal.text, normal.score) == (whole.text, pytest.approx(whole.score))
    times = [time for word in whole.words for time in word[1:]]
    assert times == sorted(times)
    assert times[-1] <= len(frames)
    assert word_errors(whole.text, "THE CAT SAT " * 60)[0] < (30 if beam == 1 else 6)


def test_hotwords_and_the_closed_vocabulary(cats):
    frames, decoder = spoken("THE CAT SAT", [(4, "K")]), ngramkit.CTCDecoder(LETTERS, cats)
    assert decoder.decode(frames, hotwords=["Kat"]).text == "THE KAT SAT"
    closed = ngramkit.CTCDecoder(LETTERS, cats, closed_vocabulary=True, hotwords=["zak"])
    assert decoder.decode(spoken("THE KEN")).text == "THE KEN"
    assert closed.decode(spoken("THE ZAK")).text == "THE ZAK"
    for text in ("THE KEN", "THE CA", "ZZZZZZZZ"):
        assert {*closed.decode(spoken(text)).text.lower().split()} <= {*cats.vocabulary, "zak"}


def test_tuning(cats):
    decoder = ngramkit.CTCDecoder(LETTERS, cats, alpha=0)
    tuned = decoder.tune([spoken("THE CAT SAT", [(4, "K")])], ["the cat sat"])
    assert (tuned.before, tuned.after, decoder.alpha) == (1 / 3, 0, tuned.alpha)


@pytest.mark.parametrize(
    ("labels", "options", "frames", "message"),
    [
        (["", " ", *"абв"], {}, None, "match few of the model's words"),
        (LETTERS, {"blank": 99}, None, "blank is 99"),
        (LETTERS, {"beam": 10**6}, None, "from 1 to 10000"),
        (LETTERS, {"hotwords": ["x"]}, None, "cannot spell the hotword 'x'"),
        (LETTERS, {}, spoken("A").T, r"shape \(13, 2\)"),
        (LETTERS, {}, spoken("A")[None], "one utterance"),
        (LETTERS, {}, spoken("A") * [[1], [np.nan]], "frame 1 has NaN"),
        (LETTERS, {}, np.exp(spoken("A")), "are probabilities"),
    ],
)
def test_refusals(labels, options, frames, message, cats):
    with pytest.raises(ngramkit.OptionError, match=message):
        ngramkit.CTCDecoder(labels, cats, **options).decode(frames)


def test_the_command(cats, run, tmp_path):
    cats.save(tmp_path / "m.ngk")
    np.savez(tmp_path / "a.npz", **{"=1+1": spoken("THE CAT", [(4, "K")])})
    np.save(tmp_path / "b.npy", spoken("A HAT").astype(np.float16))
    (tmp_path / "labels.json").write_text(json.dumps(LETTERS))
    (tmp_path / "references").write_text("b\ta hat\n=1+1\tthe cat\n")
    decode = ["decode", "m.ngk", "--labels", "labels.json", "a.npz", "b.npy"]
    assert run(*decode, "--alpha", 0, "--tune", "references").stdout == "'=1+1\tTHE CAT\nb\tA HAT\n"
    (tmp_path / "references").write_text(""""b"\t"A HAT"\t\r\n\r\n'=1+1\tTHE CAT\r\n""")
    assert run(*decode, "--tune", "references").stderr.endswith("WER went from 0 to 0.\n")
    (tmp_path / "references").write_text("b\tspeaker 1\ta hat\n")
    assert "line 1 is not a name" in run(*decode, "--tune", "references", status=1).stderr
    assert json.loads(run(*decode, "--n-best", 2).stdout.splitlines()[1])["text"] == "THE KAT"
    assert "not a whole .npy" in run(*decode, "references", status=1).stderr


def test_a_wider_beam_does_no_harm_to_real_speech(outside_data):
    labels = json.loads((outside_data / "speech/labels.json").read_text())
    model = ngramkit.train(outside_data / "wikitext-2/train.txt", 3, lowercase=True)
    rows = [x.split("\t") for x in (outside_data / "speech/tune.tsv").read_text().splitlines()]
    with np.load(outside_data / "speech/tune.npz") as frames:
        utterances = [frames[name] for name, _ in rows]

    def errors(**options):
        found = ngramkit.CTCDecoder(labels, model, **options).decode_batch(utterances)
        return sum(word_errors(f.text, row[1])[0] for f, row in zip(found, rows, strict=True))

    assert errors(beam=2000, margin=25, label_margin=14) <= errors() + 1 < errors(alpha=0, beta=0)
