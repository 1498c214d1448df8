"""Mutated files give a result or our own error. NGRAMKIT_FUZZ_ROUNDS makes the run longer."""

import contextlib
import faulthandler
import gzip
import json
import os
import random
import sys
import warnings
from pathlib import Path

import psutil
import pytest
from corpora import as_file, generated

import ngramkit
from ngramkit.probing_model import ProbingModel

ROUNDS = int(os.environ.get("NGRAMKIT_FUZZ_ROUNDS", 150))
TEXT = generated(0, 12, 9, 5)
SNIPPETS = [
    *b'\n,\r,\t, ,\0,\xff,\xef\xbb\xbf,\xcc\x81,\x1e,\x1f,|||,",{,-,\xff\xff\xff\x7f'.split(b","),
    *rb"<s> </s> <unk> nan -inf 1e999 \end\ \2-grams:".split(),
    b"9" * 30,
    bytes(8),
]


@pytest.fixture(autouse=True)
def caps():
    """A huge allocation raises an error that is not ours, and a hang ends the run."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**31, before[1]))
    faulthandler.dump_traceback_later(300 + ROUNDS, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()
    resource.setrlimit(resource.RLIMIT_AS, before)


def mutated(data, rng, keep_size):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(min(len(data), rng.choice([200, 10**9])) + 1)
        start = rng.randrange(len(data) + 1)
        new = rng.choice([rng.choice(SNIPPETS), rng.randbytes(1), data[start : start + 40]])
        data[at : at + (len(new) if keep_size else rng.choice([0, 1, 5, 60]))] = new
    return data[: rng.randrange(len(data) + 1) if rng.random() < 0.05 else None]


def use_model(path, _):
    model = ngramkit.load(path, verify=False)
    model.score_batch(TEXT)
    model.predict(TEXT[0])
    for options in ({}, {"top_k": 3}, {"top_p": 0.8}):
        model.generate(2, max_words=5, seed=0, **options)
    model.evaluate(TEXT)
    if isinstance(model, ProbingModel):
        return  # it cannot list its n-grams
    str(model.explain(TEXT[0]))
    model.save(path.with_name("out.arpa"))
    model.save(path.with_name("out.bin"))
    ngramkit.mix([model, model], [1, 2])
    model.prune(threshold=1e-3).save(path.with_name("out.ngk"), bits=4)


USES = {
    "text": lambda path, model: (model.score_batch(path), ngramkit.train(path, 3)),
    "text.gz": lambda path, model: model.evaluate(path),
    "documents": lambda path, model: list(ngramkit.filter_documents(model, path)),
    "moses": lambda path, model: list(ngramkit.Rescorer(model).rescore(path)),
    "hypotheses": lambda path, model: list(ngramkit.Rescorer(model).rescore(path)),
    "counts": lambda path, _: ngramkit.load_counts(path).estimate().score_batch(TEXT),
    **dict.fromkeys(["m.arpa", "m.ngk", "compact.ngk", "m.bin", "trie.bin"], use_model),
}


@pytest.mark.parametrize("kind", USES)
def test_mutations(kind, model, tmp_path, kenlm_program):
    path, small = Path(tmp_path, kind), ngramkit.train(TEXT, 3)
    records = [json.dumps({"id": n // 3, "text": x, "score": -n / 2}) for n, x in enumerate(TEXT)]
    if kind == "trie.bin":
        small.save(tmp_path / "m.arpa")
        kenlm_program("build_binary", *["-q", "4", "-a", "3", "trie"], tmp_path / "m.arpa", path)
    elif USES[kind] is use_model:
        small.save(path, bits=4 if "compact" in kind else None)
    elif kind == "counts":
        ngramkit.count(TEXT).save(path)
    else:
        moses = [f"{n // 3} ||| {line} ||| a: 1 ||| -{n}.5" for n, line in enumerate(TEXT)]
        data = as_file({"moses": moses, "text": TEXT, "text.gz": TEXT}.get(kind, records))
        path.write_bytes(gzip.compress(data, mtime=0) if kind.endswith("gz") else data)

    original, accepted = path.read_bytes(), 0
    for seed in range(ROUNDS):
        path.unlink()
        is_binary = kind.endswith((".ngk", ".bin"))
        path.write_bytes(mutated(original, random.Random(seed), is_binary) if seed else original)
        with contextlib.suppress(ngramkit.NgramkitError), warnings.catch_warnings(action="ignore"):
            USES[kind](path, model)
            accepted += 1
    assert 0 < accepted < ROUNDS


def test_an_absurd_back_off_gives_infinity(tmp_path):
    rows = ["\\data\\", "ngram 1=2", "ngram 2=1", "\\1-grams:", "-1 a 999", "-1 b", "\\2-grams:"]
    (tmp_path / "m").write_bytes(as_file([*rows, "-1 b a", "\\end\\"]))
    model = ngramkit.load(tmp_path / "m")
    assert model.prob("b", "a") == model.predict("a")[0][1] == float("inf")
    assert "inf" in str(model.explain("a b"))
