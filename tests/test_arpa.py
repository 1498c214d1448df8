import codecs
import gzip
import itertools
import math
import random

import numpy as np
import pytest
from corpora import generated
from reference import BackOff

import ngramkit
from ngramkit.tables import grouping
from ngramkit.text import blocks

SMALL = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-1.5\t<unk>\t0
-99\t<s>\t-0.25
-0.75\t</s>\t0
-0.5\tb\t-0.125
-1\ta\t-0.5

\\2-grams:
-0.25\t<s> a
-0.125\ta b
-0.5\t<unk> </s>

\\end\\
"""
SMALL_SCORES = {"a b": -0.25 - 0.125 - 0.875, "b a": -0.75 - 1.125 - 1.25, "c": -1.75 - 0.5}


@pytest.fixture
def load_text(tmp_path):
    def load(text):
        (tmp_path / "in.arpa").write_bytes(text.encode() if isinstance(text, str) else text)
        return ngramkit.load(tmp_path / "in.arpa")

    return load


def arpa_text(entries, order):
    sections = [[ngram for ngram in entries if len(ngram) == n] for n in range(1, order + 1)]
    lines = ["\\data\\", *(f"ngram {n}={len(part)}" for n, part in enumerate(sections, 1))]
    for n, section in enumerate(sections, 1):
        lines += ["", f"\\{n}-grams:"]
        lines += [f"{entries[x][0]}\t{' '.join(x)}\t{entries[x][1]}" for x in section]
    return "\n".join([*lines, "", "\\end\\", ""])


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zst"])
def test_round_trip_is_exact(model, held_out, tmp_path, suffix):
    model.save(tmp_path / "first.arpa")
    model.save(tmp_path / f"second.arpa{suffix}")
    assert (tmp_path / f"second.arpa{suffix}").read_bytes().startswith(b"\\data") == (not suffix)
    loaded = ngramkit.load(tmp_path / f"second.arpa{suffix}")
    assert loaded.score_batch(held_out).tolist() == model.score_batch(held_out).tolist()
    loaded.save(tmp_path / "third.arpa")
    assert (tmp_path / "third.arpa").read_bytes() == (tmp_path / "first.arpa").read_bytes()


@pytest.mark.parametrize("order", [1, 3, 32])
def test_round_trip_in_many_pieces(order, tmp_path, monkeypatch):
    lines = [*generated(7, lines=1500, words=800), "\\end\\ \\2-grams: -1.5 \\data\\"]
    model = ngramkit.train(lines, order)
    monkeypatch.setattr("ngramkit.formats.arpa_meaning._TASK_WORDS", 1000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(grouping, "SHARD_POSITIONS", 500)
    model.save(tmp_path / "model.arpa")
    loaded = ngramkit.load(tmp_path / "model.arpa")
    assert np.array_equal(loaded._tables.trie.cells, model._tables.trie.cells)


def test_we_write_the_form_that_every_reader_takes(model, tmp_path):
    model.save(tmp_path / "model.arpa")
    header, *sections, end = (tmp_path / "model.arpa").read_text("utf-8").split("\n\n")
    counts = model.info()["ngrams"]
    assert header.split("\n") == ["\\data\\", *(f"ngram {n}={c}" for n, c in enumerate(counts, 1))]
    assert end == "\\end\\\n"
    assert "\n-99.0\t<s>\t" in sections[0]
    for order, section in enumerate(sections, 1):
        heading, *rows = (line.split("\t") for line in section.split("\n"))
        assert (heading, len(rows)) == ([f"\\{order}-grams:"], counts[order - 1])
        assert {len(row) for row in rows} == {2 if order == model.order else 3}
        assert all(float(row[0]) <= 0 and len(row[1].split(" ")) == order for row in rows)


def test_numbers_of_every_size_survive(load_text, tmp_path):
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 0x7F80_0000, 20_000, dtype=np.uint32).view(np.float32)
    edges = np.float32([*(10.0 ** np.arange(-44, 38)), *(2.0 ** np.arange(-149, 127))])
    near = [np.nextafter(edges, np.float32(side)) for side in (0, np.inf)]
    values = np.concatenate([any_bits, edges, *near, rng.uniform(0, 12, 20_000).astype(np.float32)])
    entries = {(f"w{i}",): (f"-{v!s}", f"{float(v):.25e}") for i, v in enumerate(values)}
    load_text(arpa_text(entries, 2)).save(tmp_path / "out.arpa")
    rows = [line.split("\t") for line in (tmp_path / "out.arpa").read_text().split("\n")]
    written = {row[1]: (row[0], row[2]) for row in rows if len(row) == 3}
    found = np.array([written[word] for (word,) in entries], np.float64).astype(np.float32)
    assert np.array_equal(found, np.stack([-values, values], axis=1))


DIALECTS = {
    "clean": SMALL,
    "text before": "Lines look like this:\n\\1-grams:\np w b\n\\end\\\n\n" + SMALL,
    "text after": SMALL + "bye\n",
    "CRLF": SMALL.replace("\n", "\r\n"),
    "BOM": codecs.BOM_UTF8 + SMALL.encode(),
    "no last newline": SMALL.rstrip(),
    "spaces": SMALL.replace("\t", "  ").replace("\n", " \n "),
    "tabs": SMALL.replace(" ", "\t"),
    "padded counts": SMALL.replace("=", "=   "),
    "no blank lines": SMALL.replace("\n\n", "\n"),
    "more blank lines": SMALL.replace("\n", "\n\n"),
    "number forms": SMALL.replace("-0.125", "-1.25E-1")
    .replace("-0.5", "-.5")
    .replace("\t0", "\t+0."),
    "infinity": SMALL.replace("-99", "-inf"),
    "no zero back-offs": SMALL.replace("\t0\n", "\n"),
    "top back-offs": SMALL.replace("a b\n", "a b\t-3\n"),
    "empty section": SMALL.replace("2=3", "2=3\nngram 3=0").replace("\\end", "\\3-grams:\n\\end"),
    "<UNK>": SMALL.replace("<unk>", "<UNK>"),
    "gzip": gzip.compress(SMALL.encode()),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects(dialect, load_text):
    model = load_text(DIALECTS[dialect])
    assert {line: model.score(line) for line in SMALL_SCORES} == SMALL_SCORES


@pytest.mark.parametrize("seed", range(5))
def test_ngrams_with_no_prefix_or_suffix_follow_the_definition(seed, load_text, tmp_path):
    rng = random.Random(seed)
    words = ["<s>", "</s>", "<unk>", "a", "b", "c"]
    longer = [ngram for n in (2, 3, 4) for ngram in itertools.product(words, repeat=n)]
    ngrams = [(word,) for word in words] + rng.sample(longer, 300)
    entries = {ngram: (-rng.randint(1, 40) / 8, rng.randint(-8, 2) / 8) for ngram in ngrams}
    model = load_text(arpa_text(entries, 4))
    model.save(tmp_path / "out.arpa")
    again = ngramkit.load(tmp_path / "out.arpa")
    for _ in range(200):
        line = " ".join(rng.choices(words[2:], k=rng.randint(0, 7)))
        state, total = model.start(), 0
        for word in [*line.split(), "</s>"]:
            log_prob, state = model.advance(state, word)
            total += log_prob
        assert model.score(line) == again.score(line) == total == BackOff(entries).score(line, 4)


def test_a_missing_unk_scores_as_in_kenlm(load_text):
    model = load_text(arpa_text({("a",): (-1, 0), ("</s>",): (-1, 0)}, 1))
    assert model.score("zebra") == -101


def test_other_toolkits_words_are_left_as_they_are(load_text):
    model = load_text(
        SMALL.replace("\ta\t", "\te\u0301\u00a0\t").replace("<s> a", "<s> b").replace("a b", "b b")
    )
    assert model.info()["tokenizer"] == "exact"
    assert not model.token_scores("e\u0301\u00a0")[0].oov


def test_a_round_trip_keeps_the_way_that_text_is_split(load_text, tmp_path):
    for model in (load_text(SMALL.replace("-99", "0")), ngramkit.train(["caf\u00e9"])):
        model.save(tmp_path / "out.arpa")
        assert ngramkit.load(tmp_path / "out.arpa").info()["tokenizer"] == model.info()["tokenizer"]


def test_zero_probability_is_an_infinite_perplexity(load_text):
    result = load_text(SMALL.replace("-1.5", "-inf")).evaluate(["a c"])
    assert result.perplexity == math.inf > result.perplexity_excluding_oovs


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.125\ta b", "-0.125\t<s> a", "line 14 repeats"),
        ("-0.125\ta b", "\n\n-0.125\t<s> a", "line 16 repeats"),
        ("-1\ta\t-0.5", "-1\ta\t-0.5\n-1\ta", "line 11 is one 1-gram more"),
        ("2=3", "2=4", "line 17: the 2-grams end after 3"),
        ("2=3", "2=" + "9" * 25, "line 17: the 2-grams end after 3"),
        ("ngram 2", "ngram 3", "line 3 is 'ngram 3=3'"),
        ("a b", "a z", "line 14 has a word that is not among"),
        ("a b", "a", "line 14 does not have"),
        ("a b", "a b b", "line 14 has a word too many"),
        ("-0.75", "nan", "line 8 does not start with a number"),
        ("-0.75", "-0,75", "line 8 does not start with a number"),
        ("-0.75", "-1e", "line 8 does not start with a number"),
        ("-0.75", "-.", "line 8 does not start with a number"),
        ("-0.75", "0.75", "line 8 has a positive"),
        ("\t-0.25\n", "\tinf\n", "line 7 has .* back-off that is not a number"),
        ("\\2-grams:", "\\3-grams:", "line 12 is .3-grams"),
        ("\\end\\\n", "", "line 16: the file is cut short"),
        ("\tb\t", "\t\udce9\t", "line 9 is not UTF-8"),
    ],
)
def test_faults_are_refused_with_their_line(old, new, message, load_text):
    with pytest.raises(ngramkit.ModelFileError, match=rf"in\.arpa', {message}"):
        load_text(SMALL.replace(old, new).encode(errors="surrogateescape"))


def test_random_damage_gives_a_model_or_a_message(load_text):
    rng = random.Random(0)
    refused = 0
    for _ in range(300):
        data = bytearray(SMALL.encode())
        at = rng.randrange(len(data))
        data[at : at + rng.randint(0, 6)] = rng.choices(b"\n\t -.e019\\ab\xff", k=rng.randint(0, 3))
        try:
            assert not math.isnan(load_text(bytes(data)).score("a b c"))
        except ngramkit.ModelFileError:
            refused += 1
    assert 100 < refused < 300


def test_a_word_with_a_space_cannot_be_exported(tmp_path):
    with pytest.raises(ngramkit.ModelFileError, match="'new york' holds white space"):
        ngramkit.train([["in", "new york"]]).save(tmp_path / "model.arpa")
    assert not list(tmp_path.iterdir())
