"""The checks on the project itself can fail. Each runs on a small project of its own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.guard import sitecustomize as guard
from tests.pages import ROOT

# Loopback plays the other host, so that nothing leaves this machine if the guard fails.
TESTS = """
import contextlib, subprocess, sys
import pytest

LOOK_UP = '''
import socket, sitecustomize
sitecustomize.is_local = lambda host: False
socket.getaddrinfo("127.0.0.1", 80)
'''

def test_swallowed():
    with contextlib.suppress(OSError):
        exec(LOOK_UP)

def test_in_a_child():
    subprocess.run([sys.executable, "-c", LOOK_UP])

@pytest.mark.integration
def test_integration():
    exec(LOOK_UP)

@pytest.fixture
def clip(cases): ...

def test_outside_data(clip): ...

def test_outside_data_that_no_marker_shows(request):
    request.getfixturevalue("cases")

def test_skipped():
    pytest.skip()
"""


def test_no_test_reaches_another_host_or_is_skipped_unseen(tmp_path):
    (tmp_path / "test_sample.py").write_text(TESTS)
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("SPEECHZOO", "PYTEST"))}
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "-v", "--tb=no", tmp_path]
    result = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    for outcome in (
        "test_swallowed FAILED",
        "test_in_a_child FAILED",
        "test_integration PASSED",
        "test_outside_data SKIPPED",
        "test_outside_data_that_no_marker_shows FAILED",
        "test_skipped FAILED",
    ):
        assert outcome in result.stdout


def test_which_hosts_are_local():
    assert all(map(guard.is_local, ["localhost", "127.0.0.1", "::1"]))
    assert not any(map(guard.is_local, ["example.invalid", "localhost.invalid", "192.0.2.1"]))


def test_the_guard_sees_a_real_connection(tmp_path, monkeypatch):
    monkeypatch.setenv(guard.VARIABLE, str(tmp_path / "refusals"))
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        socket.create_connection(server.getsockname()).close()
        monkeypatch.setattr(guard, "is_local", lambda host: False)
        with pytest.raises(PermissionError):
            socket.create_connection(server.getsockname())
        with pytest.raises(PermissionError):
            client.connect(server.getsockname())
    assert (tmp_path / "refusals").read_text().split() == ["127.0.0.1"] * 2


@pytest.mark.parametrize(
    ("last_file", "status"),
    [("", 0), ("def late():\n    import toy.first", 1), ("import toy", 1)],
)
def test_the_linter_refuses_a_cycle_between_files(tmp_path, last_file, status):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/__init__.py").write_text("import toy.first")
    (tmp_path / "toy/first.py").write_text("import toy.last")
    (tmp_path / "toy/last.py").write_text(last_file)
    (tmp_path / ".importlinter").write_text(
        "[importlinter]\nroot_package = toy\n"
        "contract_types =\n  cycles: tests.file_cycles.NoFileCycles\n"
        "[importlinter:contract:1]\nname = Cycles\ntype = cycles\n"
    )
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode == status
    assert ("toy.first -> toy.last" in result.stdout) == bool(status)
