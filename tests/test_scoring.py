"""One battery, run on every form that a model is stored in."""

import itertools
import math
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from corpora import THREE_LINES
from reference import KneserNey

import ngramkit


@pytest.mark.parametrize(("bos", "eos"), list(itertools.product([True, False], repeat=2)))
def test_every_call_gives_the_reference_score(stored, lines, held_out, bos, eos):
    reference = KneserNey(lines, stored.order)
    sentences = [*held_out, ""]
    expected = [sum(s for s, _ in reference.token_scores(line, bos, eos)) for line in sentences]
    singles = [stored.score(line, bos, eos) for line in sentences]
    assert singles == pytest.approx(expected, abs=1e-4)

    token_lists = [line.split() for line in sentences]
    assert [stored.score(tokens, bos, eos) for tokens in token_lists] == singles
    assert stored.score_batch(sentences, bos=bos, eos=eos).tolist() == singles
    assert stored.score_batch(token_lists, bos=bos, eos=eos).tolist() == singles
    assert list(stored.score_stream(iter(sentences), bos=bos, eos=eos)) == singles
    for line, total in zip(sentences, singles, strict=True):
        scores = stored.token_scores(line, bos, eos)
        assert [score.token for score in scores] == line.split() + ["</s>"] * eos
        assert sum(score.log_prob for score in scores) == pytest.approx(total, abs=1e-12)
        state = stored.start(bos)
        for score in scores:
            log_prob, state = stored.advance(state, score.token)
            assert log_prob == score.log_prob


def test_no_form_changes_a_score(stored, model, held_out):
    text = held_out + ["w0\u00a0w5 cafe\u0301"] * (type(stored) is ngramkit.Model)
    assert stored.score_batch(text).tolist() == model.score_batch(text).tolist()
    assert list(stored.vocabulary) == list(model.vocabulary)
    assert stored.info()["ngrams"] == model.info()["ngrams"]


def test_evaluation_adds_up(stored, held_out):
    scores = [score for line in held_out for score in stored.token_scores(line)]
    known = [score.log_prob for score in scores if not score.oov]
    result = stored.evaluate(["", *held_out, " \t", "<s> </s>"])
    assert (result.sentences, result.tokens) == (len(held_out), len(scores))
    assert result.oovs == len(scores) - len(known) > 0
    assert result.log_prob == pytest.approx(sum(score.log_prob for score in scores))
    assert result.perplexity == pytest.approx(2 ** np.mean([score.surprisal for score in scores]))
    assert result.perplexity_excluding_oovs == pytest.approx(10 ** -np.mean(known))


def test_a_very_long_sentence_scores_as_word_by_word(model, lines):
    words = " ".join(lines * 3).split()
    state, expected = model.start(), []
    for word in [*words, "</s>"]:
        log_prob, state = model.advance(state, word)
        expected.append(log_prob)
    assert [score.log_prob for score in model.token_scores(" ".join(words))] == expected
    assert model.score(" ".join(words)) == pytest.approx(math.fsum(expected), abs=1e-8)


@pytest.mark.parametrize(("base", "log"), [(2, math.log2), ("e", math.log), (10, math.log10)])
def test_bases(model, base, log):
    assert model.score("w0", base=base) == pytest.approx(log(10 ** model.score("w0")))
    assert model.score_batch(["w0"], base=base)[0] == model.score("w0", base=base)
    prob = model.prob("w0", "<s>")
    first = model.token_scores("w0", base=base)[0]
    assert (first.log_prob, first.surprisal) == pytest.approx((log(prob), -math.log2(prob)))
    assert model.advance(model.start(), "w0", base=base)[0] == first.log_prob
    assert pickle.loads(pickle.dumps(first)).surprisal == first.surprisal


def test_other_bases_are_refused(model):
    with pytest.raises(ngramkit.OptionError, match="base is 3"):
        model.score("w0", base=3)


def test_markers(model):
    assert model.score("<s> w0 w5 </s>") == model.score("w0 w5")
    assert model.score("<s> <s> w0 </s> </s>", bos=False, eos=False) == model.score("w0")
    assert [score.token for score in model.token_scores("<s> w0 </s>")] == ["w0", "</s>"]
    assert model.score("w0 <s> </s> w5") == model.score("w0 <unk> unseen w5")
    assert model.prob("<s>", "w0") == 0
    assert model.prob("w0", "w5 <s>") == model.prob("w0", ["<s>"]) != model.prob("w0")


def test_vocabulary(model):
    words = model.vocabulary
    assert words[:3] == ["<unk>", "<s>", "</s>"]
    assert [words.index(word) for word in words] == list(range(len(words)))
    assert words[-1] == list(words)[-1]
    assert "w0" in model
    for other in ("<unk>", "", "w0 ", "W0", "\ud800", 3):
        assert other not in model
    with pytest.raises(ValueError, match="unseen"):
        words.index("unseen")


def test_states_merge_when_the_past_no_longer_matters(model):
    def after(text):
        state = model.start()
        for word in text.split():
            state = model.advance(state, word)[1]
        return state

    assert len({after("w0 unseen w5"), after("w10 w10 other w5")}) == 1
    assert after("w0") != after("w5")
    copy = pickle.loads(pickle.dumps(after("w0")))
    assert model.advance(copy, "w5") == model.advance(after("w0"), "w5")


def test_foreign_states_and_words_are_refused(model):
    for state in (ngramkit.train(THREE_LINES, model.order).start(), None, ngramkit.State()):
        with pytest.raises(ngramkit.OptionError, match="not a state of this model"):
            model.advance(state, "w0")
    with pytest.raises(ngramkit.TextError, match="not a word"):
        model.advance(model.start(), 2.5)


def test_batches(model, held_out):
    assert model.score_batch([]).shape == (0,)
    assert model.score_batch(held_out).dtype == np.float64
    mixed = ["w0\nw5\n", ("w0", "w5"), "", [], "w0 w5"]
    assert model.score_batch(mixed).tolist() == [model.score(sentence) for sentence in mixed]
    many = held_out * 300
    assert model.score_batch(many, threads=3).tolist() == model.score_batch(held_out).tolist() * 300


def test_an_endless_stream_is_read_only_a_little_ahead(model):
    drawn = itertools.count()
    long_lines = ("w0 w5 w10 " * 500 for _ in drawn)
    stream = model.score_stream(itertools.chain([""] * 70_000, long_lines), threads=2)
    assert len(set(itertools.islice(stream, 72_000))) == 2
    assert next(drawn) < 3000


def test_a_generator_may_reuse_its_list(model, held_out):
    def sentences():
        tokens = []
        for line in held_out:
            tokens[:] = line.split()
            yield tokens

    assert model.score_batch(sentences()).tolist() == model.score_batch(held_out).tolist()


def test_many_threads_share_a_fresh_model(stored, held_out):
    def use(model, seed):
        line = held_out[seed % len(held_out)]
        return (
            model.score(line),
            model.token_scores(line),
            model.score_batch([line]).tolist(),
            [model.advance(model.start(), word) for word in line.split()],
            model.predict(line, 3),
            model.generate(
                2, seed=seed, max_words=9, **[{}, {"top_k": 4}, {"top_p": 0.9}][seed % 3]
            ),
        )

    fresh, interval = pickle.loads(pickle.dumps(stored)), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(32) as pool:
            found = list(pool.map(use, [fresh] * 300, range(300)))
    finally:
        sys.setswitchinterval(interval)
    assert found == [use(stored, seed) for seed in range(300)]


@pytest.mark.parametrize("word", ["w0", "e\u0301", "w" * 192, "w" * 193, "", 7, np.str_("w0")])
def test_quick_calls_leak_nothing_and_change_no_state(word):
    model = ngramkit.train(["w0 é 7", "w" * 192, "w" * 193], 3)
    state = model.start()
    before, (log_prob, after) = bytes(state), model.advance(state, word)
    assert log_prob == model.token_scores([word or "?"])[0].log_prob
    assert (word in model) == bool(word)
    assert (type(after), hash(after)) == (ngramkit.State, hash(bytes(after)))

    def held():
        return [
            *map(sys.getrefcount, (state, ngramkit.State, ngramkit.TokenScore)),
            sys.getallocatedblocks() // 5000,
        ]

    first = held()
    for _ in range(30_000):
        model.advance(state, word)
        model.token_scores("w0 w0")
    assert np.abs(np.subtract(held(), first)).max() <= 1
    assert bytes(state) == before


@pytest.mark.filterwarnings("ignore:This process.*multi-threaded")  # other tests' libraries
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_worker_processes(method, model, model_file, held_out):
    many = held_out * 100
    expected = model.score_batch(many, threads=2).tolist()
    with multiprocessing.get_context(method).Pool(1) as pool:
        for sent in (model, ngramkit.load(model_file)):
            assert pool.apply(sent.score_batch, (many, 2)).tolist() == expected
            arguments = (model.start(), "w0")
            assert pool.apply(sent.advance, arguments) == model.advance(*arguments)


def test_a_mapped_model_pickles_by_path(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.ngk")
    pickled = pickle.dumps(ngramkit.load("model.ngk"))
    assert len(pickled) < 400
    monkeypatch.chdir(tmp_path.parent)
    assert pickle.loads(pickled).score("w0") == model.score("w0")
    ngramkit.train(THREE_LINES).save(tmp_path / "model.ngk")
    with pytest.raises(ngramkit.ModelFileError, match="has changed"):
        pickle.loads(pickled)
