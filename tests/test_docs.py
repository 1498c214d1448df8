"""Every `pycon` and `console` example in the manual runs, page by page, in an empty folder."""

import doctest
import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from corpora import as_file

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def pages_with(marker):
    return [pytest.param(p, id=p.name) for p in PAGES if marker in p.read_text(encoding="utf-8")]


@pytest.fixture(autouse=True)
def example_files(corpus_file, held_out, tmp_path, monkeypatch):
    for name in ("test.txt", "dev.txt"):
        (tmp_path / name).write_bytes(as_file(held_out))
    (tmp_path / "more.txt.gz").write_bytes(gzip.compress(as_file(held_out)))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", pages_with("```pycon"))
def test_python_examples(page):
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert result.attempted > 0
    assert result.failed == 0


@pytest.mark.parametrize("page", pages_with("```console"))
def test_shell_examples(page):
    commands = re.findall(r"(?m)^\$ (.*)", page.read_text(encoding="utf-8"))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert commands
    for command in commands:
        done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stderr}"
