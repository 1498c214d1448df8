"""No command lets a word, a name or an id send an escape sequence to a terminal."""

import contextlib
import json
import os
import shlex
import subprocess

import numpy as np
import pytest
from corpora import as_file

import ngramkit

pty = pytest.importorskip("pty")

EVIL = "\x1b]0;owned\x07\x9b"
LINE = f"a {EVIL} teh <script> =1+1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evil")
    record = json.dumps({"id": EVIL, "text": LINE, "score": 0}, ensure_ascii=False)
    for name, lines in {
        "text": [LINE],
        "records": [record],
        "moses": [f"{EVIL} ||| {LINE} ||| ||| 0"],
        "labels": [json.dumps(["_", " ", "a", *"teh", EVIL])],
    }.items():
        (folder / name).write_bytes(as_file(lines))
    np.savez(folder / "frames.npz", **{EVIL: 99.0 * np.eye(7)[[2, 1, 6]]})
    ngramkit.train([LINE] * 3, 2, "mle").save(folder / "model")
    return folder


@pytest.mark.parametrize(
    "arguments",
    [
        "score model --tokens text",
        "query model",
        "lmplz -o 2",
        "count text",
        "count text --top 9",
        "predict model a",
        "predict model a --json",
        "generate model",
        "explain model --corpus text",
        "filter model records",
        "rescore model moses",
        "rescore model moses --n-best 1",
        "rescore model records --n-best 1",
        "correct model text",
        "decode model frames.npz --labels labels",
        "decode model frames.npz --labels labels --n-best 1",
        "filter model text",
        "train --counts text -o out",
        f"train text -o '{EVIL}'",
        f"train text -o out --smoothing '{EVIL}'",
        f"train text -o out --scratch '{EVIL}x'",
    ],
    ids=ascii,
)
def test_words_are_shown_and_not_obeyed(arguments, folder, command):
    reader, terminal = pty.openpty()
    with (folder / "text").open("rb") as text:
        streams = {"stdin": text, "stdout": terminal, "stderr": terminal}
        process = subprocess.Popen([*command, *shlex.split(arguments)], cwd=folder, **streams)
    os.close(terminal)
    shown = b""
    with process, open(reader, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while more := screen.read(4096):
            shown += more
    assert b"]0;owned" in shown
    assert not [raw for raw in ("\x1b]", "\x07", "\x9b") if raw in shown.decode()]
