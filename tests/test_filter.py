import json

import pytest

import ngramkit


def ccnet_perplexity(model, document):
    lines = document.split("\n")
    return 10 ** (-sum(map(model.score, lines)) / sum(len(line.split()) + 1 for line in lines))


def filtered(model, lines, **options):
    parts = ngramkit.filter_documents(model, lines, **options)
    return b"".join(part.lines for part in parts).decode().split("\n")[:-1]


@pytest.mark.parametrize("blank_lines", [False, True])
def test_perplexity_is_ccnets_and_bounds_hold(model, held_out, blank_lines):
    documents = ["\n".join(held_out[n : n + n % 4]) + "\n\n" * (n % 5 == 0) for n in range(50)]
    lines = [json.dumps({"id": n, "body": text}) for n, text in enumerate(documents)]
    expected = [ccnet_perplexity(model, text) for text in documents]
    low, high = sorted(expected)[10] * 0.999, sorted(expected)[40] * 1.001
    given = [part for line in lines for part in [line, ""][: 1 + blank_lines]]
    kept = map(
        json.loads, filtered(model, given, field="body", min_perplexity=low, max_perplexity=high)
    )
    assert {record["id"]: record["perplexity"] for record in kept} == pytest.approx(
        {n: value for n, value in enumerate(expected) if low <= value <= high}, rel=1e-6
    )


def test_other_fields_pass_byte_for_byte(model):
    value = f"{ccnet_perplexity(model, 'w0'):.7g}"
    start = '{ "n":1.10, "big":1e999,"s":"\\u00e9é\\"}","in":{"perplexity":[1]},"text":"w0"'
    assert filtered(model, [start + "}  "]) == [f'{start}, "perplexity": {value}}}']
    assert filtered(model, [start + ',"perplexity" : {"a":1},"z":0}']) == [
        f'{start},"perplexity" : {value},"z":0}}'
    ]


def test_infinity_is_null_and_half_a_surrogate_pair_is_text():
    model = ngramkit.train(["a"], 2, "mle")
    lines = ['{"text": "a"}', '{"text": "\\ud83d"}']
    assert [json.loads(line)["perplexity"] for line in filtered(model, lines)] == [1, None]
    assert len(filtered(model, lines, max_perplexity=1e300)) == 1


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (b'{"text": "a"', "is not JSON"),
        (b'{"text": "a"},{"text": "b"}', "is not JSON"),
        (b"[1]", "is not a JSON object"),
        (b'{"body": "a"}', "has no text in the field 'text'"),
        (b'{"text": null}', "has no text"),
        (b'{"text": "\xff"}', "is not UTF-8"),
        (b'{"text": ' + b"[" * 100_000, "is not JSON"),
    ],
    ids=range(7),
)
def test_a_bad_record_is_reported_by_line(bad, message, model, tmp_path):
    (tmp_path / "in.jsonl").write_bytes(b'{"text": "w0"}\n' + bad + b'\n{"text": "w5"}')
    with pytest.raises(ngramkit.TextError, match=f"in.jsonl', line 2 {message}"):
        filtered(model, tmp_path / "in.jsonl")
    with pytest.warns(ngramkit.NgramkitWarning, match="line 2"):
        assert len(filtered(model, tmp_path / "in.jsonl", skip_bad=True)) == 2


def test_command(run, model, model_file):
    limit = ccnet_perplexity(model, "w0") + 1
    done = run("filter", model_file, "--max", limit, stdin=b'{"text": "w0"}\r\n{"text": "x y"}')
    assert [json.loads(line)["text"] for line in done.stdout.splitlines()] == ["w0"]
    assert "Kept 1 of 2" in done.stderr
