"""The model is the same however the work is cut, and wherever its arrays are kept."""

import errno
import os
import random
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pytest
from corpora import THREE_LINES, as_file, generated

import ngramkit
from ngramkit.counting import forecast, partitions
from ngramkit.counting.columns import ShardedCounts
from ngramkit.counting.seams import Edge, ShardLevel, join_shards
from ngramkit.smoothing import suffixes
from ngramkit.smoothing.methods import METHODS
from ngramkit.smoothing.recipe import Recipe
from ngramkit.system import jobs, memory
from ngramkit.system.scratch import Scratch
from ngramkit.system.workshop import Workshop
from ngramkit.tables import assembly, grouping
from ngramkit.text import blocks


@pytest.fixture
def sharded(monkeypatch, tmp_path):
    """Train through files, in pieces as many as a large corpus has."""
    (scratch := tmp_path / "scratch").mkdir()

    def train(text, *arguments, size=60, **options):
        with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
            patch.setattr(grouping, "SHARD_POSITIONS", size)
            patch.setattr(partitions, "_USUAL_POSITIONS", 8 * size)
            patch.setattr(suffixes, "_USUAL_WINDOW_ENTRIES", 8 * size)
            return ngramkit.train(text, *arguments, scratch=scratch, **{"executor": pool} | options)

    train.scratch = scratch
    return train


@pytest.mark.parametrize("smoothing", METHODS)
@pytest.mark.parametrize("options", [{}, {"min_counts": [2, 2, 3]}, {"boundaries": False}], ids=str)
def test_every_method_gives_the_same_bytes(smoothing, options, lines, sharded, saved_bytes):
    whole = saved_bytes(ngramkit.train(lines, 4, smoothing, **options))
    assert saved_bytes(sharded(lines, 4, smoothing, **options)) == whole
    assert not list(sharded.scratch.iterdir())


@pytest.mark.parametrize("smoothing", [n for n, m in METHODS.items() if "dev" in m.options])
def test_fitted_parameters_are_the_same(smoothing, lines, held_out, sharded, saved_bytes):
    whole = saved_bytes(ngramkit.train(lines, 3, smoothing, dev=held_out))
    assert saved_bytes(sharded(lines, 3, smoothing, dev=held_out)) == whole


@pytest.mark.parametrize("seed", range(16))
def test_skewed_text_gives_the_same_bytes(seed, sharded, saved_bytes):
    rng = random.Random(seed)
    text = generated(seed, rng.randint(1, 60), rng.choice([1, 3, 40]))
    text += [rng.choice(text)] * rng.choice([0, 200]) + ["w0 " * rng.choice([1, 500])]
    order, boundaries = rng.choice([1, 2, 3, 5, 8]), rng.random() < 0.7
    whole = saved_bytes(ngramkit.train(text, order, boundaries=boundaries))
    model = sharded(text, order, boundaries=boundaries, size=rng.choice([7, 30, 200]))
    assert saved_bytes(model) == whole


@pytest.mark.parametrize("tokenizer", ["whitespace", "exact", "words", "chars"])
@pytest.mark.parametrize("boundaries", [True, False])
def test_a_long_line_read_in_parts_is_one_sentence(
    tokenizer, boundaries, lines, monkeypatch, tmp_path, saved_bytes
):
    text = [lines[0], "<s> " + " ".join(lines) + " </s>", " ,  ".join(lines[:99]), lines[1]]
    options = {"tokenizer": tokenizer, "boundaries": boundaries}
    whole = saved_bytes(ngramkit.train(text, 3, **options))
    (path := tmp_path / "long.txt").write_bytes(as_file(text))
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 700)
    assert saved_bytes(ngramkit.train(path, 3, **options)) == whole


def test_counts_past_32_bits_add_up_and_are_saved(tmp_path):
    """Three shards of 3e9 copies each of the sentence `a`."""
    vocabulary, tokenizer = (small := ngramkit.count(["a"]))._counts.vocabulary, small._tokenizer
    copies = 3_000_000_000

    def level(sizes, words, counts, first=None, last=None):
        edges = [n and Edge(n, np.empty(0, np.uint32)) for n in (first, last)]
        arrays = (np.array(values, np.uint32) for values in (sizes, words, counts, counts))
        return ShardLevel(*arrays, *edges)

    def shard_of_a():
        return [level([1], [3], [copies], (3,), (3,)), level([1], [2], [copies], (3, 2), (3, 2))]

    def shard_of_start(is_first):
        words = [0, 1][not is_first :]
        return [
            level([len(words)], words, [0] * len(words), None if is_first else (1,), (1,)),
            level(words, [3], [copies], (1, 3), (1, 3)),
        ]

    shard_of_end = [level([1], [2], [copies], (2,), (2,)), level([0], [], [])]
    shards = [*map(shard_of_start, (True, False, False)), *[shard_of_end] * 3, *[shard_of_a()] * 3]
    counts = ShardedCounts(vocabulary, join_shards(shards, 4, 100), 3 * copies, 6 * copies, True)
    shop = Workshop(1)
    estimate = Recipe("laplace", None, None, None).estimate(counts, tokenizer, [1, 1], shop)
    ngramkit.Model(estimate.tables(tokenizer, shop)).save(tmp_path / "m.ngk")
    model = ngramkit.load(tmp_path / "m.ngk")
    assert model.info()["training"]["tokens"] == 18_000_000_000
    assert model.prob("a", "a") == pytest.approx(1 / (9e9 + 3), rel=1e-5)
    assert "9000000000" in str(model.explain("a")).replace(",", "")


def test_too_many_ngrams_are_refused_while_the_text_is_read(monkeypatch):
    monkeypatch.setattr(forecast, "_UNWATCHED_TOKENS", 0)
    monkeypatch.setattr(forecast, "_RARITY", 16)
    monkeypatch.setattr(assembly, "MAX_SLOTS_PER_ORDER", 50_000)
    rng = random.Random(0)
    endless = iter(lambda: " ".join(str(rng.randrange(999)) for _ in range(20)), None)
    with pytest.raises(ngramkit.ModelFileError, match=r"order 3 needs, after .* at most 50,000"):
        ngramkit.train(endless, 3)


def test_what_cannot_fit_is_refused_early():
    endless = (" ".join(map(str, range(n, n + 1000))) for n in range(0, 10**12, 1000))
    with pytest.raises(ngramkit.TextError, match=r"vocabulary .* does not fit in 350M"):
        ngramkit.train(endless, memory="350M")
    with pytest.raises(ngramkit.TextError, match=r"fitting to .* 350M: it has 300,000 tokens"):
        ngramkit.train(endless, dev=["a"] * 100_000, memory="350M")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "lots"}, "'lots'.*4G"),
        ({"memory": 4}, "350M or more, with a unit"),
        ({"executor": 2}, "concurrent.futures.Executor"),
        ({"scratch": "nowhere"}, "no scratch folder"),
        ({"memory": "1G", "output": "m.bin"}, "no budget can hold"),
    ],
)
def test_bad_resources_are_refused(options, message):
    with pytest.raises(ngramkit.NgramkitError, match=message):
        ngramkit.train(THREE_LINES, **options)


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "used"),
    [
        ("0::/job/step", "", "memory.max", "anon"),
        ("4:memory:/job/step", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_containers_limit_caps_the_default_memory(membership, folder, limit, used, tmp_path):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"1:cpu:/\n{membership}\n")
    for group, most in (("job", 5000), ("job/step", "max")):
        (place := tmp_path / "sys/fs/cgroup" / folder / group).mkdir(parents=True)
        (place / limit).write_text(f"{most}\n")
        (place / "memory.stat").write_text(f"file 77\n{used} 1000\n")
    assert list(memory._spare_in_cgroups(tmp_path)) == [4000]


class Inline(Executor):
    """Runs jobs at once, and fails after so many."""

    def __init__(self, limit=10**9, fault=KeyboardInterrupt):
        self.count, self._limit, self._fault = 0, limit, fault

    def submit(self, function, *arguments):
        if self.count == self._limit:
            raise self._fault
        self.count += 1
        (future := Future()).set_result(function(*arguments))
        return future


@pytest.fixture
def kill_after(sharded, monkeypatch):
    """Stop a run as SIGKILL would: nothing is removed, and the lock is free."""

    def kill_after(count, *arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(Scratch, "remove", lambda self: self._lock.release())
            with pytest.raises(KeyboardInterrupt):
                sharded(*arguments, executor=Inline(count), **options)
        assert len(list(sharded.scratch.glob("*/*/*.done"))) >= min(count, 9)

    return kill_after


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.7, 0.85])
@pytest.mark.parametrize("smoothing", ["modified-kneser-ney", "katz", "learned"])
def test_a_rerun_reuses_finished_shards(share, smoothing, lines, sharded, kill_after, saved_bytes):
    whole = saved_bytes(sharded(lines, 3, smoothing, executor=(first := Inline())))
    kill_after(finished := int(share * first.count), lines, 3, smoothing)
    assert saved_bytes(sharded(lines, 3, smoothing, executor=(second := Inline()))) == whole
    assert second.count == first.count - finished
    assert not list(sharded.scratch.iterdir())


@pytest.mark.parametrize(
    "change",
    [
        {"order": 4},
        {"smoothing": "absolute"},
        {"smoothing": "learned"},
        {"discount": 0.3},
        {"min_counts": [1, 2]},
        {"max_vocabulary": 20},
        {"boundaries": False},
        {"text": [" ".join(reversed(line.split())) for line in generated(1)]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_nothing_stale_is_reused(change, lines, sharded, kill_after, saved_bytes):
    options = {"text": lines, "order": 3, "smoothing": "kneser-ney"}
    sharded(**options, executor=(first := Inline()))
    kill_after(first.count - 2, **options)
    options |= change
    assert saved_bytes(sharded(**options)) == saved_bytes(ngramkit.train(**options))
    assert not list(sharded.scratch.iterdir())


def test_damaged_shards_are_not_reused(lines, model, sharded, kill_after, saved_bytes):
    kill_after(20, lines, 4)
    for data in sharded.scratch.glob("*/*/*.data"):
        data.write_bytes(bytes(data.stat().st_size))
    assert saved_bytes(sharded(lines, 4)) == saved_bytes(model)


def test_a_full_disk_leaves_the_old_model_and_no_scratch(lines, sharded, monkeypatch, tmp_path):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (output := tmp_path / "m.ngk").write_bytes(b"old")
    monkeypatch.setattr(jobs.DataFile, "keep", fail)
    with pytest.raises(OSError, match=r"no room is left for scratch files.*--scratch"):
        sharded(lines, output=output)
    assert output.read_bytes() == b"old"
    assert not list(sharded.scratch.iterdir())
