import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ngramkit

CALLER = """
from ngramkit.callee import answer
from ngramkit.system.jit import kernel

@kernel
def ask():
    return answer()
"""
CALLEE = """
from ngramkit.system.jit import helper

@helper
def answer():
    return {}
"""


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "ngramkit"
    shutil.copytree(Path(ngramkit.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (package / "caller.py").write_text(CALLER)
    (package / "callee.py").write_text(CALLEE.format(1))
    return package


def ask(package, cache):
    """Return a kernel's answer in a new process, and how often that says it must compile."""
    program = [sys.executable, "-B", "-c", "from ngramkit.caller import ask; print(ask())"]
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(cache))
    done = subprocess.run(
        program, cwd=package.parent, env=os.environ | places, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout), done.stderr.partition("some seconds, ")[2][:12]


def test_compiling_is_announced_cached_and_redone_after_any_change(package, tmp_path):
    cache = tmp_path / "cache"
    assert [ask(package, cache), ask(package, cache)] == [(1, "on first use"), (1, "")]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert ask(package, cache) == (2, "on first use")
    (cached,) = cache.glob("*/*.kernel")
    cached.write_bytes(cached.read_bytes()[:100])
    assert ask(package, cache) == (2, "on first use")


def test_eight_processes_compile_at_once(package, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(ask, [package] * 8, [tmp_path / "cache"] * 8)
    assert [answer for answer, _ in found] == [1] * 8
    assert ask(package, tmp_path / "cache") == (1, "")


def test_with_nowhere_to_write_every_run_compiles(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file in a folder's place stops root too
    assert ask(package, blocked) == (1, "on every run")
