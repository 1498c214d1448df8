import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from corpora import as_file, generated

import ngramkit

# A shell's `&` ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def lines():
    return generated(seed=1)


@pytest.fixture(scope="session")
def held_out():
    """Text with some words that `lines` lacks."""
    return generated(seed=2, lines=60, words=70)


@pytest.fixture(scope="session")
def model(lines):
    return ngramkit.train(lines, order=4)


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.ngk"
    model.save(path)
    return path


@pytest.fixture(
    scope="session", params=["trained", "pickled", "m.ngk", "m.arpa", "m.arpa.gz", "m.bin"]
)
def stored(request, model, tmp_path_factory):
    """The same model in each form that it can take."""
    if request.param == "trained":
        return model
    if request.param == "pickled":
        return pickle.loads(pickle.dumps(model))
    path = tmp_path_factory.mktemp("stored") / request.param
    model.save(path)
    return ngramkit.load(path)


@pytest.fixture
def corpus_file(lines, tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_bytes(as_file(lines))
    return path


@pytest.fixture
def saved_bytes(tmp_path):
    def save(model):
        model.save(tmp_path / "saved.ngk")
        return (tmp_path / "saved.ngk").read_bytes()

    return save


@pytest.fixture(scope="session")
def command():
    return [sys.executable, "-m", "ngramkit"]


@pytest.fixture
def run(command, tmp_path):
    """Run the command as a user would, in an empty folder."""

    def run(*arguments, stdin=b"", status=0, **options):
        done = subprocess.run(
            [*command, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            cwd=tmp_path,
            **options,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def kenlm():
    return pytest.importorskip("kenlm")


@pytest.fixture(scope="session")
def kenlm_program():
    """Run one of KenLM's programs, and return its output."""
    folders = [
        os.environ.get("KENLM_BIN", ""),
        str(Path(sys.executable).parent),
        os.environ["PATH"],
    ]

    def run(name, *arguments, stdin=b""):
        program = shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"no {name}")
        command = [program, *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    return run


@pytest.fixture(scope="session")
def outside_data():
    """Other people's models and corpora, which are not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NGRAMKIT_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("NGRAMKIT_TEST_DATA names no folder")
    return folder
