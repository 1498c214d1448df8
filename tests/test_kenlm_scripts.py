import copy
import pickle
import re
import subprocess
import sys

import pytest
from corpora import as_file, generated
from reference import read_arpa

from ngramkit import kenlm as shim

# Enough text for lmplz's order-dependent count of one n-gram per order to matter little.
TEXT = as_file([*generated(41, lines=6000, words=5000), "", "a\u00a0b\rc", ""]) + b"caf\xe9 w0\n"


@pytest.fixture(params=["model.arpa", "model.bin"])
def pair(request, model, kenlm, tmp_path):
    path = tmp_path / request.param
    model.save(path)
    return shim.Model(str(path), shim.Config()), kenlm.Model(str(path))


def test_the_module_has_all_of_kenlms_names(kenlm):
    for name in (
        "Model",
        "LanguageModel",
        "State",
        "Config",
        "FullScoreReturn",
        "LoadMethod",
        "ARPALoadComplain",
    ):
        public = {attribute for attribute in dir(getattr(kenlm, name)) if attribute[0] != "_"}
        assert public - {"path"} <= set(dir(getattr(shim, name)))
    assert shim.LoadMethod.PARALLEL_READ == kenlm.LoadMethod.PARALLEL_READ
    assert shim.Config().load_method == kenlm.Config().load_method


def test_sentences_score_as_in_kenlm(pair, held_out):
    ours, theirs = pair
    assert (ours.order, ours.path, repr(ours)) == (theirs.order, theirs.path, repr(theirs))
    for line in [*held_out, "", "w0\u00a0w5", "w0 </s> w5 </s>", b"w0 \xff w5", "<unk>"]:
        assert ours.perplexity(line) == pytest.approx(theirs.perplexity(line), rel=1e-5)
        for flags in ((True, True), (False, True), (False, False)):
            assert ours.score(line, *flags) == pytest.approx(theirs.score(line, *flags), abs=1e-4)
            expected = [
                pytest.approx(score, abs=1e-5) for score in theirs.full_scores(line, *flags)
            ]
            assert list(ours.full_scores(line, *flags)) == expected
    for word in ("w0", b"w0", "<s>", "</s>", "<unk>", "zebra"):
        assert (word in ours) == (word in theirs)
    assert pickle.loads(pickle.dumps(ours)).score("w0") == ours.score("w0")


def test_states_work_as_in_kenlm(pair, kenlm, held_out):
    results = []
    for module, model in zip((shim, kenlm), pair, strict=True):
        scores, state = [], module.State()
        model.BeginSentenceWrite(state)
        for word in " </s> ".join(held_out).split():
            after = module.State()
            full = model.BaseFullScore(state, word, after)
            assert model.BaseScore(state, word, module.State()) == full.log_prob
            assert copy.copy(after) == after
            assert hash(copy.copy(after)) == hash(after)
            scores += [full.log_prob, full.ngram_length, full.oov]
            state = after
        results.append(scores)
    assert results[0] == pytest.approx(results[1], abs=1e-5)


def test_failures_are_os_errors(corpus_file):
    for path in ("nowhere.bin", corpus_file):
        with pytest.raises(OSError, match="Cannot read model"):
            shim.Model(path)


def test_only_install_shadows_the_real_module():
    program = (
        "import sys; from ngramkit import kenlm as ours; assert 'kenlm' not in sys.modules; "
        "ours.install(); import kenlm; print(kenlm.Model.__module__)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"ngramkit.kenlm"


@pytest.mark.parametrize(
    "flags",
    [
        "-o 3",
        "--order=4 --prune 0 1 2 -T .",
        "-o 3 --prune 1 --verbose_header",
        "-o 2 --interpolate_unigrams 0",
        "-o 2 --vocab_pad 50000 --vocab_estimate 9000",
        "-o 3 --limit_vocab_file words.txt",
        "-o 2 --skip_symbols",
    ],
)
def test_lmplz_gives_lmplzs_model(flags, command, kenlm_program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text(" ".join(f"w{n}" for n in range(0, 2000, 5)) + "\n")
    text = TEXT + b"<s> w0 <unk> w5 </s> w0\n" * ("skip" in flags)
    arguments = [*flags.split(), "-S", "50M", "--discount_fallback"]
    ours = subprocess.run(
        [*command, "lmplz", *arguments], input=text, capture_output=True, check=True
    ).stdout
    theirs = kenlm_program("lmplz", *arguments, stdin=text)
    assert ours.startswith(b"#") == theirs.startswith(b"#")
    ours, theirs = (
        read_arpa(arpa.replace(b"\xc2\xa0", b"~").decode("ascii", "backslashreplace"))
        for arpa in (ours, theirs)
    )
    assert ours.keys() == theirs.keys()
    for ngram, numbers in theirs.items():
        assert ours[ngram][ngram == ("<s>",) :] == pytest.approx(
            numbers[ngram == ("<s>",) :], abs=0.02
        )


def test_lmplz_takes_fallback_discounts(run, tmp_path):
    run("lmplz", "-o", 1, "--discount_fallback", 0.25, "--arpa", "m.arpa", stdin=b"a b")
    assert 10 ** read_arpa((tmp_path / "m.arpa").read_text())[("<unk>",)][0] == pytest.approx(
        0.25 / 4
    )


@pytest.mark.parametrize("flags", ["", "-n -b", "-v sentence -l lazy", "-v word -v summary"])
def test_query_prints_querys_output(flags, run, model, held_out, kenlm_program, tmp_path):
    model.save(tmp_path / "model.bin")
    text = as_file([*held_out, "", "w0\rw5"])
    ours = run("query", *flags.split(), "model.bin", stdin=text).stdout
    theirs = kenlm_program("query", *flags.split(), tmp_path / "model.bin", stdin=text).decode()
    number = r"(?<=\s)-?\d+\.\d+(?:e-\d+)?"

    def outline(output):
        return re.sub(r"=[1-9]\d* ", "=id ", re.sub(number, "x", output))

    assert outline(ours) == outline(theirs)
    expected = pytest.approx(list(map(float, re.findall(number, theirs))), rel=1e-5)
    assert list(map(float, re.findall(number, ours))) == expected
