"""Each limit of docs/limits.md: the last input that passes, and the first that is refused.

Limits too large to reach here are lowered.
"""

import pytest
from corpora import THREE_LINES, as_file

import ngramkit
from ngramkit.signatures import HEAD_BYTES


@pytest.fixture
def write(tmp_path):
    def write(*lines):
        (tmp_path / "input").write_bytes(as_file(lines))
        return tmp_path / "input"

    return write


def arpa(order):
    sections = [f"\\{n}-grams:\n-1 {'a ' * n}" for n in range(1, order + 1)]
    return ["\\data\\", *(f"ngram {n}=1" for n in range(1, order + 1)), *sections, "\\end\\"]


def counts(order):
    return [f"{' '.join('a' * n)}\t{40 - n}" for n in range(1, order + 1)]


FIXED = {
    "order": (32, "1 to 32", lambda n, *_: ngramkit.train(THREE_LINES, n)),
    "order of counts": (32, "1 to 32", lambda n, *_: ngramkit.count(THREE_LINES, n)),
    "order of a prior": (32, "1 to 32", lambda n, *_: ngramkit.DirichletPrior(["a"], n)),
    "order in ARPA": (32, "32 at most", lambda n, _, write: ngramkit.load(write(*arpa(n)))),
    "order in a table": (
        32,
        "line 33",
        lambda n, _, write: ngramkit.load_counts(write(*counts(n))),
    ),
    "count in a table": (
        2**32 - 1,
        "4,294,967,295",
        lambda n, _, write: ngramkit.load_counts(write(f"a\t{n}")),
    ),
    "text before ARPA": (
        HEAD_BYTES - len("\n\\data\\\nngram 1="),
        "near its start",
        lambda n, _, write: ngramkit.load(write("#" * n, *arpa(2))),
    ),
    "token": (10**16 - 1, r"10\^16", lambda n, model, _: model.score([n])),
    "bits": (16, "4 to 16", lambda n, model, write: model.save(write(), bits=n)),
    "beam": (10_000, "1 to 10000", lambda n, m, _: ngramkit.CTCDecoder([*"_w0 "], m, beam=n)),
}


@pytest.mark.parametrize("name", FIXED)
def test_limits(name, write):
    most, message, attempt = FIXED[name]
    model = ngramkit.train(["w0 w00"], 2)
    attempt(most, model, write)
    with pytest.raises(ngramkit.NgramkitError, match=message):
        attempt(most + 1, model, write)


LOWERED = {
    "text.blocks.MAX_LINE_BYTES": (
        "line 2 is longer than 5",
        lambda _, write: ngramkit.load_counts(write("a\t1", "long " * 200_000)),
    ),
    "text.sentences.MAX_LINE_BYTES": (
        "sentence 1 is longer than 5",
        lambda model, _: model.score("long " * 200_000),
    ),
    "text.collecting.MAX_WORDS": ("5 words", lambda *_: ngramkit.train(THREE_LINES)),
    "text.collecting.MAX_VOCABULARY_BYTES": ("5 bytes", lambda *_: ngramkit.train(THREE_LINES)),
    "tables.assembly.MAX_SLOTS_PER_ORDER": (
        "at most 5 per",
        lambda *_: ngramkit.train(THREE_LINES),
    ),
    "tables.packing.MAX_PACKED_PER_ORDER": (
        "5 n-grams per order",
        lambda model, write: model.save(write(), bits=8),
    ),
    "language_model.MAX_GENERATED": ("0 to 5", lambda model, _: model.generate(6)),
}


@pytest.mark.parametrize("name", LOWERED)
def test_lowered_limits(name, model, write, monkeypatch):
    message, attempt = LOWERED[name]
    monkeypatch.setattr(f"ngramkit.{name}", 5)
    with pytest.raises(ngramkit.NgramkitError, match=message):
        attempt(model, write)


def test_a_long_line_that_training_reads_in_parts(write, monkeypatch):
    monkeypatch.setattr("ngramkit.text.blocks.MAX_LINE_BYTES", 1000)
    with pytest.raises(ngramkit.TextError, match="line 2 is longer than 1,000"):
        ngramkit.train(write("short", "long" * 200_000))


def test_the_least_memory():
    ngramkit.train(THREE_LINES, memory="350M")
    with pytest.raises(ngramkit.OptionError, match="350M or more"):
        ngramkit.train(THREE_LINES, memory="349M")
