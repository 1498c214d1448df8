import contextlib
import itertools
import pickle
import random

import numpy as np
import pytest
from corpora import generated
from reference import BackOff
from test_arpa import SMALL, arpa_text
from test_peers import assert_same_scores

import ngramkit
from ngramkit.formats.kenlm.header import read_header

TEXT = generated(31, lines=1500, words=400)
OTHER = [*generated(32, lines=100, words=420), " ".join(TEXT[:200])]
KINDS = ["probing", "-p 3.3 probing", "trie", "-q 8 -b 6 trie", "-a 22 trie", "-a 3 -q 4 trie"]


@pytest.fixture(scope="module", params=[2, 5])
def arpa(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("arpa") / "model.arpa"
    ngramkit.train(TEXT, request.param).save(path)
    return path


@pytest.fixture
def build(kenlm_program, tmp_path):
    def build(flags, arpa):
        kenlm_program("build_binary", *flags.split(), arpa, tmp_path / "theirs.bin")
        return tmp_path / "theirs.bin"

    return build


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_scores_as_in_kenlm(kind, arpa, build, kenlm):
    path = build(kind, arpa)
    ours = ngramkit.load(path)
    assert_same_scores(ours, kenlm.Model(str(path)), TEXT[:50] + OTHER)
    assert set(ours.vocabulary) == set(ngramkit.load(arpa).vocabulary)
    assert pickle.loads(pickle.dumps(ours)).score(OTHER[0]) == ours.score(OTHER[0])


def test_probing_with_rest_costs(build, kenlm_program, kenlm, tmp_path):
    for order in (1, 2, 3):
        ngramkit.train(TEXT, order).save(tmp_path / f"{order}.arpa")
    lower = f"{tmp_path / '1.arpa'} {tmp_path / '2.arpa'}"
    kenlm_program("build_binary", "-r", lower, tmp_path / "3.arpa", tmp_path / "rest.bin")
    assert_same_scores(
        ngramkit.load(tmp_path / "rest.bin"), kenlm.Model(str(tmp_path / "rest.bin")), OTHER
    )


@pytest.mark.parametrize("kind", ["probing", "trie"])
def test_a_binary_from_an_arpa_with_no_unk(kind, build, kenlm, tmp_path):
    text = (
        SMALL.replace("-1.5\t<unk>\t0\n", "").replace("<unk> </s>", "b </s>").replace("1=5", "1=4")
    )
    (tmp_path / "small.arpa").write_text(text)
    path = build(kind, tmp_path / "small.arpa")
    assert_same_scores(ngramkit.load(path), kenlm.Model(str(path)), ["a b zebra a", ""])


def test_what_a_binary_cannot_do_gets_a_reason(arpa, build, tmp_path):
    whole = ngramkit.load(arpa)
    probing = ngramkit.load(build("probing", arpa).rename(tmp_path / "probing.bin"))
    assert probing.predict("w0", 5) == whole.predict("w0", 5)
    assert len(probing.generate(2, seed=0)) == 2
    for call in (lambda: probing.save(tmp_path / "out.arpa"), lambda: probing.explain("w0")):
        with pytest.raises(ngramkit.ModelFileError, match="only hashes"):
            call()

    wordless = ngramkit.load(build("-v probing", arpa))
    assert (wordless.score(OTHER[0]), "w0" in wordless) == (whole.score(OTHER[0]), True)
    with pytest.raises(ngramkit.ModelFileError, match="without its words"):
        wordless.predict("w0")
    with pytest.raises(ngramkit.ModelFileError, match="without its words"):
        ngramkit.load(build("-v trie", arpa))


def test_straight_from_arpa_is_the_same_file(arpa, tmp_path):
    ngramkit.convert(arpa, tmp_path / "direct.bin")
    ngramkit.load(arpa).save(tmp_path / "loaded.binary", threads=1)
    direct, loaded = (ngramkit.load(tmp_path / name) for name in ("direct.bin", "loaded.binary"))
    assert direct.score_batch(OTHER).tolist() == loaded.score_batch(OTHER).tolist()
    assert (tmp_path / "direct.bin").stat().st_size == (tmp_path / "loaded.binary").stat().st_size


def test_our_states_merge_as_those_of_build_binary(arpa, build, kenlm, tmp_path):
    ngramkit.convert(arpa, tmp_path / "ours.bin")
    distinct = []
    for path in (tmp_path / "ours.bin", build("probing", arpa)):
        model, states = kenlm.Model(str(path)), [kenlm.State()]
        model.BeginSentenceWrite(states[0])
        for word in " ".join(OTHER).split():
            states.append(kenlm.State())
            model.BaseScore(states[-2], word, states[-1])
        distinct.append(len(set(states)))
    assert distinct[0] == distinct[1]


@pytest.mark.parametrize(
    ("old", "new"), [("a b", "<s> a"), ("2=3", "2=2"), ("2=3", "2=4"), ("-1\ta", "-1\tb")]
)
def test_a_bad_arpa_is_refused_on_the_way_to_a_binary(old, new, tmp_path):
    (tmp_path / "bad.arpa").write_text(SMALL.replace(old, new))
    with pytest.raises(ngramkit.ModelFileError, match="line 1"):
        ngramkit.convert(tmp_path / "bad.arpa", tmp_path / "out.bin")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.arpa"]


@pytest.mark.parametrize("size", [5, 300])
def test_missing_parts_of_ngrams_are_filled_in(size, kenlm, tmp_path):
    rng = random.Random(size)
    words = ["<unk>", "a", "b", "c", "d"]
    longer = [ngram for n in (2, 3, 4) for ngram in itertools.product(words, repeat=n)]
    ngrams = [(word,) for word in ["<s>", "</s>", *words]] + rng.sample(longer, size)
    entries = {ngram: (-rng.randint(1, 40) / 8, -rng.randint(0, 8) / 8) for ngram in ngrams}
    (tmp_path / "holes.arpa").write_text(arpa_text(entries, 4))
    ngramkit.convert(tmp_path / "holes.arpa", tmp_path / "holes.bin")
    ours, theirs = ngramkit.load(tmp_path / "holes.bin"), kenlm.Model(str(tmp_path / "holes.bin"))
    lines = [" ".join(ngram + rng.choice(longer)) for ngram in ngrams[2:]]
    assert ours.score_batch(lines).tolist() == [BackOff(entries).score(line, 4) for line in lines]
    assert_same_scores(ours, theirs, lines)


def test_a_unigram_model_can_be_written(kenlm, tmp_path):
    model = ngramkit.train(TEXT, 1)
    model.save(tmp_path / "model.bin")
    assert_same_scores(model, kenlm.Model(str(tmp_path / "model.bin")), OTHER)


@pytest.mark.parametrize("kind", ["probing", "-a 5 -q 4 trie", "trie"])
def test_damage_gives_scores_or_a_message(kind, arpa, build, tmp_path):
    data = build(kind, arpa).read_bytes()
    rng = np.random.default_rng(0)
    for trial in range(40):
        changed = np.frombuffer(data, np.uint8).copy()
        hit = rng.integers(0, rng.choice([160, len(data)]), rng.choice([1, 3, 3000]))
        changed[hit] = rng.integers(0, 256, len(hit))
        (tmp_path / f"{trial}.bin").write_bytes(changed)
        with contextlib.suppress(ngramkit.ModelFileError):
            assert len(ngramkit.load(tmp_path / f"{trial}.bin").score_batch(OTHER)) == len(OTHER)
    for size in [*range(40, len(data), len(data) // 20), len(data) - 1]:
        (tmp_path / "cut.bin").write_bytes(data[:size])
        with pytest.raises(ngramkit.ModelFileError, match="cut short"):
            ngramkit.load(tmp_path / "cut.bin")


def test_child_pointers_whose_sum_wraps_are_refused(model, kenlm_program, tmp_path):
    model.save(tmp_path / "m.arpa")
    kenlm_program("build_binary", "trie", tmp_path / "m.arpa", tmp_path / "m.bin")
    data = np.fromfile(tmp_path / "m.bin", np.uint8)
    start = read_header(data, "").size + 8 + 8 * len(model.vocabulary)
    data[start : start + 64].view(np.uint64)[3::2] = np.array([1, 2, 3], np.uint64) << np.uint64(62)
    data.tofile(tmp_path / "m.bin")
    with pytest.raises(ngramkit.ModelFileError, match="damaged"):
        ngramkit.load(tmp_path / "m.bin")


@pytest.mark.parametrize("boundaries", [True, False])
@pytest.mark.parametrize("smoothing", ["witten-bell", "stupid-backoff"])
@pytest.mark.parametrize("by_way_of", ["m.ngk", "m.arpa"])
def test_our_probing_file_keeps_what_its_arpa_does(boundaries, smoothing, by_way_of, tmp_path):
    model = ngramkit.train(["café b", "b a"], 2, smoothing, boundaries=boundaries)
    model.save(tmp_path / by_way_of)
    ngramkit.convert(tmp_path / by_way_of, tmp_path / "m.bin")
    loaded = ngramkit.load(tmp_path / "m.bin")
    assert loaded.score("cafe\u0301\xa0b") == pytest.approx(model.score("café b"))
    assert loaded.distribution("b") == pytest.approx(model.distribution("b"))
    assert loaded.info() == model.info() | {"training": {}}
