"""Training and filtering on a real Dask scheduler with two worker processes."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import ngramkit


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # of its health checks
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    """A text that keeps workers busy for long enough to be disturbed, and its model's bytes."""
    folder = tmp_path_factory.mktemp("long")
    np.savetxt(folder / "text", np.random.default_rng(0).zipf(1.3, (30_000, 20)) % 9999, "%d")
    ngramkit.train(folder / "text", output=folder / "m.ngk")
    return folder / "text", (folder / "m.ngk").read_bytes()


@pytest.fixture
def midway(client, command, long_job, tmp_path):
    """Start training, and return when some of its jobs are done."""
    options = ["-o", "m.ngk", "--scheduler", client.scheduler.address, "--memory", "1G"]
    arguments = ["train", long_job[0], *options]
    with subprocess.Popen([*command, *arguments], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        while not list(tmp_path.glob("*/*/1-*.done")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        yield process, arguments


def test_a_killed_worker_changes_nothing(client, long_job, midway, tmp_path):
    os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
    assert midway[0].wait() == 0, midway[0].stderr.read()
    assert (tmp_path / "m.ngk").read_bytes() == long_job[1]
    assert os.listdir(tmp_path) == ["m.ngk"]
    client.wait_for_workers(2)


def test_ctrl_c_leaves_nothing(midway, tmp_path):
    midway[0].send_signal(signal.SIGINT)
    assert midway[0].wait() == 1
    assert b"Traceback" not in midway[0].stderr.read()
    assert os.listdir(tmp_path) == []


def test_a_killed_job_goes_on_from_its_finished_shards(midway, long_job, run, tmp_path):
    midway[0].kill()
    midway[0].wait()
    assert "finished shards" in run(*midway[1]).stderr
    assert (tmp_path / "m.ngk").read_bytes() == long_job[1]
    assert os.listdir(tmp_path) == ["m.ngk"]


def test_a_process_pool_runs_the_same_tasks(lines, model, saved_bytes):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert saved_bytes(ngramkit.train(lines, 4, executor=pool)) == saved_bytes(model)


def test_filter_gives_the_same_lines_and_messages(client, model_file, held_out, run, tmp_path):
    names = [f"{n}.jsonl" for n in range(7)]
    for n, name in enumerate(names):
        records = [json.dumps({"text": line}) + "\n" for line in held_out[n::7]]
        (tmp_path / name).write_text("".join(records) * (n != 2) + "{oops\n" * (n == 4))
    arguments = ["filter", model_file, *names, "--max", 30]
    cluster = ["--scheduler", client.scheduler.address, "--scratch", "."]
    here, there = run(*arguments, "--skip-bad"), run(*arguments, "--skip-bad", *cluster)
    assert there.stdout == here.stdout != ""
    assert "4.jsonl', line 9" in there.stderr
    assert "4.jsonl', line 9" in run(*arguments, *cluster, status=1).stderr
    assert "give paths" in run("filter", model_file, *cluster, status=2).stderr
    assert sorted(os.listdir(tmp_path)) == names
