import csv
import random

import pytest
from reference import Textbook

import ngramkit
from ngramkit.tables import grouping


@pytest.fixture(autouse=True)
def many_shards(monkeypatch):
    monkeypatch.setattr(grouping, "SHARD_POSITIONS", 200)


@pytest.mark.parametrize("boundaries", [True, False])
def test_lookups_lists_and_ranks_are_a_counters(lines, boundaries):
    counts = ngramkit.count(lines, 3, boundaries=boundaries)
    expected = {" ".join(g): c for g, c in Textbook(lines, 3, boundaries).counts.items()}
    expected |= {"<s>": len(lines)} if boundaries else {}
    assert dict(counts.items()) == expected
    assert all(counts[ngram] == counts[ngram.split()] == count for ngram, count in expected.items())
    for unseen in ("zebra", "<unk>", "w0 zebra", "zebra w0 w0", "</s> w0", "w0 <s>"):
        assert counts[unseen] == 0
        assert unseen not in counts
    bigrams = sorted(
        ((g, c) for g, c in expected.items() if g.count(" ") == 1), key=lambda x: (-x[1], x[0])
    )
    assert sorted(counts.most_common(order=2)) == sorted(bigrams)
    assert counts.most_common(50, 2) == counts.most_common(order=2)[:50]
    assert [count for _, count in counts.most_common(7, 2)] == [count for _, count in bigrams[:7]]
    with pytest.raises(ngramkit.OptionError, match="4 words"):
        counts["a b c d"]


@pytest.mark.parametrize("boundaries", [True, False])
@pytest.mark.parametrize("order", [2, 4])
def test_a_table_read_back_gives_the_same_model(lines, order, boundaries, tmp_path, saved_bytes):
    counts = ngramkit.count(lines, order, boundaries=boundaries)
    counts.save(tmp_path / "counts.tsv")
    rows = (tmp_path / "counts.tsv").read_bytes().splitlines()
    assert {row.decode() for row in rows} == {
        f"{ngram}\t{count}" for ngram, count in counts.items()
    }
    random.Random(0).shuffle(rows)
    (tmp_path / "resaved.tsv").write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(rows))
    again = ngramkit.load_counts(tmp_path / "resaved.tsv")
    assert saved_bytes(again.estimate()) == saved_bytes(counts.estimate())


def test_odd_words_stay_text_and_come_back(tmp_path):
    words = ["=1+1", "'=1+1", "'s", '"', "-", "@x", "\x1b[2J", "\\x1b", "\\x5c", "\x9b", "7", "a\\"]
    counts = ngramkit.count([words, words[::-1]], 2)
    counts.save(tmp_path / "counts.tsv")
    with (tmp_path / "counts.tsv").open(encoding="utf-8", newline="") as file:
        cells = [ngram for ngram, _ in csv.reader(file, delimiter="\t")]
    assert len(cells) == len(list(counts))
    assert all(cell.isprintable() and cell[0] not in "=+-@" for cell in cells)
    counts.save(tmp_path / "counts.tsv.gz")
    assert dict(ngramkit.load_counts(tmp_path / "counts.tsv.gz").items()) == dict(counts.items())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "is empty"),
        ("a\t1\nb\n", "line 2 is not an n-gram of 1 to 32 words"),
        ("a\t1.5\n", "line 1 is not"),
        ("a\t-1\n", "line 1 is not"),
        ("a\t1\na\t1\n", "'a' is listed twice"),
        ("a\t1\na b\t1\n", "'b' is part of a longer one"),
        ("a\t5\nb\t1\na b\t2\n", "'b' has a smaller count"),
        ("a\t1\n<s>\t1\na <s>\t1\n", "has <s> or </s> inside"),
        ("<s>\t1\n", "is empty"),
        ("a\t1\nb\t50\na b\t50\n", "'a' does not have the count"),
        ("<s>\t2\na\t2\n</s>\t2\n<s> a\t2\na </s>\t1\n", "'a' does not have the count"),
    ],
)
def test_bad_tables_are_refused(table, message, tmp_path):
    (tmp_path / "counts.tsv").write_text(table)
    with pytest.raises(ngramkit.ModelFileError, match=message):
        ngramkit.load_counts(tmp_path / "counts.tsv")


def test_comparison_is_that_of_separate_models(lines, held_out, tmp_path):
    found = ngramkit.compare(iter(lines), iter(held_out), [3, 1], dev=iter(lines[:9]))
    for name in ("mle", "katz"):
        expected = ngramkit.train(lines, 3, name).evaluate(held_out)
        assert found.results[name][3] == expected
    assert str(found).split("\n")[1].split() == ["mle", "inf", "inf"]
    found.plot(tmp_path / "plot.svg")
    assert "witten-bell" in (tmp_path / "plot.svg").read_text(encoding="utf-8")
