"""docs/extending.md, followed to the letter in a copy of the source."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.corpus.builders import parse_csv
from tests.integration.environments import ROOT, run
from tests.integration.test_docs_snippets import write_inputs
from tests.pages import blocks, program

pytestmark = pytest.mark.integration
PAGE = ROOT / "docs" / "extending.md"
SOURCE_ROOTS = ["src", "models", "weights_conversion", "configs"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def write_files(page, clone):
    """The page may create files. It may add to one that exists, but only a single line."""
    files = [block for block in blocks(page) if block.comment.startswith("file: ")]
    assert [block.language for block in files].count("diff") == 1
    for block in files:
        name = block.comment.removeprefix("file: ")
        assert f"`{name}`:" in page.read_text("utf-8")  # readers do not see the comment
        path = clone / name
        if block.language == "diff":
            context, addition = (line[1:] for line in block.code.splitlines(keepends=True))
            path.write_text(path.read_text("utf-8").replace(context, context + addition), "utf-8")
        else:
            assert not path.exists()
            path.parent.mkdir(exist_ok=True)
            path.write_text(block.code, "utf-8")


def variables(clone):
    return {
        "PYTHONPATH": os.pathsep.join(str(clone / root) for root in SOURCE_ROOTS),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return follow(PAGE, tmp_path_factory.mktemp("clone"))


def follow(page, folder):
    for name in (*SOURCE_ROOTS, "scripts"):
        shutil.copytree(ROOT / name, folder / name)
    write_files(page, folder)
    write_inputs(folder)
    run(sys.executable, "-c", program(page), cwd=folder, env=variables(folder))
    return folder


def rate(clone, *arguments):
    return run("speechzoo", "rate", *arguments, cwd=clone, env=variables(clone))


@contextlib.contextmanager
def dask_cluster(clone):
    """A scheduler and one worker on loopback. Gives the scheduler's address."""
    file = clone / "scheduler.json"
    programs = {"dask_scheduler": ["--port", "0"], "dask_worker": ["--no-nanny"]}
    with contextlib.ExitStack() as stack:
        for name, options in programs.items():
            command = [sys.executable, "-m", f"distributed.cli.{name}", *LOOPBACK, *options]
            process = subprocess.Popen(
                [*command, "--scheduler-file", file], cwd=clone, env=os.environ | variables(clone)
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            while not (file.exists() and file.read_text().rstrip().endswith("}")):
                assert process.poll() is None
                time.sleep(0.1)
        yield json.loads(file.read_text())["address"]


def test_the_family_is_verified_and_runs_in_processes(clone):
    report = json.loads((clone / "onnx_exports" / "clarity" / "report.json").read_text())
    assert (report["passed"], report["evidence"]) == (True, "original")
    rows = parse_csv((clone / "clarity.csv").read_text())
    assert [row["path"] for row in rows] == [f"recordings/{name}.wav" for name in "abc"]
    assert all(abs(float(row["clarity"])) < 10 for row in rows)


def test_its_runs_resume(clone):
    rate(clone, "baseline", "-o", "resumed.csv")
    shutil.copy(clone / "speech.wav", clone / "baseline" / "d.wav")
    assert "after 3 done before" in rate(clone, "baseline", "-o", "resumed.csv", "--resume").stderr
    assert (clone / "resumed.csv").read_text() == rate(clone, "baseline", "--format", "csv").stdout


def test_it_runs_on_dask(clone):
    with dask_cluster(clone) as address:
        rate(clone, "recordings/", "-o", "dask.csv", "--scheduler", address)
    assert (clone / "dask.csv").read_text() == (clone / "clarity.csv").read_text()
