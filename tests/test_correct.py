import json
import random

import numpy as np
import pytest

import ngramkit
from ngramkit.apps.lexicon import as_strings, lexicon_of
from ngramkit.apps.spelling import edits

TEXT = [
    *["i want a piece of cake", "we hope for peace", "the dog doesn't want cake"] * 5,
    *["a piece of the world", "world peace is near", "she likes the café", "я хочу торт"],
]


@pytest.fixture(scope="module", params=["m.ngk", "m.bin", "upper.arpa"])
def corrector(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("correct") / request.param
    ngramkit.train([x.upper() if "upper" in path.name else x for x in TEXT], 3, output=path)
    return ngramkit.Corrector(ngramkit.load(path))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("a pease of cake", "a piece of cake"),
        ("a peace of cake", "a piece of cake"),
        ("we hope for piece", "we hope for peace"),
        (
            '  Teh dog\tdoesnt  want "CAEK"!\r\n\nI wnat',
            '  The dog\tdoesn\'t  want "CAKE"!\r\n\nI want',
        ),
        ("the dog dosn\u2019t want cake", "the dog doesn\u2019t want cake"),
        ("я хочк торт", "я хочу торт"),
    ],
)
def test_context_decides_and_the_rest_stays(corrector, typed, meant):
    assert corrector.correct(typed) == meant


@pytest.mark.parametrize(
    "text",
    [
        "",
        "we hope for peace.",
        "she likes http://teh.org/caek, wnat@teh.com, www.caek.org, caek_2, 3pease",
        "the dog likes Worl and McCaek and zanzibar",
        "she likes the cafe\u0301 \udc80 \x00 <s> </s> हिन्दी " + "x" * 5000,
    ],
    ids=range(5),
)
def test_what_is_left_alone(corrector, text):
    assert corrector.correct(text) == text


def test_suggestions_and_caution(corrector):
    (found,) = corrector.suggest("I want a Pease of cake", k=2)
    assert found[:3] == (9, 14, "Pease")
    assert found.choices[0][0] == "Piece"
    assert 1 >= found.choices[0][1] > found.choices[1][1] > 0
    wary = ngramkit.Corrector(ngramkit.train(TEXT, 3), caution=9)
    assert wary.correct("a peace of cake") == "a peace of cake"


def test_the_tree_search_finds_what_a_plain_table_does():
    rng, costs = random.Random(0), edits.usual_costs()
    words = sorted({"".join(rng.choices("abe", k=rng.randint(1, 6))) for _ in range(300)})
    lexicon, every = lexicon_of(words, np.zeros(len(words))), np.arange(len(words))
    for typed in words[::9]:
        table, measured = edits.table_for(as_strings([typed]).letters), np.empty(len(words))
        edits.measure(costs, as_strings(words), table, every, measured)
        found, values = np.empty(999, np.int64), np.empty(999)
        count = edits.find_near(costs, lexicon, table, 4.5, table.meant.copy(), found, values)
        expected = {n: cost for n, cost in enumerate(measured) if cost <= 4.5}
        assert dict(zip(found[:count], values, strict=False)) == expected


def test_the_command(run, tmp_path):
    ngramkit.train(TEXT, 3, output=tmp_path / "m.ngk")
    typed = b"We hope.\r\nA  pease of cake\r\n"
    assert run("correct", "m.ngk", stdin=typed).stdout == "We hope.\r\nA  piece of cake\r\n"
    found = json.loads(run("correct", "m.ngk", "--suggest", stdin=typed).stdout)
    assert (found["line"], found["start"], found["choices"][0][0]) == (2, 3, "piece")
    assert "line 1 is not UTF-8" in run("correct", "m.ngk", stdin=b"caf\xe9", status=1).stderr
