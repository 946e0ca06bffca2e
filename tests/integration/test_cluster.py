"""`--scheduler` against real Dask schedulers and workers, all on 127.0.0.1."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time

import pytest

import speechzoo
from tests.corpus.builders import parse_csv, wait_for_rows, write_corpus, write_talk
from tests.integration.environments import ROOT, RUNTIME, python_environment

pytestmark = pytest.mark.integration

# Every process here imports this as it starts. None may touch an address but loopback, and files
# misbehave by their names.
SITE = """
import os, sys, time

def watch(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        if arguments[1][0] != "127.0.0.1":
            print("left loopback:", event, arguments[1], file=sys.stderr, flush=True)
            os._exit(99)
    if event == "open" and str(arguments[0]).endswith(".wav") and "IS_WORKER" in os.environ:
        name = os.path.basename(arguments[0])
        if name.startswith("fatal"):
            os._exit(1)
        if name.startswith("timeout"):
            raise TimeoutError("the file server is slow")
        while name.startswith("held") and not os.path.exists(f"{arguments[0]}.free"):
            time.sleep(0.05)

sys.addaudithook(watch)
"""
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
QUICK_TO_GIVE_UP = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "5s"}


class Cluster:
    """Its scheduler has no speechzoo, and needs none."""

    def __init__(self, folder, stack):
        self._python = python_environment("distributed", source=True)
        self._folder, self._stack = folder, stack  # Workers do not share the user's folder.
        (folder / "sitecustomize.py").write_text(SITE)

    def launch(self, *arguments, python=None, has_speechzoo=True, cwd=None, env=None, **options):
        path = [self._folder, *RUNTIME, ROOT / "configs"] if has_speechzoo else [self._folder]
        variables = {
            "PYTHONPATH": os.pathsep.join(map(str, path)),
            "PYTHONDONTWRITEBYTECODE": "",  # Or each process would compile Dask again.
            "DASK_TEMPORARY_DIRECTORY": str(self._folder),
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        }
        process = subprocess.Popen(
            list(map(str, [(python or self._python).folder / "bin" / "python", "-m", *arguments])),
            cwd=cwd or self._folder,
            env=os.environ | variables | (env or {}),
            **options,
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def start_scheduler(self, **options):
        file = self._folder / "scheduler.json"
        arguments = (*LOOPBACK, "--port", 0, "--scheduler-file", file)
        self.scheduler = self.launch(
            "distributed.cli.dask_scheduler", *arguments, has_speechzoo=False, **options
        )
        while True:
            wait_for_rows(file, 3, self.scheduler)
            with contextlib.suppress(ValueError):  # It is still being written.
                self.address = json.loads(file.read_text())["address"]
                return

    def start_worker(self, threads=1, memory=0, **options):
        limits = ("--nthreads", threads, "--memory-limit", memory)
        arguments = (*LOOPBACK, "--no-nanny", "--local-directory", self._folder, *limits)
        return self.launch(
            "distributed.cli.dask_worker",
            self.address,
            *arguments,
            env={"IS_WORKER": "1"},
            **options,
        )

    def run(self, *arguments, **options):
        command = ("speechzoo", *arguments, "--scheduler", self.address)
        return self.launch(*command, stderr=subprocess.PIPE, text=True, **options)


@contextlib.contextmanager
def new_cluster(tmp_path_factory):
    speechzoo.load("silero_vad")  # Into the cache: Dask's environment lacks its authors' package.
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def cluster(tmp_path_factory):
    with new_cluster(tmp_path_factory) as cluster:
        yield cluster


@pytest.fixture(scope="class")
def healthy(tmp_path_factory):
    """One worker with four threads, which no test may bring down."""
    with new_cluster(tmp_path_factory) as cluster:
        cluster.start_scheduler()
        cluster.worker = cluster.start_worker(threads=4)
        yield cluster


def finish(process, status):
    messages = process.communicate(timeout=300)[1]
    assert process.returncode == status, messages
    assert "Traceback" not in messages
    return messages


def wait_for_message(process, text):
    lines = []
    for line in process.stderr:
        lines.append(line)
        if text in line:
            return line
    pytest.fail("".join(lines))


def corpus_with_a_held_file(folder, count):
    """The run cannot end until the file that this returns exists."""
    paths = write_corpus(folder / "clips", count, seconds=1)
    paths[-1].rename(folder / "clips" / "held.wav")
    return folder / "clips" / "held.wav.free"


class TestOneHealthyCluster:
    def test_only_the_guilty_files_get_error_rows(self, healthy, tmp_path):
        paths = write_corpus(tmp_path / "clips", 80, seconds=0.5)
        paths[0].rename(tmp_path / "clips" / "fatal.wav")
        paths[1].rename(tmp_path / "clips" / "timeout.wav")
        (tmp_path / "clips" / "z").mkdir()
        for path in paths[40:]:  # So that healthy files come both before and after.
            path.rename(tmp_path / "clips" / "z" / path.name)

        finish(healthy.run("detect", "clips", "-o", "out.csv", cwd=tmp_path), status=1)

        rows = parse_csv((tmp_path / "out.csv").read_text())
        errors = {row["path"]: row["error"] for row in rows if row["error"]}
        assert list(errors) == ["clips/fatal.wav", "clips/timeout.wav"]
        assert "ended each worker" in errors["clips/fatal.wav"]
        assert "scheduler" not in errors["clips/timeout.wav"]
        assert len({row["path"] for row in rows}) == 80
        assert healthy.worker.poll() is None

    def test_split_gives_the_same_corpus_as_on_one_machine(self, healthy, cli, tmp_path):
        for name in ("a", "b"):
            write_talk(tmp_path / "talks" / f"{name}.wav", [1, 3, 2, 3, 1])
        finish(healthy.run("split", "talks", "-o", "there", cwd=tmp_path), status=0)
        assert cli("split", "talks", "-o", "here", "-j1", cwd=tmp_path).returncode == 0

        def contents(folder):
            files = (path for path in folder.rglob("*") if path.suffix in (".wav", ".jsonl"))
            return {path.relative_to(folder): path.read_bytes() for path in files}

        assert contents(tmp_path / "there") == contents(tmp_path / "here")
        assert len(contents(tmp_path / "there")) == 5


def test_a_killed_worker_changes_nothing(cluster, cli, tmp_path):
    release = corpus_with_a_held_file(tmp_path, 30)
    cluster.start_scheduler()
    worker = cluster.start_worker()
    run = cluster.run("detect", "clips", "-o", "out.csv", cwd=tmp_path)
    wait_for_rows(tmp_path / "out.csv", 2, run)
    worker.kill()
    wait_for_message(run, "Waiting for the cluster to have a worker")
    release.touch()
    cluster.start_worker()
    finish(run, status=0)
    expected = cli("detect", "clips", "-j1", cwd=tmp_path).stdout
    assert (tmp_path / "out.csv").read_text() == expected


def test_a_worker_that_lacks_speechzoo_is_named_and_lives_on(cluster, tmp_path):
    write_corpus(tmp_path / "clips", 3)
    cluster.start_scheduler()
    worker = cluster.start_worker(has_speechzoo=False)
    messages = finish(cluster.run("detect", "clips", cwd=tmp_path), status=1)
    assert "1 of 1 Dask workers lack speechzoo" in messages
    assert "tcp://127.0.0.1:" in messages
    time.sleep(1)
    assert worker.poll() is None


def test_a_paused_worker_is_reported(cluster, tmp_path):
    corpus_with_a_held_file(tmp_path, 3)
    cluster.start_scheduler()
    cluster.start_worker(memory="10MB", stderr=subprocess.DEVNULL)
    run = cluster.run("detect", "clips", "-o", "out.csv", cwd=tmp_path)
    assert "lack of memory" in wait_for_message(run, "paused 1 of 1 workers")


def test_no_workers_timeout(cluster, tmp_path):
    write_corpus(tmp_path / "clips", 1)
    cluster.start_scheduler(env={"DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": "1s"})
    messages = finish(cluster.run("detect", "clips", cwd=tmp_path), status=1)
    assert "error: The Dask scheduler had no worker within its no-workers-timeout" in messages


def test_a_scheduler_that_shuts_down_leaves_a_run_to_resume(cluster, cli, tmp_path):
    corpus_with_a_held_file(tmp_path, 30)
    cluster.start_scheduler()
    cluster.start_worker()
    run = cluster.run("detect", "clips", "-o", "out.csv", cwd=tmp_path, env=QUICK_TO_GIVE_UP)
    wait_for_rows(tmp_path / "out.csv", 2, run)
    cluster.scheduler.send_signal(signal.SIGTERM)
    messages = finish(run, status=1)
    assert f"scheduler at {cluster.address} was lost" in messages
    assert "--resume" in messages
    command = ("detect", "clips", "-j1")
    assert cli(*command, "-o", "out.csv", "--resume", cwd=tmp_path).returncode == 0
    assert (tmp_path / "out.csv").read_text() == cli(*command, cwd=tmp_path).stdout


def test_a_scheduler_that_dies_while_our_output_is_blocked(cluster, tmp_path):
    [path] = write_corpus(tmp_path / "clips", 1)
    (tmp_path / "list.csv").write_text("path,note\n" + f"{path},{'x' * 50_000}\n" * 100)
    cluster.start_scheduler()
    cluster.start_worker()
    run = cluster.run(
        "detect", "list.csv", cwd=tmp_path, env=QUICK_TO_GIVE_UP, stdout=subprocess.PIPE
    )
    run.stdout.read(1)
    cluster.scheduler.kill()
    time.sleep(12)  # The client gives up and closes itself, while the run waits on the pipe.
    assert f"scheduler at {cluster.address} was lost" in finish(run, status=1)


def test_an_older_scheduler_is_a_version_mismatch(cluster, tmp_path):
    write_corpus(tmp_path / "clips", 1)
    cluster.start_scheduler(python=python_environment("distributed==2025.1.0"))
    messages = finish(cluster.run("detect", "clips", cwd=tmp_path), status=1)
    assert f"error: The Dask cluster at {cluster.address} has other versions" in messages
    assert cluster.scheduler.poll() is None


@pytest.mark.parametrize(
    ("scheme", "status", "message"),
    [("tcp", 1, "No Dask scheduler answers"), ("tls", 2, "certificates"), ("http", 2, "dashboard")],
)
def test_a_wrong_address(cluster, tmp_path, scheme, status, message):
    write_corpus(tmp_path / "clips", 1)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        cluster.address = f"{scheme}://127.0.0.1:{unanswered.getsockname()[1]}"
        quick = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
        run = cluster.run("detect", "clips", "-o", "out.csv", cwd=tmp_path, env=quick)
        assert message in finish(run, status)
    assert not (tmp_path / "out.csv").exists()
