import contextlib
import errno
import gzip
import json
import os
import struct
import zlib

import numpy as np
import pytest
from corpora import THREE_LINES

import ngramkit
from ngramkit.formats import native


@pytest.fixture
def load_bytes(tmp_path):
    def load(data, **options):
        path = tmp_path / "changed.ngk"
        path.unlink(missing_ok=True)  # an earlier model may still have it mapped
        path.write_bytes(data)
        return ngramkit.load(path, **options)

    return load


def body_start(data):
    return 24 + struct.unpack_from("<I", data, 12)[0]


def test_settings_are_inside_and_saving_again_changes_nothing(model, model_file, saved_bytes):
    loaded = ngramkit.load(model_file)
    assert loaded.info() == model.info()
    assert loaded.info()["tokenizer"] == "whitespace"
    assert loaded.info()["training"]["smoothing"] == "modified-kneser-ney"
    assert saved_bytes(loaded) == model_file.read_bytes()


def test_a_compressed_copy_loads(model, model_file, load_bytes):
    assert load_bytes(gzip.compress(model_file.read_bytes())).score("w0") == model.score("w0")


@pytest.mark.parametrize("verify", [True, False])
def test_every_truncation_is_refused(model_file, load_bytes, verify):
    data = model_file.read_bytes()
    for size in [*range(40), *range(40, len(data), 997), len(data) - 1]:
        with pytest.raises(ngramkit.ModelFileError, match="cut short"):
            load_bytes(data[:size], verify=verify)


def test_a_flipped_bit_is_noticed_anywhere(model_file, load_bytes):
    data = model_file.read_bytes()
    for at in [*range(body_start(data)), *range(body_start(data), len(data), 499), len(data) - 1]:
        with pytest.raises(ngramkit.ModelFileError, match=r"damaged|newer"):
            load_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])


def test_a_newer_file_asks_for_an_upgrade(model_file, load_bytes):
    data = model_file.read_bytes()
    with pytest.raises(ngramkit.ModelFileError, match=r"version 99.*Upgrade"):
        load_bytes(data[:8] + struct.pack("<I", 99) + data[12:])


@pytest.mark.parametrize("key", ["ngrams", "slots", "tokenizer", "word_buckets", "word_bytes"])
@pytest.mark.parametrize("value", [None, -1, 0, 2**70, "x", [], [-1] * 4, [2**32 - 1] * 4, [[1]]])
def test_a_header_that_lies_is_refused(model_file, load_bytes, key, value):
    data = model_file.read_bytes()
    header = json.dumps(json.loads(data[24 : body_start(data)]) | {key: value}).encode()
    header += b" " * (-(24 + len(header)) % 64)
    changed = data[:12] + struct.pack("<II", len(header), zlib.crc32(header)) + data[20:24] + header
    with pytest.raises(ngramkit.ModelFileError):
        load_bytes(changed + data[body_start(data) :], verify=False)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("bits", [None, 5])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_content_makes_a_kernel_stray(seed, bits, model, load_bytes, lines, tmp_path):
    """Unverified garbage gives numbers or a message. `make test-bounds` checks each read."""
    model.save(tmp_path / "m.ngk", bits=bits)
    data = (tmp_path / "m.ngk").read_bytes()
    rng = np.random.default_rng(seed)
    cells = np.frombuffer(data[body_start(data) :], np.uint32).copy()
    spared = rng.choice([0, len(cells) // 8])  # with the vocabulary whole, lookups go deep
    hit = spared + np.flatnonzero(rng.random(len(cells) - spared) < rng.choice([0.002, 0.1, 1]))
    cells[hit] = rng.integers(0, rng.choice([2, 100, 5000, 2**32]), len(hit)) * rng.choice([1, -1])
    try:
        model = load_bytes(data[: body_start(data)] + cells.tobytes(), verify=False)
    except ngramkit.ModelFileError:
        assert bits  # only a compact file's words are read as it loads
        return

    assert len(model.score_batch(lines)) == len(lines)
    assert len(list(model.vocabulary)) == len(model.vocabulary)
    with contextlib.suppress(ngramkit.NgramkitError):
        state = model.start()
        for word in " ".join(lines[:50]).split():
            state = model.advance(state, word)[1]
    with contextlib.suppress(ngramkit.NgramkitError):
        model.distribution(lines[0])
        model.predict(lines[0], prefix="w")
        model.generate(20, max_words=20, seed=0)
    with contextlib.suppress(ngramkit.ModelFileError):
        model.save(tmp_path / "garbage.arpa")
    with contextlib.suppress(ngramkit.ModelFileError):
        model.prune(300).save(tmp_path / "garbage.ngk", bits=8)
    with contextlib.suppress(ngramkit.ModelFileError):
        ngramkit.mix([model, model], [1, 1])


@pytest.mark.parametrize("name", ["model.ngk", "model.arpa", "model.arpa.gz"])
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_save_leaves_the_old_file_alone(model, tmp_path, monkeypatch, name, fault):
    def fail(_):
        raise fault

    (tmp_path / name).write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        model.save(tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_saving_over_a_mapped_model_spares_its_readers(model, tmp_path):
    model.save(tmp_path / "model.ngk")
    mapped = ngramkit.load(tmp_path / "model.ngk")
    ngramkit.train(THREE_LINES).save(tmp_path / "model.ngk")
    assert mapped.score("w0 w5") == model.score("w0 w5")


def test_saving_keeps_links_and_permissions(model, tmp_path):
    private, link = tmp_path / "private.ngk", tmp_path / "link.ngk"
    private.touch(mode=0o600)
    link.symlink_to(private)
    model.save(link)
    assert link.is_symlink()
    assert private.stat().st_mode & 0o777 == 0o600
    assert private.read_bytes().startswith(native.MAGIC)


def test_what_is_not_a_model_is_named(corpus_file, load_bytes):
    with pytest.raises(ngramkit.ModelFileError, match=r"corpus\.txt' is not a model"):
        ngramkit.load(corpus_file)
    with pytest.raises(FileNotFoundError, match="no file 'nowhere"):
        ngramkit.load("nowhere.ngk")
    with pytest.raises(ngramkit.ModelFileError, match="KenLM binary that is cut short"):
        load_bytes(b"mmap lm http://kheafield.com/code format version 5\n")
