"""`--scheduler` against a real Dask scheduler and two worker processes, all on 127.0.0.1."""

import contextlib
import json
import os
import socket
import subprocess
import time

import pytest

from tests.corpus.builders import parse_csv, wait_for_rows, write_corpus
from tests.integration.environments import python_environment

pytestmark = pytest.mark.integration

# Runs a module as a program. It may touch no address but loopback, notes each model that it loads,
# takes long enough over a file to be killed in mid-run, and dies on files named `fatal*`.
LAUNCHER = """
import os, runpy, sys, time

def only_loopback(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        if arguments[1][0] != "127.0.0.1":
            print("left loopback:", event, arguments[1], file=sys.stderr, flush=True)
            os._exit(99)

sys.addaudithook(only_loopback)
from speechzoo.batch.jobs import Job

def load(self, threads, real=Job.load):
    with open(os.environ["LOADS"], "a") as file:
        print(os.getpid(), file=file)
    return real(self, threads)

def process(self, model, path, real=Job.process):
    if os.path.basename(path).startswith("fatal"):
        os._exit(1)
    time.sleep(0.05)
    return real(self, model, path)

Job.load, Job.process = load, process
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__")
"""
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder, stack):
        self._environment = python_environment("distributed", source=True)
        self._folder, self._stack = folder, stack
        self.loads = folder / "loads"
        self.workers = []

    def launch(self, *arguments, cwd=None, env=None, **options):
        command = [self._environment.folder / "bin" / "python", "-c", LAUNCHER, *arguments]
        variables = os.environ | self._environment.variables | {"LOADS": str(self.loads)}
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd or self._folder, env=variables | (env or {}), **options
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def start(self, workers, threads):
        file = self._folder / "scheduler.json"
        self.scheduler = self.launch(
            "distributed.cli.dask_scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file,
            env={"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": str(int(threads > 1))},
        )  # fmt: skip
        wait_for_rows(file, 3, self.scheduler)
        time.sleep(0.2)
        self.address = json.loads(file.read_text())["address"]
        for _ in range(workers):
            options = ("--no-nanny", "--nthreads", threads, "--local-directory", self._folder)
            self.workers.append(
                self.launch("distributed.cli.dask_worker", self.address, *LOOPBACK, *options)
            )

    def detect(self, bundle, cwd, *more, **options):
        command = ("speechzoo", "detect", "clips", "-m", bundle, "-o", "out.csv")
        return self.launch(
            *command, "--scheduler", self.address, *more,
            cwd=cwd, stderr=subprocess.PIPE, text=True, **options,
        )  # fmt: skip


@pytest.fixture
def cluster(tmp_path):
    folder = tmp_path / "elsewhere"  # Workers do not share the user's current folder.
    folder.mkdir()
    with contextlib.ExitStack() as stack:
        yield Cluster(folder, stack)


@pytest.fixture
def vad(export):
    return export("model=silero_vad")


def test_a_killed_worker_changes_nothing(cluster, vad, cli, tmp_path):
    paths = write_corpus(tmp_path / "clips", 400, seconds=1)
    paths[3].write_bytes(b"not audio")
    cluster.start(workers=2, threads=2)
    run = cluster.detect(vad, tmp_path)
    wait_for_rows(cluster.loads, 2, run)
    wait_for_rows(tmp_path / "out.csv", 20, run)
    cluster.workers[0].kill()
    assert len(parse_csv((tmp_path / "out.csv").read_text())) < len(paths)
    messages = run.communicate(timeout=300)[1]

    assert run.returncode == 1, messages
    assert "1 failed" in messages
    assert (tmp_path / "out.csv").read_text() == cli(
        "detect", "clips", "-m", vad, cwd=tmp_path
    ).stdout
    assert sorted(map(int, cluster.loads.read_text().split())) == sorted(
        w.pid for w in cluster.workers
    )


def test_a_file_that_kills_workers_costs_only_its_row(cluster, vad, tmp_path):
    paths = write_corpus(tmp_path / "clips", 60, seconds=1)
    paths[-1].rename(tmp_path / "clips" / "fatal.wav")
    cluster.start(workers=3, threads=1)
    run = cluster.detect(vad, tmp_path)
    messages = run.communicate(timeout=300)[1]
    rows = parse_csv((tmp_path / "out.csv").read_text())
    assert [row["path"] for row in rows if row["error"]] == ["clips/fatal.wav"], messages
    assert len({row["path"] for row in rows}) == 60


def test_a_lost_scheduler_leaves_a_run_to_resume(cluster, vad, cli, tmp_path):
    write_corpus(tmp_path / "clips", 200, seconds=1)
    cluster.start(workers=1, threads=2)
    run = cluster.detect(vad, tmp_path, env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"})
    wait_for_rows(tmp_path / "out.csv", 10, run)
    cluster.scheduler.kill()
    messages = run.communicate(timeout=300)[1]
    assert run.returncode == 1
    assert "Traceback" not in messages
    assert "--resume" in messages
    assert f"scheduler at {cluster.address} was lost" in messages
    command = ("detect", "clips", "-m", vad)
    assert cli(*command, "-o", "out.csv", "--resume", cwd=tmp_path).returncode == 0
    assert (tmp_path / "out.csv").read_text() == cli(*command, cwd=tmp_path).stdout


def test_no_scheduler(cluster, vad, tmp_path):
    write_corpus(tmp_path / "clips", 1)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        cluster.address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        run = cluster.detect(vad, tmp_path, env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"})
        messages = run.communicate(timeout=120)[1]
    assert run.returncode == 1
    assert messages.startswith(f"error: No Dask scheduler answers at {cluster.address}")
    assert not (tmp_path / "out.csv").exists()
