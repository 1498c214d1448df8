import json
import random

import numpy as np
import pytest
from corpora import as_file

import ngramkit
from ngramkit.apps import tuning
from ngramkit.text import blocks


@pytest.fixture
def rows(lines, held_out):
    """Per id, a training line among shuffled ones."""
    rng = random.Random(0)
    return [
        (str(n), " ".join(rng.sample(words, len(words) - (k == 3)) if k else words), rng.random())
        for n, words in enumerate(map(str.split, lines[:40]))
        for k in range(4)
    ]


def moses(rows):
    return [f"{name} ||| {text} ||| lm: -1 w: 2 ||| {score}" for name, text, score in rows]


@pytest.mark.parametrize("as_json", [False, True])
def test_ranking_follows_the_formula(as_json, rows, stored, monkeypatch, tmp_path):
    records = [json.dumps(dict(zip(("id", "text", "score"), row, strict=True))) for row in rows]
    (tmp_path / "n").write_bytes(as_file([*(records if as_json else moses(rows)), ""]))
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    found = list(ngramkit.Rescorer(stored, 0.3, -0.2).rescore(tmp_path / "n"))
    assert [name for name, _ in found] == [row[0] for row in rows[::4]]
    for name, ranked in found:
        own = [(text, score) for other, text, score in rows if other == name]
        expected = [score + 0.3 * stored.score(t) - 0.2 * len(t.split()) for t, score in own]
        assert [h.score for h in ranked] == pytest.approx(sorted(expected, reverse=True))


@pytest.mark.parametrize(("metric", "sign"), [("bleu", 1), ("wer", -1)])
def test_tuning_helps(metric, sign, rows, model, lines):
    rescorer = ngramkit.Rescorer(model, alpha=0)
    tuned = rescorer.tune(moses(rows), lines[:40], metric)
    assert sign * tuned.after > sign * tuned.before
    assert rescorer.alpha == tuned.alpha > 0


def test_references_may_be_decomposed_or_end_in_blank_lines(model):
    tuned = ngramkit.Rescorer(model).tune(
        ["0 ||| w0 café ||| ||| 0"], ["W0 cafe\u0301", " "], "wer"
    )
    assert tuned.before == 0


def test_metrics_are_nltks(rows, lines):
    nltk = pytest.importorskip("nltk")
    pairs = [(row[1], line) for row, line in zip(rows[3::4], lines, strict=False)]
    for text, reference in pairs:
        expected = nltk.edit_distance(text.split(), reference.split())
        assert tuning.word_errors(text, reference)[0] == expected
    pairs = [(line[: line.rfind(" ")] + " x", line + " y") for line in lines if line.count(" ") > 4]
    expected = nltk.bleu_score.corpus_bleu(
        [[r.split()] for _, r in pairs], [t.split() for t, _ in pairs]
    )
    totals = np.sum([tuning.bleu_counts(*pair) for pair in pairs], axis=0)
    assert tuning.bleu(totals) == pytest.approx(100 * expected)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("0 ||| a ||| ||| 1", "0 ||| a ||| 1"),
        ("0 ||| a ||| ||| 1", "0 ||| a ||| ||| nan"),
        ('{"id": 0, "text": "a", "score": 1}', '{"id": 0, "text": "a", "score": "1"}'),
        ('{"id": 0, "text": "a", "score": 1}', '{"text": "a", "score": 1}'),
    ],
)
def test_a_bad_line_is_named(first, second, model, tmp_path):
    (tmp_path / "n").write_bytes(as_file([first, "", second]))
    with pytest.raises(ngramkit.TextError, match="line 3"):
        list(ngramkit.Rescorer(model).rescore(tmp_path / "n"))


def test_the_command(rows, lines, model_file, run, tmp_path):
    (tmp_path / "references").write_bytes(as_file(lines[:40]))
    done = run("rescore", model_file, "--tune", "references", stdin=as_file(moses(rows)))
    assert sum(a == b for a, b in zip(done.stdout.splitlines(), lines[:40], strict=True)) > 30
    best = run("rescore", model_file, "--n-best", 2, stdin=as_file(moses(rows))).stdout
    assert len(run("rescore", model_file, stdin=best.encode()).stdout.splitlines()) == 40
