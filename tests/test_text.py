import bz2
import codecs
import gzip
import io
import lzma
import random
import sys
import unicodedata

import numpy as np
import pytest
from corpora import as_file

import ngramkit
from ngramkit.text import blocks, collecting, sources

CLEAN = "un caf\u00e9 au lait\ncall me ishmael\n\ud55c\uae00 call me\n"
AS_SAVED = {
    "no last newline": CLEAN.rstrip().encode(),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "BOM": codecs.BOM_UTF8 + CLEAN.encode(),
    "joined files with BOMs": b"".join(x.encode("utf-8-sig") for x in CLEAN.splitlines(True)),
    "blank lines": CLEAN.replace("\n", "\n\n \t\n").encode(),
    "loose spaces": CLEAN.replace(" ", " \t ").replace("\n", " \n ").encode(),
    "wide spaces": CLEAN.replace(" c", "\u00a0c").replace(" m", "\u3000m").encode(),
    "decomposed": unicodedata.normalize("NFD", CLEAN).encode(),
    "markers": "".join(f"<s> {line} </s>\n" for line in CLEAN.splitlines()).encode(),
    "gzip": gzip.compress(CLEAN[:16].encode()) + gzip.compress(CLEAN[16:].encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("chunk", [1, 7, 1 << 16])
@pytest.mark.parametrize("variant", AS_SAVED)
def test_files_as_people_save_them(variant, chunk, tmp_path, saved_bytes, monkeypatch):
    clean = ngramkit.train(CLEAN.splitlines(), 3)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", chunk)
    monkeypatch.setattr(sources, "HEAD_BYTES", chunk)
    path = tmp_path / "text.gz"  # the content decides, not the name
    path.write_bytes(AS_SAVED[variant])
    assert saved_bytes(ngramkit.train(path, 3)) == saved_bytes(clean)
    result, expected = clean.evaluate(path), clean.evaluate(CLEAN.splitlines())
    assert vars(result) == pytest.approx(vars(expected))
    if variant not in ("blank lines", "loose spaces"):
        assert len(clean.score_batch(path)) == 3


def test_every_kind_of_text_argument(lines, model, corpus_file, tmp_path, saved_bytes):
    halves = [tmp_path / "a.txt", tmp_path / "b.txt.gz"]
    halves[0].write_bytes(as_file(lines[:100]).rstrip())
    halves[1].write_bytes(gzip.compress(as_file(lines[100:])))
    (tmp_path / "all.gz").write_bytes(gzip.compress(as_file(lines)))
    with (
        corpus_file.open(encoding="utf-8") as decoded,
        corpus_file.open("rb") as binary,
        gzip.open(tmp_path / "all.gz") as unpacked,
    ):
        texts = [
            *(str(corpus_file), corpus_file, halves, iter(halves), decoded, binary, unpacked),
            io.BytesIO(as_file(lines)),
            io.StringIO("\n".join(lines)),
            (line.split() for line in lines),
            [line.split() if index % 3 else line for index, line in enumerate(lines)],
        ]
        for text in texts:
            assert saved_bytes(ngramkit.train(text, model.order)) == saved_bytes(model)
        assert not binary.closed


def test_splitting_is_that_of_str_split_after_nfc():
    spaces = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace()]
    alphabet = [*spaces, *"ae\0\x01\x7f\u0301\u0323\u00e9\u212b\u1100\u1161\u200b\U0001f600" * 3]
    rng = random.Random(0)
    lines = ["".join(rng.choices(alphabet, k=rng.randint(0, 90))) for _ in range(300)]
    expected = [unicodedata.normalize("NFC", line).split() for line in lines]
    trained = ngramkit.train(lines, 2)
    assert set(trained.vocabulary[3:]) == {word for words in expected for word in words}
    for line, words in zip(lines, expected, strict=True):
        scores = trained.token_scores(line, eos=False)
        assert [(score.token, score.oov) for score in scores] == [(word, False) for word in words]
        # Among much ASCII, only the other characters are looked at.
        assert trained.score_batch([line, "x" * 5000])[0] == trained.score(words)


def test_tokens_are_taken_as_given():
    model = ngramkit.train([list("to be"), ["new york", "line\nbreak"]], 2)
    assert {" ", "new york", "line\nbreak"} < set(model.vocabulary)
    assert [score.oov for score in model.token_scores(["new york", "new"])] == [False, True, False]


def test_words_that_differ_in_one_byte_are_told_apart():
    known = ["x" * size for size in (*range(1, 40), 254, 255, 256, 300)]
    model = ngramkit.train(known, 1)
    assert all(word in model for word in known)
    others = [
        w[:at] + other + w[at + 1 :] for w in known for at in range(len(w)) for other in "y\0"
    ]
    assert not any(word in model for word in [*others, "x\0", "x" * 257])


def colliding_words():
    """Return two words with the same first 11 bytes, length and 64-bit hash."""

    def mixed(state, chunk):
        product = (state ^ int.from_bytes(chunk, "little")) * 0x9E3779B97F4A7C15 % 2**64
        return product ^ product >> 32

    start = mixed(mixed(0x9E3779B97F4A7C15, b"commonst"), b"art" + bytes([27]))
    target = mixed(start, b"00000000") ^ int.from_bytes(b"00000000", "little")
    for number in range(1, 10**6):
        middle = b"%08d" % number
        end = (target ^ mixed(start, middle)).to_bytes(8, "little")
        if all(32 < byte < 127 for byte in end):
            return "commonstart" + "0" * 16, (b"commonstart" + middle + end).decode()
    raise AssertionError


def test_a_hash_collision_changes_nothing(saved_bytes):
    first, second = colliding_words()
    collector = collecting.WordCollector()
    bounds = np.array([0, 27, 54], np.uint32)
    collector.add((first + second).encode() + blocks.PADDING, bounds[:-1], bounds[1:])
    assert collector._hashes[3] == collector._hashes[4]

    assert second not in ngramkit.train([first], 1)
    model = ngramkit.train([first, first, second], 1)
    assert model.prob(first) > model.prob(second) > model.prob("<unk>")
    assert saved_bytes(ngramkit.train([second, first, first], 1)) == saved_bytes(model)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \n\n<s> </s>\n", "is empty"),
        (b"fine\r\n" * 200_000 + b"caf\xe9\n", "line 200001 is not UTF-8.*0xE9"),
        (b"cut \xe2\x82", "line 1 is not UTF-8"),
        ("call me\n".encode("utf-16"), "UTF-16"),
        ("call me\n".encode("utf-16-le"), "UTF-16"),
        (b"a\n\na </s> <s> b\n", "line 3 has <s> or </s> inside"),
        (gzip.compress(b"call me\n" * 9999)[:-20], "damaged or cut short"),
        (lzma.compress(b"call me\n" * 9999)[:-20], "damaged or cut short"),
        (b"PK\x03\x04\0\0\0\0", "zip or tar"),
        (b"\\data\\\nngram 1=3\n", "is an ARPA model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named_with_the_cause(content, message, tmp_path):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(ngramkit.TextError, match=rf"bad\.txt.*{message}"):
        ngramkit.train(tmp_path / "bad.txt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ([], "is empty"),
        (7, "not int"),
        (["fine", None], "sentence 2, None"),
        (["fine"] * 300 + [b"bytes"], "sentence 301"),
        (["fine", "\ud800"], "sentence 2"),
        ([{"text": "a b"}], "pass its text field"),
        ([["a", 1]], "sentence 1"),
        ([["a"], ["b", ""]], "sentence 2.*empty"),
        ([["a\x1fb"]], "control character"),
    ],
)
def test_bad_sentences_are_named(text, message, model):
    for call in (ngramkit.train, model.evaluate):
        with pytest.raises(ngramkit.TextError, match=message):
            call(text)


def test_a_fault_among_many_small_files_names_its_own_file(tmp_path):
    paths = [tmp_path / f"{number}.txt" for number in range(50)]
    for path in paths:
        path.write_bytes(b"to mention \\data\\ ngram 1=5\nis fine")
    assert ngramkit.train(paths).info()["training"]["sentences"] == 100
    paths[31].write_bytes(b"a\nb\n\xff")
    with pytest.raises(ngramkit.TextError, match=r"31\.txt', line 3 "):
        ngramkit.train(paths)


def test_a_str_is_a_path(model, tmp_path):
    for call in (ngramkit.train, model.evaluate, model.score_batch):
        with pytest.raises(FileNotFoundError, match="put them in a list"):
            call("call me ishmael " * 100)
    with pytest.raises(ngramkit.TextError, match="is a folder"):
        ngramkit.train(tmp_path)


def test_file_names_as_sentences_get_a_warning(corpus_file):
    with pytest.warns(ngramkit.NgramkitWarning) as caught:
        ngramkit.train([str(corpus_file)], 1)
    assert "pass pathlib.Path" in str(caught[0].message)


def test_a_model_is_not_a_corpus(model_file):
    with pytest.raises(ngramkit.TextError, match="is an ngramkit model"):
        ngramkit.train(model_file)
