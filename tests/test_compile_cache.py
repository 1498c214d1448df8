import os
import shutil
import subprocess
import sys
from pathlib import Path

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


def test_compiling_is_announced_cached_and_redone_after_any_change(tmp_path):
    package = tmp_path / "ngramkit"
    shutil.copytree(Path(ngramkit.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (package / "caller.py").write_text(CALLER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def ask():
        program = [sys.executable, "-B", "-c", "from ngramkit.caller import ask; print(ask())"]
        done = subprocess.run(
            program, cwd=tmp_path, env=environment, capture_output=True, check=True
        )
        return int(done.stdout), b"compiling" in done.stderr

    (package / "callee.py").write_text(CALLEE.format(1))
    assert [ask(), ask()] == [(1, True), (1, False)]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert ask() == (2, True)
    (cached,) = tmp_path.glob("cache/*/*.kernel")
    cached.write_bytes(cached.read_bytes()[:100])
    assert ask() == (2, True)
