import csv
import gzip
import io
import json
import math
import os
import signal
import subprocess
import sys

import pytest
from corpora import THREE_LINES, as_file

import ngramkit

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def test_train_from_files_and_standard_input(run, lines, model_file, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(as_file(lines[:50])))
    done = run("train", "a.gz", "-", "-n", 4, "-o", "both.ngk", stdin=as_file(lines[50:]))
    assert done.stdout == ""
    assert "Wrote 'both.ngk'" in done.stderr
    run("train", "-n", 4, "-o", "piped.ngk", "--threads", 1, stdin=gzip.compress(as_file(lines)))
    for name in ("both.ngk", "piped.ngk"):
        assert (tmp_path / name).read_bytes() == model_file.read_bytes()


def test_a_tiny_corpus_gets_one_warning(run):
    assert run("train", "-o", "m.arpa", stdin=as_file(THREE_LINES)).stderr.count("Warning:") == 1


def test_score_prints_one_number_per_line(run, model, model_file, held_out):
    text = [*held_out, "", "w0"]
    done = run("score", model_file, "--base", 2, "--no-eos", stdin=as_file(text).rstrip())
    expected = model.score_batch(text, base=2, eos=False)
    assert list(map(float, done.stdout.split())) == pytest.approx(expected, abs=1e-6)


def test_token_table(run, model, model_file, lines, corpus_file):
    extra = ["", "<s> unseen </s>"]
    done = run("score", model_file, corpus_file, "-", "--tokens", stdin=as_file(extra))
    header, *rows = (line.split("\t") for line in done.stdout.splitlines())
    assert header == ["line", "token", "log_prob", "ngram_length", "oov", "surprisal"]
    assert rows == [
        f"{n} {s.token} {s.log_prob:.6f} {s.ngram_length} {s.oov:d} {s.surprisal:.6f}".split()
        for n, line in enumerate(lines + extra, 1)
        for s in model.token_scores(line)
    ]


def test_tokens_stay_text(run, model_file):
    shown = {
        "\x1b[2J": "\\x1b[2J",
        "\x9b1m": "\\x9b1m",
        "=1+1": "'=1+1",
        "@SUM(A1)": "'@SUM(A1)",
        "-1+1": "'-1+1",
        "'=1": "'=1",
        "'=a": "''=a",
        **{word: word for word in ['"', '"a"b', "-5.0", "=", "@-@", "a=b", "é"]},
    }
    done = run("score", model_file, "--tokens", "--no-eos", stdin=" ".join(shown).encode())
    rows = csv.DictReader(io.StringIO(done.stdout), delimiter="\t")
    assert [row["token"] for row in rows] == list(shown.values())


def test_perplexity(run, model, model_file, held_out):
    expected = model.evaluate(held_out)
    done = run("perplexity", model_file, "--json", stdin=as_file(held_out))
    assert json.loads(done.stdout) == vars(expected)
    done = run("perplexity", model_file, "--no-verify", stdin=as_file(held_out))
    assert f"excluding OOVs  {expected.perplexity_excluding_oovs:.3f}" in done.stdout


def test_convert_and_info(run, model, model_file):
    run("convert", model_file, "m.arpa.zst")
    run("convert", "m.arpa.zst", "back.ngk")
    facts = json.loads(run("info", "back.ngk", "--json").stdout)
    assert (facts["order"], facts["ngrams"]) == (4, model.info()["ngrams"])
    assert "modified-kneser-ney" in run("info", model_file).stdout


def test_count_and_train_from_counts(run, corpus_file, model_file, tmp_path):
    run("count", corpus_file, "-n", 4, "-o", "counts.tsv")
    assert run("count", corpus_file, "-n", 4).stdout == (tmp_path / "counts.tsv").read_text("utf-8")
    run("train", "--counts", "counts.tsv", "-o", "m.ngk")
    assert (tmp_path / "m.ngk").read_bytes() == model_file.read_bytes()
    top = run("count", "-n", 2, "--top", 1, "--no-boundaries", stdin=as_file(THREE_LINES))
    assert top.stdout == "call me\t2\n"


def test_textbook_commands(run, tmp_path):
    (tmp_path / "c.txt").write_bytes(as_file(THREE_LINES))
    run("train", "c.txt", "-n", 2, "--smoothing", "dirichlet", "--alpha", 0.5, "-o", "m.ngk")
    assert run("predict", "m.ngk", "<s>", "call", "-k", 1).stdout == "me\t0.384615\n"
    done = run("explain", "m.ngk", "call me years", "--corpus", "c.txt", "--html", "page.html")
    assert "(2 + 0.5)/(2 + 4.5)" in done.stdout
    assert done.stdout.endswith("Unattested:\n  me years\n  years </s>\n")
    assert "years &lt;/s&gt;" in (tmp_path / "page.html").read_text("utf-8")
    assert run("explain", "m.ngk", stdin=b"call me\n\nsome\n").stdout.count("product =") == 2
    done = run("compare", "c.txt", "--test", "c.txt", "-n", 2, "--smoothing", "mle", "--json")
    assert json.loads(done.stdout)["mle"]["2"]["perplexity"] == pytest.approx(27 ** (1 / 12))


def test_generate(run, model, model_file):
    done = run("generate", model_file, "--count", 5, "--seed", 3, "--prompt", "w0", "--top-k", 4)
    assert done.stdout.splitlines() == model.generate(5, "w0", seed=3, top_k=4)
    done = run("generate", "--prior", "call me \x1b", "-n", 2, "--count", 20, "--seed", 0)
    assert set(done.stdout.split()) == {"call", "me", "\\x1b"}


def test_demo(run):
    words = run("demo").stdout.split()
    assert 20 < float(words[words.index("perplexity") + 1]) < 500


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train nowhere.txt -o m.ngk", 1, "no file 'nowhere.txt'"),
        ("train -o m.ngk", 1, "standard input is empty"),
        ("train corpus.txt -o 5", 2, "-n 5"),
        ("train corpus.txt -o 3 -o m.ngk", 2, "-n 3"),
        ("train -o corpus.txt other.txt", 2, "would be lost"),
        ("count -o corpus.txt other.txt", 2, "would be lost"),
        ("train corpus.txt -o new/", 2, "Give a file name"),
        ("convert model.ngk -", 2, "Give a file name"),
        ("train corpus.txt -o m.ngk -n 33", 2, "33"),
        ("train corpus.txt -o m.ngk --smoothing magic", 2, "no smoothing 'magic'"),
        ("train corpus.txt -o ./link.txt", 2, "also an input"),
        ("train corpus.txt -o nowhere/m.ngk", 1, "no folder"),
        ("explain model.ngk w0 --html corpus.txt", 2, "would be lost"),
        ("train corpus.txt -o m.ngk --min-counts 2 1", 2, "none less than"),
        ("train corpus.txt -o m.ngk --encoding klingon", 2, "no encoding"),
        ("train corpus.txt -o m.ngk --tokenizer corpus.txt", 2, "neither a SentencePiece"),
        ("lmplz -o 3 --collapse_values", 2, "not supported"),
        ("filter model.ngk corpus.txt", 1, "line 1 is not JSON"),
        ("train model.ngk -o m.ngk", 1, "is an ngramkit model"),
        ("convert model.ngk model.ngk", 2, "also an input"),
        ("score corpus.txt model.ngk", 1, "not a model"),
        ("score model.ngk corpus.txt nowhere.txt", 1, "no file 'nowhere.txt'"),
        ("info \x1b[2J", 1, "no file '\\x1b[2J'"),
    ],
)
def test_bad_input_gets_one_message(run, arguments, status, message, corpus_file, model, tmp_path):
    model.save(tmp_path / "model.ngk")
    (tmp_path / "link.txt").hardlink_to(corpus_file)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = run(*arguments.split(), status=status)
    assert message in done.stderr
    assert (done.stderr.count("Error:"), done.stdout) == (1, "")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_redirected_input_is_not_overwritten(command, corpus_file):
    with corpus_file.open("rb") as text:
        done = subprocess.run(
            [*command, "train", "-o", corpus_file], stdin=text, capture_output=True
        )
    assert (done.returncode, b"also an input" in done.stderr) == (2, True)


@posix_only
@pytest.mark.parametrize("name", ["m.ngk", "m.arpa", "m.arpa.gz"])
def test_a_full_disk_leaves_the_old_file(run, model_file, tmp_path, name):
    import resource

    (tmp_path / name).write_text("old")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))  # noqa: E731
    done = run("convert", model_file, name, status=1, preexec_fn=limit)
    assert f"'{name}': File too large" in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


@posix_only
def test_closed_standard_streams_do_no_harm(run, corpus_file, tmp_path):
    run("train", corpus_file, "-o", "m.ngk.gz", preexec_fn=lambda: os.closerange(0, 2))
    assert gzip.decompress((tmp_path / "m.ngk.gz").read_bytes()).startswith(b"\x89NGK")


def scorer(command, model_file, *arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*command, "score", model_file, *arguments], **pipes)


def test_a_closed_pipe_ends_quietly(command, run, model_file, lines, tmp_path):
    (tmp_path / "long.txt").write_bytes(as_file(lines * 300))
    run("score", model_file, "--tokens", stdin=b"compiled now")
    with scorer(command, model_file, tmp_path / "long.txt", "--tokens") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@posix_only
@pytest.mark.parametrize("text", ["-", "/dev/stdin"])
def test_a_pipe_is_answered_line_by_line_until_ctrl_c(command, model, model_file, text):
    with scorer(command, model_file, text) as process:
        for line in ("w0 w5", "w10"):
            process.stdin.write(as_file([line]))
            process.stdin.flush()
            assert math.isclose(float(process.stdout.readline()), model.score(line), abs_tol=1e-6)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1
        assert b"Traceback" not in process.stderr.read()


def test_progress_shows_on_a_terminal_only(corpus_file, monkeypatch):
    monkeypatch.setattr("ngramkit.system.progress._DELAY_SECONDS", 0)
    for is_terminal in (True, False):
        monkeypatch.setattr(sys, "stderr", io.StringIO())
        sys.stderr.isatty = lambda answer=is_terminal: answer
        ngramkit.train(corpus_file)
        assert ("counting" in sys.stderr.getvalue()) == is_terminal


def test_help_does_not_import_numpy_or_numba():
    arguments = [sys.executable, "-X", "importtime", "-m", "ngramkit", "train", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "--order" in done.stdout
    assert "numba" not in done.stderr
    assert "numpy" not in done.stderr


def test_a_file_with_no_tokenizer_can_be_given_one(run, tmp_path):
    ngramkit.train(["call me maybe"], 2, "mle").save(tmp_path / "m.arpa")
    options = ["m.arpa", "--lowercase", "--no-verify"]
    assert run("predict", *options, "CALL").stdout == "me\t1\n"
    assert run("generate", *options, "--prompt", "CALL").stdout == "call me maybe\n"
    assert "product = 1 " in run("explain", *options, "CALL ME MAYBE").stdout
