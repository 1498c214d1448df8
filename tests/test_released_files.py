"""Files that a release saved must open in every later one. Add to the folder; never change it."""

import json
from pathlib import Path

import pytest

import ngramkit

FOLDER = Path(__file__).with_name("released")
RECORDS = [
    pytest.param(path.with_name(name), record, id=f"{path.parent.name}/{name}")
    for path in sorted(FOLDER.glob("*/expected.json"))
    for name, record in json.loads(path.read_text(encoding="utf-8")).items()
]


def test_every_file_has_a_record():
    assert {record.values[0] for record in RECORDS} == set(FOLDER.glob("*/*.ngk")) != set()


@pytest.mark.parametrize(("path", "record"), RECORDS)
def test_it_opens_whole(path, record):
    model = ngramkit.load(path)
    assert model.info().items() >= record["info"].items()
    assert list(model.vocabulary) == record["vocabulary"]
    assert model.score_batch(list(record["scores"])) == pytest.approx(
        list(record["scores"].values())
    )
    assert [factor.working for factor in model.explain("call me").factors] == record["working"]


def test_a_probing_file_keeps_its_mark():
    model = ngramkit.load(FOLDER / "marked.bin")
    assert (model.boundaries, model.info()["tokenizer"]) == (False, "whitespace")
    assert model.score("café b") == pytest.approx(-0.7591834)
