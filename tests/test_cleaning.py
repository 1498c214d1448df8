"""The quick check of text/cleaning.py, against Python's own normalising and decoding."""

import random
import sys
import unicodedata

import pytest

import ngramkit
from ngramkit.text.blocks import PADDING, Block
from ngramkit.text.tokenizers import Tokenizer

EVERY = [c for c in map(chr, range(0x80, sys.maxunicode + 1)) if unicodedata.category(c)[0] != "C"]
COMPOSED = [c for c in EVERY if unicodedata.normalize("NFD", c) != c and not "가" < c < "힣"]
MARKS = [c for c in EVERY if unicodedata.combining(c)]


def odd_words(seed):
    """Composed characters, whole and apart, with marks and neighbours before, inside and after."""
    rng = random.Random(seed)
    for character in [*COMPOSED, *rng.sample(EVERY, 3000), *"ΣİK\ufeff\u3000"]:
        letters = list(rng.choice([character, unicodedata.normalize("NFD", character)]))
        for _ in range(rng.randrange(3)):
            pool = rng.choice([MARKS, COMPOSED, "aZ\u0301\u0323\u093c\u1161\u11a8"])
            letters.insert(rng.randrange(len(letters) + 1), rng.choice(pool))
        yield unicodedata.normalize("NFD", character)
        yield "".join(letters)


@pytest.mark.parametrize("lowercase", [False, True])
def test_blocks_lines_and_words_are_normalised_as_python_does_it(lowercase):
    tokenizer = Tokenizer("whitespace", lowercase)
    for seed in (0, 0, 1):  # the second time, every character is known
        lines = [f"A {word}" for word in odd_words(seed)]
        normal = [unicodedata.normalize("NFC", x.lower() if lowercase else x) for x in lines]
        block = Block("\n".join([*lines, ""]).encode() + PADDING, "", 1, len(lines))
        prepared = tokenizer.prepare(block)[0].split(b"\n")[:-1]
        expected = [line.split() for line in normal]
        assert [list(map(bytes.decode, line.split())) for line in prepared] == expected
        assert list(map(tokenizer.split, lines)) == expected
    model = ngramkit.train(lines, 1, "mle", lowercase=lowercase)
    assert all(word in model for line in lines for word in line.split())


def test_only_utf8_passes():
    rng, tokenizer = random.Random(0), Tokenizer("exact")
    pool = b"a \x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xf8\xff"
    for _ in range(20_000):
        data = bytes(rng.choices(pool, k=rng.randrange(1, 5))) + b"\n"
        block = Block(data + PADDING, "", 1, 1)
        if data.decode(errors="ignore").encode() == data:
            assert tokenizer.prepare(block)[0] is block.data
        else:
            with pytest.raises(ngramkit.TextError, match="not UTF-8"):
                tokenizer.prepare(block)


def test_a_very_long_run_of_marks():
    model = ngramkit.train(["x" + "\u0301\u0316" * 200_000], 1, "mle")
    assert model.vocabulary[3] == "x" + "\u0316" * 200_000 + "\u0301" * 200_000


@pytest.mark.parametrize("sentence", ["\ufeffw0 w5", "w0\n\ufeffw5", "w0 \ufeffw5\xa0w0"])
def test_one_sentence_and_a_batch_agree(model, sentence):
    assert model.score(sentence) == model.score_batch([sentence])[0]
