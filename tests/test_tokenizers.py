import json
import pickle
from collections import Counter

import numpy as np
import pytest
from corpora import THREE_LINES, as_file

import ngramkit
from ngramkit.smoothing.methods import METHODS
from ngramkit.tables import grouping

CUTS = [
    (
        "words",
        '"Don\'t," she said: e-mail me (3.14%)!',
        '" Don\'t , " she said : e-mail me ( 3.14 % ) !',
    ),
    ("words", "'tis 1,000. a.b -- x_y", "' tis 1,000 . a . b - - x_y"),
    ("words", "«Oui»\u00a0cafe\u0301… 你好。हिन्दी।", "« Oui » caf\u00e9 … 你好 。 हिन्दी ।"),
    ("words", "hi👩‍🔧👍🏽ok", "hi 👩‍🔧 👍🏽 ok"),
    ("words", "<s> a <unk>, <s>b</s> </s>", "a <unk> , < s > b < / s >"),
    ("chars", "  to  b\te\u0301 ", "t o ▁ b ▁ \u00e9"),
    ("chars", "<s> a <unk>b </s>", "a ▁ <unk> b"),
    ("exact", "a\u00a0b e\u0301\x1c", "a\u00a0b e\u0301\x1c"),
]


@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize(("name", "line", "cut"), CUTS)
def test_one_rule_serves_training_and_scoring(name, line, cut, lowercase):
    tokens = (cut.lower() if lowercase else cut).split(" ")
    model = pickle.loads(
        pickle.dumps(ngramkit.train([line], 3, tokenizer=name, lowercase=lowercase))
    )
    assert {*model.vocabulary[3:]} == {*tokens} - {"<unk>"}
    assert [score.token for score in model.token_scores(line)] == [*tokens, "</s>"]
    assert model.score(line) == model.score(tokens) == model.score_batch(["x" * 999, line])[1]


def test_lower_case_reaches_every_call():
    model = ngramkit.train(["Call ME Éa", "ΟΔΟΣ"], 2, lowercase=True)
    assert {*model.vocabulary[3:]} == {"call", "me", "éa", "οδος"}
    assert "CALL" in model
    assert model.prob("ME", "CALL") == model.prob("me", "call")
    assert model.score(["CALL", "ÉA"]) == model.score("CALL ÉA") == model.score("call éa")


def test_characters_predict_and_generate_as_text():
    model = ngramkit.train(["call me"], 4, "mle", tokenizer="chars")
    assert model.predict("call", 1)[0][0] == "▁"
    assert model.predict("call ", 1)[0][0] == "m"
    assert model.generate(prompt="ca") == ["call me"]


@pytest.fixture(params=["sentencepiece", "tokenizers"])
def subwords(request, lines, tmp_path):
    """A tokenizer file, and how a line should be cut with it."""
    library = pytest.importorskip(request.param)
    if request.param == "sentencepiece":
        options = {"model_prefix": tmp_path / "t", "vocab_size": 60, "minloglevel": 2}
        library.SentencePieceTrainer.train(sentence_iterator=iter(lines), **options)
        return tmp_path / "t.model", library.SentencePieceProcessor(
            str(tmp_path / "t.model")
        ).encode_as_pieces
    letters = sorted({*"".join(lines)} - {" "})
    pieces = ["[UNK]", *letters, *(f"##{letter}" for letter in letters)]
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 99, "vocab": {p: n for n, p in enumerate(pieces)}}
    settings = {
        "version": "1.0",
        "added_tokens": [],
        "truncation": {"max_length": 3, "stride": 0, "strategy": "LongestFirst"},
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": False},
        "model": model,
    }
    (tmp_path / "t.json").write_text(json.dumps(settings))
    return tmp_path / "t.json", lambda line: [
        "##" * bool(at) + letter for word in line.split() for at, letter in enumerate(word)
    ]


def test_a_tokenizer_file_is_stored_in_the_model(subwords, lines, held_out, tmp_path):
    path, cut = subwords
    expected = ngramkit.train(map(cut, lines), 3).score_batch(map(cut, held_out)).tolist()
    model = ngramkit.train(lines, 3, tokenizer=path)
    model.save(tmp_path / "model.ngk")
    with pytest.warns(ngramkit.NgramkitWarning, match="--tokenizer FILE"):
        model.save(tmp_path / "model.bin")
    exported = pickle.loads(pickle.dumps(ngramkit.load(tmp_path / "model.bin", tokenizer=path)))
    parrot = ngramkit.train(lines[:1], 32, "mle", tokenizer=path)
    assert parrot.generate()[0].strip() == lines[0]
    path.unlink()
    for again in (ngramkit.load(tmp_path / "model.ngk"), exported):
        assert again.score_batch(held_out).tolist() == expected
        assert again.score(f"<s> {held_out[0]} </s>") == expected[0]


def test_integer_tokens_are_the_words_that_spell_them(saved_bytes):
    rng = np.random.default_rng(0)
    for largest in (50, 10**15):
        rows = rng.choice(rng.integers(0, largest, 40), (200, 9))
        spelled = [" ".join(map(str, row)) for row in rows]
        model = ngramkit.train(rows, 3)
        assert saved_bytes(model) == saved_bytes(ngramkit.train(spelled, 3))
        assert saved_bytes(model) == saved_bytes(ngramkit.train([[], *rows.tolist()], 3))
        assert model.score_batch(rows).tolist() == model.score_batch(spelled).tolist()
        assert model.token_scores(rows[0]) == model.token_scores(spelled[0])
        assert model.prob(rows[0, 1], rows[0, :1]) == model.prob(*spelled[0].split()[1::-1])
    for bad in ([[1, -1]], [[1, 2.5]], [[1, "a"]]):
        with pytest.raises(ngramkit.TextError, match="sentence 1"):
            ngramkit.train(bad)


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-16", "utf-16-be", "utf-32"])
def test_other_encodings(encoding, tmp_path, saved_bytes):
    text = "plain\r\nun café\r\nnaïve"
    (tmp_path / "text.txt").write_bytes(text.encode(encoding))
    model = ngramkit.train(tmp_path / "text.txt", 2, encoding=encoding)
    assert saved_bytes(model) == saved_bytes(ngramkit.train(text.splitlines(), 2))
    assert model.evaluate(tmp_path / "text.txt", encoding=encoding).oovs == 0
    with pytest.raises(ngramkit.TextError, match=r"text\.txt', line [12] .*--encoding"):
        ngramkit.train(tmp_path / "text.txt")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_arpa_in_other_encodings(encoding, tmp_path):
    ngramkit.train(["un café"], 2).save(tmp_path / "m.arpa")
    (tmp_path / "m.arpa").write_bytes((tmp_path / "m.arpa").read_text("utf-8").encode(encoding))
    assert "café" in ngramkit.load(tmp_path / "m.arpa", encoding=encoding)
    with pytest.raises(ngramkit.ModelFileError, match=r"line \d+ .*--encoding"):
        ngramkit.load(tmp_path / "m.arpa")


def test_the_wrong_encoding_is_named_with_its_line(tmp_path):
    (tmp_path / "text.txt").write_bytes(b"fine\n" * 30_000 + b"\x81\n")
    with pytest.raises(ngramkit.TextError, match="line 30001 is not cp1252"):
        ngramkit.train(tmp_path / "text.txt", encoding="cp1252")


def test_json_lines(lines, model, tmp_path, saved_bytes):
    records = [json.dumps({"body": "\n".join(lines[n : n + 3])}) for n in range(0, len(lines), 3)]
    (tmp_path / "in.jsonl").write_bytes(as_file(records))
    assert saved_bytes(ngramkit.train(tmp_path / "in.jsonl", 4, field="body")) == saved_bytes(model)
    (tmp_path / "in.jsonl").write_bytes(as_file([*records, '{"body": "a\\nb </s> c"}']))
    with pytest.raises(ngramkit.TextError, match="line 101 has <s> or </s>"):
        ngramkit.train(tmp_path / "in.jsonl", field="body")


def test_other_words_become_unk(lines, tmp_path, saved_bytes):
    counts = Counter(" ".join(lines).split())
    kept = [word for word, count in counts.items() if count >= 30]
    replaced = [" ".join(w if w in kept else "<unk>" for w in line.split()) for line in lines]
    expected = ngramkit.train(replaced, 3)
    (tmp_path / "words.txt").write_bytes(as_file(kept))
    for options in (
        {"vocabulary": kept},
        {"vocabulary": tmp_path / "words.txt"},
        {"max_vocabulary": len(kept)},
    ):
        assert saved_bytes(ngramkit.train(lines, 3, **options)) == saved_bytes(expected)
    assert (
        ngramkit.train(lines, 1, min_counts=30).distribution().tolist()
        == ngramkit.train(replaced, 1).distribution().tolist()
    )
    assert ngramkit.train(lines, 2, vocabulary=[*kept, "unseen"]).prob("unseen", "w0") > 0


@pytest.mark.parametrize("name", [name for name in METHODS if name != "learned"])
def test_min_counts_drop_rare_ngrams_and_keep_sums(name, lines, monkeypatch):
    monkeypatch.setattr(grouping, "SHARD_POSITIONS", 200)
    counts = ngramkit.count(lines, 4)
    model = counts.estimate(name, min_counts=[1, 2, 3])
    sizes = [sum(c >= least for _, c in counts.items(n)) for n, least in ((2, 2), (3, 3), (4, 3))]
    assert model.info()["ngrams"][1:] == sizes
    for context in [*counts][:: len(counts) // 300]:
        total = model.distribution(context).sum()
        assert (
            total == pytest.approx(1, abs=3e-6)
            or name == "stupid-backoff"
            or (name, total) == ("mle", 0)
        )


@pytest.mark.parametrize(
    ("options", "text", "cause"),
    [
        ({}, "CALL ME ISHMAEL", "--lowercase"),
        ({}, "call, me, ishmael.", "--tokenizer words"),
        ({"tokenizer": "chars"}, "call me ishmael", "--tokenizer chars"),
        ({}, "appelez moi ismaël", "language"),
    ],
)
def test_mostly_unknown_text_gets_its_likely_cause(options, text, cause, tmp_path):
    ngramkit.train(THREE_LINES, 2, **options).save(tmp_path / "m.ngk")
    with pytest.warns(ngramkit.NgramkitWarning, match=f"100% of the words.*{cause}"):
        ngramkit.load(tmp_path / "m.ngk", tokenizer="whitespace").evaluate([text])


def test_lower_case_makes_no_stray_markers(saved_bytes):
    model = ngramkit.train(["A <S> b </S> c"], 2, lowercase=True)
    assert saved_bytes(model) == saved_bytes(
        ngramkit.train(["a <unk> b <unk> c"], 2, lowercase=True)
    )
    with pytest.raises(ngramkit.TextError, match="sentence 2 has <s>"):
        ngramkit.train(["a <S> b", "a <s> b"], 2, lowercase=True)


def test_one_giant_line_gets_a_warning(lines):
    with pytest.warns(ngramkit.NgramkitWarning) as caught:
        ngramkit.train([" ".join(lines)], 2)
    assert "is one line of" in str(caught[0].message)


def test_command_line(run, tmp_path):
    (tmp_path / "in.txt").write_bytes("Café, café!\nCafé.".encode("cp1252"))
    options = ["--tokenizer", "words", "--lowercase", "--encoding", "cp1252", "-n", 2]
    run("train", "--min-counts", 1, 2, "in.txt", *options, "-o", "m.ngk")
    assert json.loads(run("info", "m.ngk", "--json").stdout)["ngrams"] == [7, 1]
    done = run("score", "m.ngk", "in.txt", "--encoding", "cp1252", "--tokens")
    assert [row.split("\t")[1] for row in done.stdout.splitlines()[1:5]] == [
        "café",
        ",",
        "café",
        "!",
    ]
    assert "unknown to the model" in run("score", "m.ngk", stdin=b"x y z").stderr
